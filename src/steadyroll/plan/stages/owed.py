"""Recreates removed pods that OrderedReady keeps Kubernetes from recreating, even when paused or cancelled."""

from steadyroll.model.reasons import Reason
from steadyroll.model.steps import Create, Hold
from steadyroll.plan.backoff import is_lasting
from steadyroll.plan.close import cannot_tidy, creates, owed
from steadyroll.plan.stages.edit import edit_sets
from steadyroll.plan.stages.rollback import undo
from steadyroll.plan.stages.stall import stall
from steadyroll.plan.stages.stop import brake_of
from steadyroll.plan.view import Answer, Replica, SetView, View


def create_owed_pods(view: View) -> Answer:
    """While the pod is refused, a change of the template and `onStall` get their turn: they may be the way out."""
    step, refusal = next_owed_pod(view), view.ledger.refusal
    refused = step and refusal and refusal.subject == step.subject and is_lasting(refusal)
    # On the revision that is being taken back, the pod would only have to be replaced again.
    restoring = step and not refusal and any(each.book.restore_from and not each.book.restored for each in view.rolled)
    if (refused or restoring) and not (view.state.cancelled or view.spec.release or brake_of(view)):
        answer = undo(view) or edit_sets(view) or stall(view)
        if answer and not isinstance(answer, Hold):
            return answer
    return step


def next_owed_pod(view: View) -> Create | None:
    if view.state.cancelled and cannot_tidy(view):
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
