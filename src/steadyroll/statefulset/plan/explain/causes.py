"""Why a pod is down, as far as Kubernetes knows, and what a person can safely do about it."""

from datetime import timedelta

from steadyroll.core.messages import hold, listed
from steadyroll.core.steps import Hold
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import DryRun, EventsOf, PodOwner, Replacement
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.snapshot import Pod


def condition(pod: Pod | None) -> str:
    """Completes "cache-2 is ..." for a pod that is down."""
    if pod is None:
        return "missing"
    if pod.terminating:
        return "terminating"
    if pod.ready:
        return "not yet available"
    return f"not Ready ({pod.trouble})" if pod.trouble else "not Ready"


# Kubernetes usually creates a replacement within milliseconds.
_CREATION = timedelta(seconds=2)
# After these, a wait for a replacement names the cause: from its status, then from its Events too.
_SLOW, _VERY_SLOW = timedelta(seconds=3), timedelta(seconds=10)


def is_missing(owner: SetView, replica: Replica) -> bool:
    """It has no pod, though nothing keeps Kubernetes from creating one. A removal that has not landed does not."""
    return replica.pod is None and all(each.available for each in owner.blockers(replica))


def is_late(view: View, replica: Replica) -> bool:
    """Whether a missing pod has been missing for longer than any replacement is."""
    since = replica.own_entry.missing_since if replica.own_entry else None
    return not replica.attempt and (since is None or view.now >= since + _CREATION)


def not_created(view: View, owner: SetView, replica: Replica) -> Hold | None:
    """For a missing pod whose cause is known."""
    name, namespace = replica.name, view.spec.namespace
    if is_unowned(view, owner, replica):
        return hold(
            Reason.POD_NOT_CREATED,
            f"{name} exists, but StatefulSet {owner.name} does not own it, and so can neither replace it nor create "
            f"another. Give the pod the labels of the set's selector ({owner.sts.selector}), or delete it. "
            f"See: kubectl get pod {name} -n {namespace} --show-labels",
        )
    if refusal := creation_failure(view, owner, replica) or dry_run_refusal(view, owner, replica):
        return hold(
            Reason.POD_NOT_CREATED,
            f"{name} is missing, and Kubernetes cannot create it: {refusal.rstrip('.')}. No other pod of {owner.name} "
            f"is removed until it is back. Clear that cause, or correct the template. "
            f"See: kubectl describe statefulset {owner.name} -n {namespace}",
        )
    return None


def is_unowned(view: View, owner: SetView, replica: Replica) -> bool:
    return view.snapshot.lookup(PodOwner(replica.name)) not in (None, owner.sts.uid)


def dry_run_refusal(view: View, owner: SetView, replica: Replica) -> str | None:
    return view.snapshot.lookup(DryRun(replacement_of(owner, replica))).refusal


def replacement_of(owner: SetView, replica: Replica) -> Replacement:
    return Replacement(replica.name, owner.sts.uid, owner.sts.update_revision)


def creation_failure(view: View, owner: SetView, replica: Replica) -> str | None:
    """The controller's latest Event on creating this pod, if that is a failure."""
    events = [
        each
        for each in view.snapshot.lookup(EventsOf(owner.sts.uid))
        if each.reason in ("FailedCreate", "SuccessfulCreate") and f"Pod {replica.name} " in each.message
    ]
    return events[-1].message.split("failed error: ", 1)[-1] if events and events[-1].warning else None


def cause(view: View, replica: Replica) -> str:
    """A sentence to put after the statement that this pod is down, with its leading space. It may be empty."""
    pod = replica.pod
    if pod is None or replica.serving:
        return ""
    fallback = f"Container {listed(pod.unready_containers)} is not ready." if pod.unready_containers else ""
    said = _stated_cause(view, replica, events=True) or ("" if pod.terminating or pod.trouble else fallback)
    return f" {said}" if said else ""


def cause_of_slowness(view: View, replicas: list[Replica]) -> str:
    """As `cause`, for the replacement that has been awaited for longest, once that takes unusually long."""
    awaited = [(since, each) for each in replicas if each.entry and (since := each.entry.waiting_since)]
    for place, (since, replica) in enumerate(sorted(awaited, key=lambda each: each[0])):
        waited = view.now - since
        if waited >= _SLOW and (said := _stated_cause(view, replica, events=place == 0 and waited >= _VERY_SLOW)):
            return f" {said}"
    return ""


def _stated_cause(view: View, replica: Replica, *, events: bool) -> str | None:
    if (pod := replica.pod) is None:
        return None
    said = pod.cause
    if not said and events and (warnings := [each for each in view.snapshot.lookup(EventsOf(pod.uid)) if each.warning]):
        said = f"{warnings[-1].reason}: {warnings[-1].message.rstrip('.')}"
    return f"Kubernetes says of {pod.name}: {said}." if said else None


def can_be_skipped(owner: SetView, replica: Replica) -> bool:
    """Whether to advise maintenance. If the revision is the fault, going on without this pod would cost the next."""
    if (pod := replica.pod) is None:
        return False
    has_served = replica.entry is None and not (pod.never_ready or pod.trouble)
    works_elsewhere = any(each.updated and each.available for each in owner.replicas)
    return pod.terminating or replica.outdated or has_served or works_elsewhere


def see(view: View, replica: Replica) -> str:
    """The command that shows more."""
    kind, name = ("pod", replica.name) if replica.pod else ("statefulset", replica.name.rpartition("-")[0])
    return f"See: kubectl describe {kind} {name} -n {view.spec.namespace}"
