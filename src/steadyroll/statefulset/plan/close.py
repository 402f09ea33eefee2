"""The one way to end: leave no pod owed or drained, hand back what restarts nothing, and release the Lease."""

from datetime import timedelta

from steadyroll.core import permissions
from steadyroll.core.backoff import is_lasting
from steadyroll.core.lease_rules import held_by, lease_change
from steadyroll.core.lookups import CanI
from steadyroll.core.messages import done, hold, listed
from steadyroll.core.unreachable import waits_for_cluster
from steadyroll.model import keys
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.after import wait_for_hooks
from steadyroll.statefulset.plan.lease_record import record_of
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.steps import AdvanceRevision, Disown, HandBack, Patch, SetChange, Step

# The controller may overwrite `currentRevision` with a status that it computed earlier.
MAX_ADVANCES = 3


def close(view: View, reason: Reason, message: str) -> Step:
    if not held_by(view.lease, view.me.run_id, view.state.former_run):
        return done(reason, message)
    # A rollout that is cancelled or has failed must end even if it cannot tidy up. Its warnings say what is left.
    gives_up = not reason.phase.startswith("Completed") and cannot_clean_up(view)
    hooks = wait_for_hooks(view, reason, on_replacements=not gives_up)
    step = hooks if gives_up else (_await_owed(view) or hooks or clean_up(view, hand_back=True))
    if step:
        return step
    return done(reason, message).but(release=lease_change(view.lease, record_of(view.ledger, view.me)))


def cannot_clean_up(view: View) -> bool:
    """A refused removal, the only refusal with a context, says nothing against creating a pod or patching a set."""
    refusal = view.ledger.refusal
    if refusal is None or refusal.context or not is_lasting(refusal):
        return False
    owes = any(owed(owner) for owner in view.sets)
    return not (
        refusal.transient and waits_for_cluster(view.state, view.spec.ready_timeout if owes else None, view.now)
    )


def owed(owner: SetView) -> list[Replica]:
    """Removed pods that are not back, and that Kubernetes will not bring back."""
    return [
        replica
        for replica in owner.unsettled
        if replica.own_entry
        and not replica.in_maintenance
        and (replica.pod is None or replica.pod.terminating)
        and ((replica.own_entry.owed and owner.blockers(replica)) or owner.blocked_by_maintenance(replica))
    ]


def creates(view: View, replica: Replica) -> bool:
    """A pod that the Lease records as owed is created whatever this rollout's settings."""
    return view.spec.create_blocked_pods or (replica.entry is not None and replica.entry.owed)


def would_restart(owner: SetView) -> list[str]:
    """The pods that Kubernetes would replace under the set's own strategy."""
    return [
        replica.name
        for replica in owner.replicas
        if replica.pod
        and not replica.pod.terminating
        and replica.pod.revision != owner.sts.update_revision
        and not owner.member.below_partition(replica.ordinal)
    ]


def needs_advance(owner: SetView) -> bool:
    sts = owner.sts
    return (
        sts.strategy.type == "OnDelete"
        and sts.current_revision != sts.update_revision
        and all(
            replica.pod and replica.pod.revision == sts.update_revision and (replica.available or replica.excused)
            for replica in owner.replicas
        )
    )


def clean_up(view: View, *, hand_back: bool) -> Step | None:
    for owner in view.rolled:
        sts = owner.sts
        if not owner.observed:
            if sts.taken_over and not view.state.cancelled:
                return wait_for_controller(owner)
            continue
        at = SetChange(name=sts.name, uid=sts.uid, generation=sts.generation).model_dump(by_alias=False)
        advance = needs_advance(owner) and owner.set_ledger.advances < MAX_ADVANCES
        if advance and view.snapshot.lookup(CanI(permissions.ADVANCE.permissions[0])):
            change = AdvanceRevision(**at, revision=sts.update_revision)
            return Patch(reason=Reason.UPDATING_SET, message=f"Advancing {sts.name}'s currentRevision.", change=change)
        if hand_back and sts.original and sts.original.type and not (sts.taken_over and would_restart(owner)):
            return Patch(reason=Reason.UPDATING_SET, message=f"Handing {sts.name} back.", change=HandBack(**at))
        if step := disown(view, owner):
            return step
    return None


def disown(view: View, owner: SetView) -> Patch | None:
    """While a set is taken over, steadyroll keeps the strategy, so that an apply conflicts rather than reverts it."""
    sts = owner.sts
    fields = {field for field, managers in sts.managers.items() if keys.FIELD_MANAGER in managers}
    if ("template" in fields if sts.taken_over else bool(fields)) and view.snapshot.lookup(
        CanI(permissions.PATCH.permissions[0])
    ):
        change = Disown(name=sts.name, uid=sts.uid, generation=sts.generation)
        return Patch(
            reason=Reason.UPDATING_SET,
            message=f"Removing steadyroll from the field managers of {sts.name}.",
            change=change,
        )
    return None


def wait_for_controller(owner: SetView) -> Step:
    return hold(
        Reason.WAITING_FOR_CONTROLLER,
        f"Waiting until Kubernetes has seen the latest spec of {owner.name}. Is its controller manager up?",
    )


def _await_owed(view: View) -> Step | None:
    stopping = [
        replica.name
        for owner in view.sets
        for replica in owed(owner)
        if replica.entry
        and creates(view, replica)
        and view.now < replica.entry.removed_at + timedelta(seconds=replica.entry.grace) + view.spec.ready_timeout
    ]
    if not stopping:
        return None
    return hold(Reason.CREATING_POD, f"Before it ends, the rollout must recreate {listed(stopping)}, once stopped.")
