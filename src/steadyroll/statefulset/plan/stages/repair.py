"""Replaces broken pods first, even at maxUnavailable: that is how a fix or a revert reaches them."""

from collections.abc import Iterator

from steadyroll.statefulset.plan.calls import is_lasting
from steadyroll.statefulset.plan.candidate import suspects
from steadyroll.statefulset.plan.guards import REPAIR_GUARDS
from steadyroll.statefulset.plan.leader import expiring, hand_over, wait_for_step_down
from steadyroll.statefulset.plan.observe.asking import ask_leader, ready_pods
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.plan.pick import pick
from steadyroll.statefulset.steps import Remove

# Each pod that was never scheduled is a zone by itself, and each zone costs lookups. Later zones get their
# turn as these are repaired. If all of these are held, the rollout waits, as it does for a held pod within a zone.
_MOST_ZONES = 5


def repair(view: View) -> StageResult:
    return next((answer for answer in _repair_results(view) if isinstance(answer, Remove)), None)


def held_repair(view: View) -> StageResult:
    """Why a broken pod stays. No serving pod goes before it."""
    return next(_repair_results(view), None)


def _repair_results(view: View) -> Iterator[StageResult]:
    """One for each zone. A zone that is being repaired holds the others back, and so may a lower ordinal."""
    for owner in view.rolled:
        broken = {zone: pods for zone in owner.zones if (pods := [e for e in zone.unsettled if is_broken(view, e)])}
        for zone in sorted(broken, key=lambda zone: (not suspects(zone), broken[zone][0].ordinal))[:_MOST_ZONES]:
            yield _unless_it_leads(view, owner, pick(view, owner, broken[zone], REPAIR_GUARDS))


def _unless_it_leads(view: View, owner: SetView, answer: StageResult) -> StageResult:
    """A replacement that fails a check is still Ready, and so it may lead."""
    if not (isinstance(answer, Remove) and view.scope.has_actions):
        return answer
    going = {pod.pod for pod in answer.pods}
    ready = [(member, pod) for member, pod in ready_pods([owner.member]) if pod.name in going]
    asks = owner.member.actions.action("stepDown") and not view.snapshot.slow_leader
    answers = ask_leader(view.snapshot, ready) if asks else {}
    leader = next((each for each in owner.unsettled if each.name in answers and answers[each.name].passed), None)
    if leader and (handing_over := wait_for_step_down(view) or hand_over(view, owner, leader)):
        return handing_over
    return expiring(view, answer).but(slow_leader=any(each.slow for each in answers.values())) if ready else answer


def is_broken(view: View, replica: Replica) -> bool:
    """A pod that is merely unready may be recovering, and gets `readyTimeout` to do so."""
    pod = replica.pod
    if pod is None or not replica.remains or replica.serving:
        return False
    # Any other pod that fails a check stays, since the check may be what is wrong.
    if (entry := replica.own_entry) and entry.held_back:
        tries = view.ledger.tries_of("after", replica.name)
        call = view.state.call_on(replica.name)
        late = call is not None and view.now >= call.since + call.timeout + view.spec.ready_timeout
        return entry.failing_check is not None or (tries is not None and is_lasting(tries)) or late
    unready_for = view.now - view.ledger.unready.get(pod.uid, view.now)
    return pod.never_ready or pod.trouble is not None or unready_for >= view.spec.ready_timeout
