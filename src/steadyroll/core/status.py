"""Where a rollout stands, as its activities are told in a header. Events, logs and gauges follow from it."""

from datetime import datetime, timedelta
from typing import Self

from pydantic import Field

from steadyroll.model.base import Frozen
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.target import Target

HEADER = "steadyroll"
REPORT_END = "report_end"

# A crashing pod may be Ready for a moment, again and again. That is one stall.
_SAME_STALL_WITHIN = timedelta(minutes=30)
# Besides a stall, the new template may be the cause of these. At a checkpoint or a cancel, a person judges it.
_MAY_BE_A_BAD_RELEASE = (
    Reason.CHECKPOINT,
    Reason.CANCELLED,
    Reason.FAILED_ON_STALL,
    Reason.GATE_FAILING,
    Reason.CHECK_FAILING,
    Reason.HOOK_FAILING,
    Reason.NO_LEADER,
    Reason.POD_NOT_CREATED,
    Reason.WOULD_NOT_BE_RECREATED,
)


class Stall(Frozen):
    """A rollout's latest stall. Unlike the phase, it lasts through a pause or an outage."""

    since: datetime
    # With another template, or after another replacement, it is another stall.
    revisions: tuple[str, ...]
    replaced: int
    ended_at: datetime | None = None

    @classmethod
    def after(cls, last: Self | None, progress: Progress, now: datetime) -> Self | None:
        if not progress.stall and progress.phase is not Phase.STALLED:
            return last and last.but(ended_at=last.ended_at or now)
        if last and not last.ended_at:
            return last
        new = cls(since=now, revisions=tuple(each.revision for each in progress.sets), replaced=progress.replaced)
        if last and last.ended_at and new.revisions and now < last.ended_at + _SAME_STALL_WITHIN:
            is_same = (last.revisions, last.replaced) == (new.revisions, new.replaced)
            return last.but(ended_at=None) if is_same else new
        return new


class RolloutStatus(Frozen):
    target: Target
    # The first run's ID, which continue-as-new keeps.
    rollout: str
    phase: Phase
    reason: str
    # Empty while it rolls, to keep the history small.
    message: str = ""
    stall: str | None = None
    # While a stall lasts, when it began.
    stalled_at: datetime | None = Field(None, exclude_if=lambda value: not value)
    # An undo would take back what this rollout releases.
    can_undo: bool = Field(False, exclude_if=lambda value: not value)
    # Only of a close, and of a stall that the phase hides.
    warnings: tuple[str, ...] = Field((), exclude_if=lambda value: not value)
    # When it entered the phase.
    since: datetime
    # When it first saw its target, and did not refuse it.
    began: datetime | None = None
    total: int = 0
    updated: int = 0
    # False beside a write, which no report may slow down.
    waiting: bool = False

    @property
    def may_be_a_bad_release(self) -> bool:
        """Whether to offer an undo."""
        return self.can_undo and (self.phase is Phase.STALLED or self.reason in _MAY_BE_A_BAD_RELEASE)
