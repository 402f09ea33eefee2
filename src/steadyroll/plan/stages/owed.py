"""Recreates removed pods that OrderedReady keeps Kubernetes from recreating, even when paused or cancelled."""

from steadyroll.model.reasons import Reason
from steadyroll.model.steps import Create
from steadyroll.plan.close import cannot_tidy, creates, owed
from steadyroll.plan.view import Replica, SetView, View


def create_owed_pods(view: View) -> Create | None:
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
