"""`pauseAfter`: someone wants to check before more pods are replaced."""

from collections.abc import Iterator

from steadyroll.core.messages import counted, listed
from steadyroll.core.steps import Pause
from steadyroll.model.amounts import in_pods
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import NAMED_CHECKPOINTS
from steadyroll.statefulset.plan.candidate import Candidate, suspects
from steadyroll.statefulset.plan.explain.waiting import wait_for
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, View


def checkpoint_is_due(candidate: Candidate) -> StageResult:
    """Repairing a replacement does not count."""
    view, replica = candidate.view, candidate.replica
    if replica.attempt or (replica.own_entry and not replica.serving) or (view.rolling_back and not view.spec.undo):
        return None
    reached = _reached(candidate) if view.spec.pause_after else ()
    if not (due := tuple(checkpoint for checkpoint in reached if checkpoint not in view.ledger.checkpoints)):
        return None
    # A checkpoint holds repairs too, so it must not wait for a pod that cannot return without one.
    for zone in view.zones:
        if zone.owner.member.rolled and (in_flight := suspects(zone)):
            return wait_for(view, zone.owner, in_flight, last=True)
    message = f"Checkpoint {listed(due)} is reached, with {counted(view.replaced)} replaced."
    return Pause(reason=Reason.CHECKPOINT, message=message, checkpoints=due)


def _reached(candidate: Candidate) -> Iterator[str]:
    view, wanted = candidate.view, candidate.view.spec.pause_after
    count = view.replaced + len({each.name for each in candidate.picked} | {each.pod for each in view.ledger.attempts})
    total = sum(replica.chosen for owner in view.targeted for replica in owner.replicas)
    for amount in wanted:
        if amount not in NAMED_CHECKPOINTS and count >= max(1, in_pods(amount, total, round_up=True)):
            yield str(amount)
    for owner in view.sets:
        if "zone" in wanted and owner.set_ledger.zones:
            present = candidate.zone.name if owner is candidate.owner else None
            of = f" of {owner.name}" if view.spec.group else ""
            yield from (f"zone {name}{of}" for name in _finished_zones(view, owner) if name != present)
        is_done = owner is not candidate.owner and owner.set_ledger.replaced and not view.followers_left(owner)
        if is_done and ("set" in wanted or ("zone" in wanted and not owner.set_ledger.zones)):
            yield f"set {owner.name}"
    leads = candidate.replica.name == view.ledger.leader and not candidate.picked
    if "followers" in wanted and leads and not any(map(view.followers_left, view.rolled)):
        yield "followers"


def _finished_zones(view: View, owner: SetView) -> list[str]:
    """The leader and the pods in `last` go after all zones."""
    later = {view.ledger.leader, *view.last}
    unfinished = {replica.zone for replica in owner.remaining if replica.name not in later}
    return [name for name in owner.set_ledger.zones_begun if name not in unfinished]
