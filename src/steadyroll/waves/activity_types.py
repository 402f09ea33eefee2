"""The input and the result of the one activity that a `WaveRollout` runs."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Self

from pydantic import Field

from steadyroll.core.parent import is_parents_pause
from steadyroll.core.rest import HEARTBEAT_TIMEOUT, HEARTBEAT_TIMEOUT_AT_REST
from steadyroll.core.stored import Stored
from steadyroll.model.reasons import Reason
from steadyroll.waves.state import State, Status

WATCH_TARGETS = "watch_targets"

SILENT = "silent"
_HEARTBEAT_TIMEOUT_BEFORE_A_START = timedelta(seconds=5)


def digest(status: Status | None) -> str:
    """What the parent acts on or reports. Pod counts, and the reasons of a child at work, are not worth an event."""
    if status is None:
        return SILENT
    reason = "" if status.at_work else status.reason
    facts = (reason, "old" * status.old_worker, "ours" * is_parents_pause(status.message))
    return " ".join(filter(None, facts))


class Watched(Stored):
    row: int
    workflow_id: str
    # Of the child's first run. Without one, the question is whether the target is free.
    run_id: str = ""
    known: str = ""
    # The parent waits for an answer, even if that is the known one.
    asked: bool = False
    # It is asked whether it has paused, which it can say before it has planned again.
    pausing: bool = False
    # Of a cancelled child, only its end is of interest.
    ending: bool = False
    # To be checked, before the first wave.
    windows: tuple[str, ...] = ()

    @property
    def is_awaited(self) -> bool:
        """The parent cannot go on without its answer, and that is about to come."""
        return self.asked and self.known != SILENT

    @classmethod
    def of(cls, state: State, rows: Sequence[int]) -> tuple[Self, ...]:
        return tuple(
            cls(
                row=index,
                workflow_id=row.workflow_id,
                run_id=child.run_id,
                known=digest(None if child.silent else child.status),
                asked=child.stale or child.cancelled,
                pausing=child.stale and state.pause_request is not None,
                ending=child.cancelled or child.ended,
                windows=() if state.checked else row.windows,
            )
            for index in rows
            for row in [state.rows[index]]
            for child in [row.child]
        )

    @classmethod
    def is_same(cls, before: State, now: State, row: int) -> bool:
        """Each end of a child asks this of all the others, so it builds nothing for an unchanged row."""
        unchanged = before.rows[row] is now.rows[row] and before.pause_request is now.pause_request
        return unchanged or cls.of(before, [row]) == cls.of(now, [row])


class WatchInput(Stored):
    targets: tuple[Watched, ...]
    # Seconds before a change that nobody asked for is reported.
    quiet: float = 0

    @property
    def heartbeat_timeout(self) -> timedelta:
        """Short while a start or a pause depends on the watch. A child's end reaches the parent without it."""
        if not any(each.is_awaited or Reason.REMOVAL_PENDING in each.known for each in self.targets):
            return HEARTBEAT_TIMEOUT_AT_REST
        return HEARTBEAT_TIMEOUT if any(each.run_id for each in self.targets) else _HEARTBEAT_TIMEOUT_BEFORE_A_START


class Seen(Stored):
    """By row. None means that no worker answered."""

    statuses: Mapping[int, Status | None] = Field(default_factory=dict)
