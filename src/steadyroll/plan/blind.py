"""What holds even when the cluster cannot be read: pause and cancel work, and neither is reported too early."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from steadyroll.model.ledger import Ledger, Memory
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.model.state import BaseState
from steadyroll.model.steps import Done, Hold, Pause, Said
from steadyroll.plan.brake import brake_on
from steadyroll.plan.say import done, hold, listed

S = TypeVar("S", bound=Said)

_CANCEL_PATIENCE = timedelta(seconds=10)

_PENDING = hold(
    Reason.REMOVAL_PENDING,
    "A removal or a patch got no reply and may still land. The rollout stops once the outcome is known, within 45 s.",
)
_IN_DOUBT = hold(
    Reason.REMOVAL_PENDING,
    "This rollout removes no pod. It does not have the Lease, so a former one's removal may still land, within 45 s.",
)


def held_for_attempts(step: S, ledger: Memory, now: datetime) -> S | Hold:
    """`Paused` and the closed phases promise that no pod goes, and no template or limit changes, from then on."""
    phase = Reason(step.reason).phase
    # The workflow needs a Pause's own words for its brake; the plan after it reports the pending removal.
    if isinstance(step, Pause):
        return step
    if not (ledger.attempt_may_land(now) and (phase is Phase.PAUSED or phase.closed)):
        return step
    return _held(step, _PENDING)


def held_in_doubt(step: S, ledger: Ledger, now: datetime) -> S | Hold:
    """A rollout that is refused at its start ends at once: it was never asked to stop anything."""
    asked_to_stop = Reason(step.reason).phase in (Phase.PAUSED, Phase.CANCELLED) and not isinstance(step, Pause)
    return _held(step, _IN_DOUBT) if asked_to_stop and ledger.is_in_doubt(now) else step


def _held(step: S, pending: Hold) -> S | Hold:
    return pending if isinstance(step, Done) else step.but(reason=pending.reason, message=pending.message)


def waits_for_cluster(state: BaseState, owed_timeout: timedelta | None, now: datetime) -> bool:
    """Whether a cancelled rollout still waits for an API server that is busy or away: longer if it owes a pod."""
    patience = max(owed_timeout or _CANCEL_PATIENCE, _CANCEL_PATIENCE)
    return state.cancelled_at is not None and now < state.cancelled_at + patience


def without_sight(
    state: BaseState, problem: Hold | Done, now: datetime, *, starts_paused: bool = False, owed: Sequence[str] = ()
) -> Hold | Done:
    step = problem
    if isinstance(problem, Hold) and state.cancelled:
        left = f"recreate {listed(owed)}" if owed else "hand back a strategy that it may have taken over"
        advice = f" It could not {left}: a later rollout or release does." if state.ledger.held else ""
        step = done(Reason.CANCELLED, f"The rollout was cancelled while the cluster could not be read.{advice}")
    elif isinstance(problem, Hold) and (brake := brake_on(state, (), starts_paused=starts_paused)):
        step = Hold(reason=brake.reason, message=brake.message)
    return held_for_attempts(step, state.ledger, now)
