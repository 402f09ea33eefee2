"""Chooses the set and the order of its serving pods. One step never has pods of two sets, and each passes `pick`."""

from steadyroll.model.names import pod_names
from steadyroll.statefulset.plan.checks import failing_in_rollback
from steadyroll.statefulset.plan.guards import FAILING_GUARDS, REMOVAL_GUARDS
from steadyroll.statefulset.plan.leader import expiring, hand_over, wait_for_leader, wait_for_step_down
from steadyroll.statefulset.plan.observe.view import Replica, SetView, StageResult, StepWithLedger, View
from steadyroll.statefulset.plan.pick import pick
from steadyroll.statefulset.plan.stages.stall import or_stalled
from steadyroll.statefulset.plan.turn import begin_turn
from steadyroll.statefulset.steps import Remove


def remove(view: View) -> StageResult:
    if failing := failing_in_rollback(view):
        first = or_stalled(view, _remove_failing(view, *failing))
        if first is None or isinstance(first, StepWithLedger):
            return first
        return StepWithLedger(first, view.ledger.but(check=view.state.ledger.check))
    owner = next(iter(sets_in_order(view)), None)
    if owner is None:
        return None
    serving = [each for each in pods_in_order(view, owner) if each.serving]
    answer = pick(view, owner, serving, REMOVAL_GUARDS)
    return or_stalled(view, begin_turn(view, owner, answer) if isinstance(answer, Remove) else answer)


def _remove_failing(view: View, owner: SetView, replica: Replica) -> StageResult:
    """It asks no other pod's checks and runs no `before`, but needs a leader as any removal does."""
    answer = pick(view, owner, [replica], FAILING_GUARDS)
    if not isinstance(answer, Remove):
        return answer
    leads = replica.name == view.ledger.leader
    held = wait_for_step_down(view) or wait_for_leader(view) or (hand_over(view, owner, replica) if leads else None)
    return held or expiring(view, answer)


def sets_in_order(view: View) -> list[SetView]:
    """By name, but a degraded set first, and then the one that is under way. A leader waits for every other set."""
    begun = [each for each in view.rolled if each.set_ledger.replaced]
    times = [(at, each.name) for each in begun for at in (each.set_ledger.removed_at, each.set_ledger.ready_at) if at]
    under_way = max(times)[1] if times else None
    pending = [each for each in view.rolled if each.remaining]
    return sorted(pending, key=lambda each: (not view.followers_left(each), not each.unsettled, each.name != under_way))


def pods_in_order(view: View, owner: SetView) -> list[Replica]:
    last = {name: place for place, name in enumerate(pod_names(view.spec.last, view.spec.name), start=1)}
    direction = 1 if view.spec.order == "ascending" else -1

    def rank(replica: Replica) -> tuple[bool, bool, int, int]:
        # An open attempt, or a replacement that keeps falling over, would hold its slot for ever.
        stuck = replica.attempt is not None or (
            replica.holds_slot and replica.entry is not None and replica.entry.flapped
        )
        return replica.name == view.ledger.leader, not stuck, last.get(replica.name, 0), direction * replica.ordinal

    return sorted(owner.remaining, key=rank)
