"""What to do about a write that was refused: try again, quietly at first, and never with more force."""

from datetime import datetime, timedelta
from typing import TypeVar

from steadyroll.core.ledger import Refusal
from steadyroll.core.messages import hold
from steadyroll.core.steps import BaseStep, Hold
from steadyroll.model.reasons import Reason

# About 2 s in all. A disruption budget often refuses for some milliseconds after a pod turns Ready.
_QUIET_TRIES = 5
_FIRST = timedelta(milliseconds=50)
_LONGEST = timedelta(seconds=20)
_LONGEST_ASKED = timedelta(minutes=1)

W = TypeVar("W", bound=BaseStep)


def is_lasting(refusal: Refusal | None) -> bool:
    return refusal is not None and (refusal.tries > _QUIET_TRIES or refusal.cause == "denied")


def explain(refusal: Refusal) -> Hold:
    if refusal.cause == "denied":
        return hold(Reason.MISSING_RIGHT, refusal.message)
    what = f"Could not {refusal.subject}: {refusal.message.rstrip('.')}."
    if is_lasting(refusal):
        return hold(Reason.REQUEST_REFUSED, f"{what} steadyroll keeps trying, and goes on once that is fixed.")
    return hold(Reason.RETRYING, f"{what} Trying again.")


def backed_off(step: W, refusal: Refusal, shown: Hold, now: datetime) -> W | Hold:
    """The same write again, once it is time. It says what the wait before it said, so the phase does not flicker."""
    pause = min(_FIRST * 2 ** min(refusal.tries - 1, 16), _LONGEST)
    retry_at = refusal.at + max(pause, min(timedelta(seconds=refusal.retry_after), _LONGEST_ASKED))
    if now < retry_at:
        return shown.but(retry_at=retry_at)
    return step.but(reason=shown.reason, message=shown.message)
