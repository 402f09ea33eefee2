"""What holds even when the cluster cannot be read: pause and cancel work, and neither is reported too early."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from steadyroll.core.messages import done, listed
from steadyroll.core.pause import pause_request_for, wait_for_pending_writes
from steadyroll.core.state import BaseState
from steadyroll.core.steps import Done, Hold
from steadyroll.model.reasons import Reason

_CANCEL_TIMEOUT = timedelta(seconds=10)


def waits_for_cluster(state: BaseState, owed_timeout: timedelta | None, now: datetime) -> bool:
    """Whether a cancelled rollout still waits for an API server that is busy or away: longer if it owes a pod."""
    timeout = max(owed_timeout or _CANCEL_TIMEOUT, _CANCEL_TIMEOUT)
    return state.cancelled_at is not None and now < state.cancelled_at + timeout


def while_unreachable(
    state: BaseState, problem: Hold | Done, now: datetime, *, starts_paused: bool = False, owed: Sequence[str] = ()
) -> Hold | Done:
    step = problem
    if isinstance(problem, Hold) and state.cancelled:
        left = f"recreate {listed(owed)}" if owed else "hand back a strategy that it may have taken over"
        advice = f" It could not {left}: a later rollout or release does." if state.ledger.lease_id else ""
        step = done(Reason.CANCELLED, f"The rollout was cancelled while the cluster could not be read.{advice}")
    elif isinstance(problem, Hold) and (pause_request := pause_request_for(state, (), starts_paused=starts_paused)):
        step = Hold(reason=pause_request.reason, message=pause_request.message)
    return wait_for_pending_writes(step, state.ledger, now)
