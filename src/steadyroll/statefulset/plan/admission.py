"""No pod is removed unless its replacement can be created.

Where the worker may create pods, a dry run precedes each batch. Where it may not, or a full quota makes the dry run
useless, one pod goes alone until Kubernetes has created its replacement. Either way, no pod of a set goes while
Kubernetes fails to create another.
"""

from collections.abc import Sequence

from steadyroll.core.lookups import CanI, Lookup
from steadyroll.core.messages import hold
from steadyroll.core.permissions import CREATE_PODS
from steadyroll.core.steps import Hold
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.lookups import DryRun, Replacement, TightestQuota
from steadyroll.statefulset.plan.explain.causes import (
    creation_failure,
    dry_run_refusal,
    is_late,
    is_missing,
    is_unowned,
    not_created,
    replacement_of,
    see,
)
from steadyroll.statefulset.plan.explain.waiting import wait_for
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, StepWithLedger, View
from steadyroll.statefulset.steps import Remove


def wait_for_missing_pods(view: View, owner: SetView, replica: Replica) -> StageResult:
    """Maintenance is no excuse: the controller stops at the first pod that it cannot create."""
    for other in owner.unsettled:
        if not is_missing(owner, other):
            if other.pod is None and not replica.serving and (step := _failed_before(view, owner, replica, other)):
                return step
            continue
        if not is_late(view, other):
            # The dry run covers the next pod meanwhile, so that a large maxUnavailable is used in full.
            if view.snapshot.lookup(CanI(CREATE_PODS)):
                continue
            return wait_for(view, owner, [other], last=True)
        # The controller gets to the lower ordinals first. Their own dry run shows whether the cause is theirs too.
        beyond = other.excused and other.ordinal > replica.ordinal
        if beyond and (is_unowned(view, owner, other) or _is_refused_for_itself(view, owner, other)):
            continue
        if other.in_flight:
            return not_created(view, owner, other) or wait_for(view, owner, [other], last=True)
        message = f"{other.name} is missing. No other pod of {owner.name} goes until Kubernetes has created it."
        return not_created(view, owner, other) or hold(Reason.POD_UNAVAILABLE, f"{message} {see(view, other)}")
    return None


def _failed_before(view: View, owner: SetView, replica: Replica, missing: Replica) -> Hold | None:
    """OrderedReady does not try a pod again while a lower one is down, so only a dry run shows if the cause is gone."""
    if view.snapshot.lookup(CanI(CREATE_PODS)) or not (failure := creation_failure(view, owner, missing)):
        return None
    return hold(
        Reason.POD_NOT_CREATED,
        f"{replica.name} stays, since Kubernetes could not create {missing.name}: {failure.rstrip('.')}. "
        f"Once you have cleared that cause, run: kubectl delete pod {replica.name} -n {view.spec.namespace}",
    )


def _is_refused_for_itself(view: View, owner: SetView, replica: Replica) -> bool:
    """A pod that waits for room in a quota would take the room that the next removal frees."""
    refusal = dry_run_refusal(view, owner, replica)
    return refusal is not None and "exceeded quota" not in refusal


def wait_for_admission(view: View, owner: SetView, replica: Replica, picked: Sequence[Replica]) -> StageResult:
    # While replacements keep coming, only the plan inside the removal asks, beside its other reads.
    if owner.recreates and not owner.set_ledger.dry_run_refused and not view.snapshot.fresh:
        return None
    replacement = replacement_of(owner, picked[0] if picked else replica)
    admission = view.snapshot.lookup(DryRun(replacement))
    if admission.refusal:
        return _refused(view, owner, replica, admission.refusal)

    awaited = [each for each in owner.unsettled if each is not replica and _is_awaited(owner, each)]
    # The API server stops at the first quota that refuses, so a full one hides what the others would say.
    proven = not admission.quota_is_full and (admission.tried or owner.recreates)
    at_once = None if proven else 1
    if picked or not owner.recreates or admission.quota_is_full or owner.set_ledger.dry_run_refused:
        limit = view.snapshot.lookup(TightestQuota(replacement))
        if limit and not limit.pods:
            why = f"even without the old pod, it would exceed the {limit.resource} of ResourceQuota {limit.quota}"
            return _refused(view, owner, replica, why)
        at_once = at_once or (limit.pods if limit else None)
    if at_once is None or len(picked) + len(awaited) < at_once:
        return None
    name = (awaited or picked)[0].name
    return hold(Reason.WAITING_FOR_POD, f"Replacing {name}: no more pods go until Kubernetes has created it again.")


def _is_awaited(owner: SetView, replica: Replica) -> bool:
    """The rollout has removed it, and has yet to see whether Kubernetes can create it."""
    gone = replica.pod is None or replica.pod.terminating or replica.attempt is not None
    return replica.in_flight and gone and not owner.blockers(replica)


def _refused(view: View, owner: SetView, replica: Replica, refusal: str) -> StepWithLedger:
    message = (
        f"{replica.name} stays, since Kubernetes would refuse its replacement: {refusal.rstrip('.')}. "
        "Clear that cause, or correct the template, and the rollout goes on."
    )
    return StepWithLedger(
        hold(Reason.WOULD_NOT_BE_RECREATED, message), view.ledger.with_set(owner.name, dry_run_refused=True)
    )


def expected_lookups(ledger: Ledger, step: Remove) -> list[Lookup[object]]:
    """What `wait_for_admission` will ask when this step is planned again."""
    first = step.pods[0]
    set_ledger = ledger.sets[first.set_name]
    if first.owed or first.surplus or not set_ledger.following:
        return []
    replacement = Replacement(first.pod, set_ledger.uid, set_ledger.following)
    return [DryRun(replacement), TightestQuota(replacement)] if step.pods[1:] else [DryRun(replacement)]
