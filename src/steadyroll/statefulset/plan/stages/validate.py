"""Ends a rollout whose target or input is wrong, before it touches anything."""

from steadyroll.core.messages import done, listed
from steadyroll.core.windows import unknown_zone
from steadyroll.model import keys
from steadyroll.model.base import quoted, suggestion
from steadyroll.model.names import pod_names
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import Query
from steadyroll.statefulset.plan.close import close
from steadyroll.statefulset.plan.observe import set_actions, victoria_metrics
from steadyroll.statefulset.plan.observe.view import StageResult, View


def validate(view: View) -> StageResult:
    spec = view.spec
    if not view.targeted:
        what = f"No StatefulSet is in group {spec.group}" if spec.group else f"There is no StatefulSet {spec.name}"
        command = f"kubectl get statefulsets -n {spec.namespace}" + (
            " -L steadyroll/group,rollout-group" * bool(spec.group)
        )
        return close(view, Reason.NOT_FOUND, f"{what} in namespace {spec.namespace}. See: {command}")
    for owner in view.targeted:
        if owner.sts.uid != owner.set_ledger.uid:
            message = f"StatefulSet {owner.name} was deleted and created again. Start a new rollout for the new one."
            return done(Reason.UID_MISMATCH, message)
        if spec.uid and owner.sts.uid != spec.uid:
            return done(
                Reason.UID_MISMATCH,
                f"StatefulSet {owner.name} has UID {owner.sts.uid}, not {quoted(spec.uid)}. The worker may serve "
                "another cluster: give each cluster its own task queue.",
            )
    problem = _unusable_images(view) or (
        view.ledger.lease_id is None
        and (_unknown_pods(view) or _unknown_time_zone(view) or _unusable_actions(view) or _rejected_query(view))
    )
    return close(view, Reason.INVALID_INPUT, problem) if problem else None


def _unusable_images(view: View) -> str | None:
    for owner in view.targeted:
        if not view.spec.images or (owner.set_ledger.images_written and view.ledger.lease_id):
            continue
        if resource := victoria_metrics.owner_of(owner.sts):
            return (
                f"images: {resource.kind} {resource.name} owns {owner.name}, and would revert the image once unpaused. "
                "Hold off the operator's evictions with a PodDisruptionBudget, edit that resource, pause it, delete "
                "the budget, and roll without images."
            )
        # A patch would add an unknown container.
        for name in view.spec.images.keys() - owner.sts.images.keys():
            return f"images: {owner.name} has no container {quoted(name)}; {suggestion(name, list(owner.sts.images))}"
    return None


def _unknown_pods(view: View) -> str | None:
    given = view.state.spec
    for field, pods in (("only", given.only), ("maintenance", given.maintenance), ("last", given.last)):
        if unknown := view.unknown(pod_names(pods, given.name)):
            return f"{field}: {given.target} has no pod {listed(unknown)}. Name pods that it has."
    return None


def _unknown_time_zone(view: View) -> str | None:
    problem = unknown_zone(view.state.spec.windows)
    return problem and f"windows: {problem}."


def _unusable_actions(view: View) -> str | None:
    given = view.state.spec
    for owner in view.sets:
        for field in set_actions.overridden(owner.sts, given):
            return (
                f"{field}: StatefulSet {owner.name} has it in {keys.SPEC}, and input can neither replace that nor "
                "switch it off. Leave it out, or edit the annotation."
            )
    if "followers" in given.pause_after and not any(each.member.actions.leader for each in view.sets):
        unreadable = any(each.member.actions is set_actions.UNREADABLE for each in view.sets)
        return (
            None if unreadable else f"pauseAfter: followers needs leader, which {given.target} does not have. Give one."
        )
    return next(set_actions.forbidden_queues(given, view.snapshot), None)


def _rejected_query(view: View) -> str | None:
    gates = () if view.spec.undo or view.spec.release or view.state.cancelled else view.spec.gates
    for gate, reading in zip(gates, view.snapshot.lookup_all(Query(gate.prometheus) for gate in gates), strict=True):
        if reading.outcome == "rejected":
            return f"gates: the query {quoted(gate.prometheus)} cannot be used: {reading.error}"
    return None
