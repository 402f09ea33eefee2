"""Removes the pods on which `before` has passed. No other turn begins until each is removed or undrained."""

from steadyroll.statefulset.plan.explain.hooks import draining, undraining
from steadyroll.statefulset.plan.guards import DRAINED_GUARDS
from steadyroll.statefulset.plan.leader import expiring, wait_for_leader
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.plan.pick import pick
from steadyroll.statefulset.plan.stages.remove import pods_in_order
from steadyroll.statefulset.plan.stages.stall import or_stalled
from steadyroll.statefulset.steps import Remove


def remove_drained(view: View) -> StageResult:
    answers = (_answer(view, owner) for owner in view.sets if view.ledger.drains)
    return or_stalled(view, next(filter(None, answers), None))


def _answer(view: View, owner: SetView) -> StageResult:
    drains = {each.name: each.drain for each in owner.drained if each.drain and not each.drain.stays}
    # The guards judged the batch as a whole, so it goes as a whole.
    if running := [name for name, drain in drains.items() if not drain.passed]:
        return draining(view, owner, running)
    if going := [each for each in pods_in_order(view, owner) if each.name in drains and owner.member.rolled]:
        answer = pick(view, owner, going, DRAINED_GUARDS)
        if not isinstance(answer, Remove):
            return answer
        # The drain of a leader may end its lead, and it was to go as the leader anyway.
        unclear = None if drains[going[0].name].led else wait_for_leader(view)
        return unclear or expiring(view, answer)
    staying = next((each for each in owner.drained if _holds_the_rest(view, each)), None)
    return undraining(view, owner, staying) if staying else None


def _holds_the_rest(view: View, replica: Replica) -> bool:
    """A pod in maintenance may never answer again, so it is waited for only until a first try of `after` has failed."""
    can_answer = replica.pod is not None and replica.pod.runs and not view.ledger.tries_of("after", replica.name)
    return can_answer or not replica.excused
