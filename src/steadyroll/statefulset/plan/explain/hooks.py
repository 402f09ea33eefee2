"""Says why the rollout waits for a hook, or for a replacement's checks."""

from collections.abc import Sequence
from datetime import datetime

from steadyroll.core.messages import hold, listed
from steadyroll.core.steps import Hold
from steadyroll.model.durations import format_duration
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.ledger import Tries
from steadyroll.statefulset.plan.after import after_of
from steadyroll.statefulset.plan.calls import is_lasting, retry_at, titled
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import View

_WAY = "Fix the cause, or correct that hook."


def draining(view: View, owner: SetView, pods: Sequence[str]) -> Hold:
    """For `before`, while it runs and between its tries."""
    title = titled("before", owner.member.actions.hooks.before)
    timeout = f"after {format_duration(view.spec.ready_timeout)} (readyTimeout)"
    if tries := next(filter(None, (view.ledger.tries_of("before", pod) for pod in pods)), None):
        fact = f"{tries.pod} stays, since {title} fails on it: {tries.last.said}."
        if tries.last.passed:
            fact = f"{tries.pod} was drained, and then could not be removed. {tries.last.said}."
        again = retry_at(tries) if view.now < retry_at(tries) else None
        # After some other wait, it gets a try before it counts as a stall.
        if (view.now if again else tries.last_at) >= tries.since + view.spec.ready_timeout:
            return hold(Reason.HOOK_TIMEOUT, f"{fact} That is still so {timeout}. {_WAY}", again)
        return _failing(tries, f"{fact} Its turn is begun again.").but(retry_at=again)
    for call in filter(None, map(view.state.call_on, pods)):
        if call.hook == "before" and call.workflow and view.now >= call.since + view.spec.ready_timeout:
            way = "Look at that workflow and its worker, terminate it, or configure a longer readyTimeout."
            return hold(Reason.HOOK_TIMEOUT, f"{title} still runs on {call.pod} {timeout}. {way}")
    return hold(Reason.RUNNING_HOOK, f"Running {title} on {listed(pods)}.")


def undraining(view: View, owner: SetView, replica: Replica) -> Hold:
    """For a drained pod that stays."""
    tries, drain = view.ledger.tries_of("after", replica.name), replica.drain
    fact = f"{replica.name} is drained and stays. "
    if drain and drain.child:
        fact += f"Workflow {drain.child} is asked to cancel, and must end first. If it cannot, terminate it."
    elif drain and drain.busy_until and view.now < drain.busy_until:
        fact += "hooks.before may still be running on it, and is given its time to end."
    else:
        fact += _about_after(view, owner, replica)
    if view.now >= _undraining_since(view, owner, replica) + view.spec.ready_timeout:
        late = f"That is still so after {format_duration(view.spec.ready_timeout)} (readyTimeout)."
        return hold(Reason.HOOK_TIMEOUT, f"{fact} {late} {_WAY}")
    if tries:
        return _failing(tries, fact)
    if view.ledger.tries_of("before", replica.name):
        return draining(view, owner, [replica.name]).but(retry_at=None)
    return hold(Reason.RUNNING_HOOK, fact)


def _undraining_since(view: View, owner: SetView, replica: Replica) -> datetime:
    """The time that an open removal or a `before` was still given does not count."""
    drain, call = replica.drain, view.state.call_on(replica.name)
    if tries := view.ledger.tries_of("after", replica.name):
        return tries.since
    if call and call.hook == "after":
        return call.since
    can_run = replica.pod and replica.pod.runs and after_of(view, owner, replica)
    return drain.since if drain and (drain.child or (replica.owes_after and not can_run)) else view.now


def held_back(view: View, owner: SetView, replica: Replica) -> Hold | None:
    """For a replacement that waits for `after`, or fails a check."""
    pod, entry = replica.pod, replica.entry
    if entry and entry.failing_check:
        again = view.now + min(check.interval for check in owner.member.actions.checks)
        return hold(Reason.WAITING_FOR_CHECK, f"The replacement {entry.failing_check}.", again)
    if replica.drain or not (replica.owes_after and pod and pod.runs and not pod.terminating):
        return None
    fact, tries = _about_after(view, owner, replica), view.ledger.tries_of("after", replica.name)
    # Until the pod is Ready, the hook may fail only because its server has yet to start.
    return _failing(tries, fact) if tries and (pod.ready or tries.last.fault) else hold(Reason.RUNNING_HOOK, fact)


def _about_after(view: View, owner: SetView, replica: Replica) -> str:
    action = after_of(view, owner, replica)
    title = titled("after", action)
    if replica.owes_after and action is None:
        return f"{title} is owed on {replica.name}, on a task queue that the worker's --hook-task-queues does not list."
    if tries := view.ledger.tries_of("after", replica.name):
        return f"{title} fails on {replica.name}: {tries.last.said}. It is tried again."
    if replica.pod and not replica.pod.runs and not (action and action.workflow):
        return f"{title} waits until a container of {replica.name} runs."
    return f"Running {title} on {replica.name}."


def _failing(tries: Tries, fact: str) -> Hold:
    if tries.last.fault == "denied":
        return hold(Reason.MISSING_RIGHT, fact)
    return hold(Reason.HOOK_FAILING, f"{fact} {_WAY}") if is_lasting(tries) else hold(Reason.RUNNING_HOOK, fact)
