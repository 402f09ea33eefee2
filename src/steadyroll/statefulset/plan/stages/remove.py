"""Chooses the zone and the order of its serving pods. Each must pass `pick`."""

from steadyroll.statefulset.plan.checks import failing_in_rollback
from steadyroll.statefulset.plan.guards import FAILING_GUARDS, REMOVAL_GUARDS
from steadyroll.statefulset.plan.leader import expiring, hand_over, wait_for_leader, wait_for_step_down
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView, Zone
from steadyroll.statefulset.plan.observe.view import StageResult, StepWithLedger, View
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
    zone = next(iter(zones_in_order(view)), None)
    if zone is None:
        return None
    owner, serving = zone.owner, [each for each in pods_in_order(view, zone) if each.serving]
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


def zones_in_order(view: View) -> list[Zone]:
    """By name, but a degraded zone first, and then the one that is under way.

    A leader waits for every other zone, and a pod in `last` for the other zones of its set.
    """
    begun = [each for each in view.rolled if each.set_ledger.replaced]
    times = [(at, each.name) for each in begun for at in (each.set_ledger.removed_at, each.set_ledger.ready_at) if at]
    under_way = max(times)[1] if times else None

    def next_place(among: SetView | Zone) -> int:
        followers = (each.name for each in among.remaining if each.name != view.ledger.leader)
        return min((view.last.get(name, 0) for name in followers), default=0) if view.last else 0

    places = {owner.name: next_place(owner) for owner in view.rolled}

    def rank(zone: Zone) -> tuple[bool, ...]:
        going_on = zone.owner.name == under_way
        waits = next_place(zone) > places[zone.owner.name]
        return (
            not view.followers_left(zone),
            waits,
            not zone.unsettled,
            not going_on,
            not (going_on and zone.was_rolled_last),
        )

    return sorted((zone for owner in view.rolled for zone in _by_name(view, owner) if zone.remaining), key=rank)


def _by_name(view: View, owner: SetView) -> list[Zone]:
    """The pods whose zone is not known come last, in the rollout's `order`."""
    unnamed = [zone for zone in owner.zones if zone.name is None]
    return [zone for zone in owner.zones if zone.name] + unnamed[:: 1 if view.spec.order == "ascending" else -1]


def pods_in_order(view: View, among: SetView | Zone) -> list[Replica]:
    direction = 1 if view.spec.order == "ascending" else -1

    def rank(replica: Replica) -> tuple[bool, bool, int, int]:
        # An open attempt, or a replacement that keeps falling over, would hold its slot for ever.
        stuck = replica.attempt is not None or (
            replica.holds_slot and replica.entry is not None and replica.entry.flapped
        )
        place = view.last.get(replica.name, 0)
        return replica.name == view.ledger.leader, not stuck, place, direction * replica.ordinal

    return sorted(among.remaining, key=rank)


def all_in_order(view: View) -> list[str]:
    """The remaining pods, as they would go if nothing changed."""
    zones = zones_in_order(view)
    sets = list(dict.fromkeys(zone.owner.name for zone in zones))
    pods = [(sets.index(zone.owner.name), each.name) for zone in zones for each in pods_in_order(view, zone)]
    pods.sort(key=lambda pod: (pod[1] == view.ledger.leader, pod[0], view.last.get(pod[1], 0)))
    return [name for _, name in pods]
