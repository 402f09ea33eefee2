"""Recreates removed pods that OrderedReady keeps Kubernetes from recreating, even when paused or cancelled."""

from steadyroll.core.backoff import is_lasting
from steadyroll.core.steps import Hold
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.close import cannot_clean_up, creates, owed
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.plan.stages.edit import edit_sets
from steadyroll.statefulset.plan.stages.rollback import undo
from steadyroll.statefulset.plan.stages.stall import stall
from steadyroll.statefulset.plan.stages.stop import pause_request_of
from steadyroll.statefulset.steps import Create


def create_owed_pods(view: View) -> StageResult:
    """While the pod is refused, a change of the template and `onStall` get their turn: they may be the way out."""
    step, refusal = next_owed_pod(view), view.ledger.refusal
    refused = step and refusal and refusal.subject == step.subject and is_lasting(refusal)
    # On the revision that is being taken back, the pod would only have to be replaced again.
    restoring = (
        step
        and not refusal
        and any(each.set_ledger.restore_from and not each.set_ledger.restored for each in view.rolled)
    )
    if (refused or restoring) and not (view.state.cancelled or view.spec.release or pause_request_of(view)):
        answer = undo(view) or edit_sets(view) or stall(view)
        if answer and not isinstance(answer, Hold):
            return answer
    return step


def next_owed_pod(view: View) -> Create | None:
    if view.state.cancelled and cannot_clean_up(view):
        return None
    for owner in view.sets:
        for replica in owed(owner):
            if replica.pod is None and creates(view, replica):
                return create(owner, replica)
    return None


def create(owner: SetView, replica: Replica) -> Create:
    return Create(
        reason=Reason.CREATING_POD,
        message=f"Creating {replica.name}, as Kubernetes will not while {owner.blockers(replica)[0].name} is down.",
        pod=replica.name,
        set_uid=owner.sts.uid,
        revision=owner.revision_for(replica),
    )
