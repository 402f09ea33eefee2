"""The leader is read afresh before each removal, and hands over before its own."""

from collections import defaultdict
from datetime import timedelta

from steadyroll.core.ledger import ATTEMPT_DEADLINE
from steadyroll.core.messages import hold, listed
from steadyroll.core.steps import Hold
from steadyroll.model.durations import format_duration
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.lookups import Ask
from steadyroll.statefulset.plan.calls import LASTING, call_of, retry_at, run, titled
from steadyroll.statefulset.plan.observe.asking import ask_leader, ready_pods
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, StepWithLedger, View
from steadyroll.statefulset.steps import Remove

# How soon the leader is read again: just after `stepDown`, and otherwise.
_SOON, _LATER = timedelta(milliseconds=250), timedelta(seconds=2)


def wait_for_leader(view: View) -> StageResult:
    """None if exactly one pod leads, and it is the one by which the pods were ordered."""
    members = [member for member in view.scope.members if member.actions.leader]
    if not members or view.snapshot.slow_leader:
        return None
    asked = [
        (member, pod)
        for member, pod in ready_pods(members)
        if not view.snapshot.answered
        or pod.name == view.ledger.leader
        or (member.actions.leader and member.actions.leader.selector)
    ]
    answers = ask_leader(view.snapshot, asked)
    leaders = [name for name, answer in answers.items() if answer.passed]
    if len(leaders) != 1:
        return _unclear(view, answers, leaders)
    if leaders[0] != view.ledger.leader:
        found = hold(Reason.LEADER_FOUND, f"{leaders[0]} is the leader.", view.now)
        tries = tuple(each.but(handed_over=each.hook == "stepDown") for each in view.ledger.tries)
        return StepWithLedger(found, view.ledger.but(leader=leaders[0], tries=tries))
    return None


def expiring(view: View, step: Remove) -> Remove:
    """For a removal that rests on what pods have answered."""
    answers = (
        each for ask, each in view.snapshot.lookup_results.items() if isinstance(ask, Ask) and ask.purpose == "leader"
    )
    slow = any(isinstance(each, Answer) and each.passed and each.slow for each in answers)
    return step.but(expires_at=view.now + ATTEMPT_DEADLINE, slow_leader=slow)


def wait_for_step_down(view: View) -> Hold | None:
    """While it runs, a reading would not say what came of it."""
    call = next((each for each in view.state.calls if each.hook == "stepDown"), None)
    return _handing_over(view, call.pod).but(retry_at=None) if call else None


def hand_over(view: View, owner: SetView, leader: Replica) -> StageResult:
    """For a pod that has just been seen to lead. None if it may simply be removed."""
    action = owner.member.actions.action("stepDown")
    others = [
        each for other in view.sets if other.member.actions.leader for each in other.replicas if each is not leader
    ]
    if not (action and others and leader.pod):
        return None
    followers = [each for each in others if each.serving and not each.in_maintenance]
    if not (candidates := [each for each in followers if each.updated] or followers):
        return hold(
            Reason.POD_UNAVAILABLE,
            f"{leader.name} leads, and has nobody to hand over to. The rollout goes on once one of "
            f"{listed([each.name for each in others])} is Ready and out of maintenance.",
        )
    tries = view.ledger.tries_of("stepDown")
    shown = _handing_over(view, leader.name)
    if tries and view.now < retry_at(tries):
        return shown
    # A system may accept only some of them, so each try names the next.
    candidate = candidates[tries.count % len(candidates) if tries else 0]
    return run(view, [call_of(view, "stepDown", action, leader.pod, candidate.name)], shown)


def _handing_over(view: View, pod: str, reading: str = "") -> Hold:
    tries = view.ledger.tries_of("stepDown")
    owner = next((each for each in view.sets if each.member.has(pod)), None)
    title = titled("stepDown", owner.member.actions.action("stepDown") if owner else None)
    since = tries.since if tries and not tries.handed_over else view.now
    again = view.now + (_SOON if view.now < since + LASTING else _LATER)
    failed = f" The last try failed: {tries.last.said}." if tries and not tries.last.passed else ""
    if view.now >= since + view.spec.ready_timeout:
        return hold(
            Reason.STEP_DOWN_TIMEOUT,
            f"No other pod leads {format_duration(view.spec.ready_timeout)} (readyTimeout) after {title} on {pod}, so "
            f"{pod} stays.{failed}{reading} Hand over by hand, or correct that action, and the rollout goes on.",
            again,
        )
    message = f"{pod} hands over by {title}: waiting until another pod leads.{failed}{reading}"
    fault = tries.last.fault if tries else None
    reason = Reason.MISSING_RIGHT if fault == "denied" else Reason.HOOK_FAILING if fault else Reason.STEPPING_DOWN
    return hold(reason, message, again)


def _unclear(view: View, answers: dict[str, Answer], leaders: list[str]) -> StageResult:
    if denied := next((each for each in answers.values() if each.fault == "denied"), None):
        return hold(Reason.MISSING_RIGHT, f"The leader cannot be read, since {denied.said}.")
    by_answer = defaultdict(list)
    for name, answer in answers.items():
        by_answer[answer.said or "the selector does not match"].append(name)
    said = "; ".join(f"{listed(names, 3)}: {words}" for words, names in list(by_answer.items())[:3])
    reading = f"{listed(leaders)} each claim to lead" if leaders else f"no Ready pod leads ({said or 'none is Ready'})"
    if (tries := view.ledger.tries_of("stepDown")) and tries.pod == view.ledger.leader and not tries.handed_over:
        return _handing_over(view, tries.pod, f" At present {reading}.")
    way = "The rollout goes on once exactly one does. Look at the members, or correct leader in steadyroll/spec."
    blocked = hold(Reason.NO_LEADER, f"No serving pod is removed, since {reading}. {way}", view.now + _LATER)
    return StepWithLedger(blocked, view.ledger.but(leader=None))
