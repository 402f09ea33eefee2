"""Checks before a pod's turn, and before the end. Only an answer that has just passed lets a serving pod go."""

from collections.abc import Collection
from datetime import timedelta

from steadyroll.core.messages import hold
from steadyroll.core.steps import Hold
from steadyroll.model.durations import format_duration
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.ledger import CheckFailure
from steadyroll.statefulset.plan.calls import LASTING
from steadyroll.statefulset.plan.observe.asking import Failure, ask_checks, ready_pods
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StepWithLedger, View


def wait_for_checks(view: View, pods: Collection[str] = ()) -> StepWithLedger | None:
    """`pods` are those whose turn it is. There are none at the end."""
    if view.snapshot.answered or not any(member.actions.checks for member in view.scope.members):
        return None
    asked = [(member, pod) for member, pod in ready_pods(view.scope.members) if pod.name not in member.maintenance]
    last = view.state.ledger.check
    # While one pod fails, asking the others could change nothing.
    suspect = [(member, pod) for member, pod in asked if last and pod.name == last.pod and not view.rolling_back]
    failures = ask_checks(view.snapshot, suspect, "turn", pods) or ask_checks(view.snapshot, asked, "turn", pods)
    if view.rolling_back:
        failures = _in_a_rollback(view, failures)
    if not failures:
        return None
    failure = min(failures, key=lambda each: each.check.timeout or timedelta.max)
    since = last.since if last and last.place == failure.place else view.now
    noted = CheckFailure(pod=failure.pod.name, place=failure.place, since=since)
    return StepWithLedger(_explain(view, failure, noted, pods), view.ledger.but(check=noted))


def failing_in_rollback(view: View) -> tuple[SetView, Replica] | None:
    """A pod on the abandoned revision that fails a check. It goes first, since it will never pass."""
    last = view.state.ledger.check
    for owner in view.rolled if last and view.rolling_back else ():
        for replica in owner.remaining:
            if last and replica.name == last.pod and replica.pod and replica.serving:
                pods = [(owner.member, replica.pod)]
                return (owner, replica) if view.snapshot.answered or ask_checks(view.snapshot, pods, "turn") else None
    return None


def failing_in_maintenance(view: View) -> list[Failure]:
    if view.snapshot.answered or not view.spec.maintenance_spends_budget:
        return []
    members = [member for member in view.scope.members if member.actions.checks and member.maintenance]
    pods = [(member, pod) for member, pod in ready_pods(members) if pod.name in member.maintenance]
    return ask_checks(view.snapshot, pods, "turn")


def _in_a_rollback(view: View, failures: list[Failure]) -> list[Failure]:
    """Only the pods that go first, if there are any. Of those, the leader is the last."""
    remaining = {replica.name for owner in view.rolled for replica in owner.remaining}
    abandoned = [each for each in failures if each.pod.name in remaining and each.check.pods != "next"]
    return [each for each in abandoned if each.pod.name != view.ledger.leader] or abandoned or failures


def _explain(view: View, failure: Failure, noted: CheckFailure, pods: Collection[str]) -> Hold:
    check = failure.check
    held = f"{next(iter(pods))} stays" if pods else "No pod is left to replace, but the rollout stays open"
    fact, again = f"{held}, since {failure}.", view.now + check.interval
    if failure.answer.fault == "denied":
        return hold(Reason.MISSING_RIGHT, fact, again)
    skip = " To go on without that pod, put it in maintenance." * (not view.spec.maintenance_spends_budget)
    way = f"Fix the cause, or correct the check in steadyroll/spec.{skip}"
    if check.timeout and view.now >= noted.since + check.timeout:
        late = f"It has failed for over {format_duration(check.timeout)} (its timeout)."
        return hold(Reason.CHECK_TIMEOUT, f"{fact} {late} {way}", again)
    message = f"{fact} It is tried every {format_duration(check.interval)}."
    if check.pods != "next" and not failure.answer.fault and _is_settling(view):
        return hold(Reason.WAITING_FOR_CHECK, message, again)
    return hold(Reason.CHECK_FAILING, f"{message} {way}", again)


def _is_settling(view: View) -> bool:
    """Whether the rollout itself has just disturbed the members."""
    handover = view.ledger.tries_of("stepDown")
    times = [each.set_ledger.ready_at for each in view.sets] + [handover.last_at if handover else None]
    in_flight = any(replica.in_flight for owner in view.sets for replica in owner.unsettled)
    return in_flight or any(at and view.now < at + LASTING for at in times)
