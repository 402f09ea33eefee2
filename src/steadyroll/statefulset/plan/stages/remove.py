"""Chooses the set and the order of its serving pods. One step never has pods of two sets, and each passes `pick`."""

from steadyroll.core.steps import Hold
from steadyroll.model.names import pod_names
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.guards import REMOVAL_GUARDS
from steadyroll.statefulset.plan.observe.view import Replica, SetView, StageResult, StepWithLedger, View
from steadyroll.statefulset.plan.pick import pick
from steadyroll.statefulset.plan.stages.stall import on_stall


def remove(view: View) -> StageResult:
    owner = next(iter(sets_in_order(view)), None)
    if owner is None:
        return None
    serving = [each for each in pods_in_order(view, owner) if each.serving]
    return or_stalled(view, pick(view, owner, serving, REMOVAL_GUARDS))


def or_stalled(view: View, answer: StageResult) -> StageResult:
    """A gate that is past its timeout is a stall."""
    step = answer.step if isinstance(answer, StepWithLedger) else answer
    if (
        isinstance(step, Hold)
        and step.reason == Reason.GATE_TIMEOUT
        and not (view.spec.on_stall == "rollback" and _fix_is_untried(view))
        and (result := on_stall(view, step.message, step))
    ):
        return answer if result is step else result
    return answer


def _fix_is_untried(view: View) -> bool:
    """Someone has changed the template since the last replacement, so the gate says nothing against theirs."""
    moved = [owner for owner in view.rolled if owner.set_ledger.target_moved and owner.set_ledger.replaced]
    return bool(moved) and all(each.outdated or not each.serving for owner in moved for each in owner.replicas)


def sets_in_order(view: View) -> list[SetView]:
    """By name, but a degraded set first, and then the one that is under way."""
    begun = [each for each in view.rolled if each.set_ledger.replaced]
    times = [(at, each.name) for each in begun for at in (each.set_ledger.removed_at, each.set_ledger.ready_at) if at]
    under_way = max(times)[1] if times else None
    pending = [each for each in view.rolled if each.remaining]
    return sorted(pending, key=lambda each: (not each.unsettled, each.name != under_way))


def pods_in_order(view: View, owner: SetView) -> list[Replica]:
    last = {name: place for place, name in enumerate(pod_names(view.spec.last, view.spec.name), start=1)}
    direction = 1 if view.spec.order == "ascending" else -1

    def rank(replica: Replica) -> tuple[bool, int, int]:
        # An open attempt, or a replacement that keeps falling over, would hold its slot for ever.
        stuck = replica.attempt is not None or (
            replica.holds_slot and replica.entry is not None and replica.entry.flapped
        )
        return not stuck, last.get(replica.name, 0), direction * replica.ordinal

    return sorted(owner.remaining, key=rank)
