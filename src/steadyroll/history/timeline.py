"""What is read from a history. `steadyroll history -o json` prints these, and `docs/history.md` describes them."""

from collections.abc import Mapping
from datetime import datetime

from pydantic import Field, JsonValue

from steadyroll.model.base import Frozen


class Event(Frozen):
    at: datetime
    # Such as `removed`, `wait` or `signal`.
    kind: str
    message: str
    pod: str | None = None
    # Who did it, and the reason that they gave.
    by: str | None = None
    note: str | None = None
    # The reason code of a wait or of the end.
    reason: str | None = None
    # How long a wait or a hook lasted, or how long a pod was away.
    seconds: float | None = None
    # Part of any rollout that goes well, so a summary may count it in place of showing it.
    routine: bool = Field(False, exclude=True)


class Overview(Frozen):
    """One rollout, over all of its runs."""

    workflow_id: str
    # Of its first run, which stays the same through continue-as-new and resets.
    run_id: str
    started_at: datetime
    started_by: str | None = None
    note: str | None = None
    input: JsonValue = None
    change: str | None = None
    closed_at: datetime | None = None
    # As last recorded. A phase of `Progress`, or `Terminated` or `TimedOut`.
    phase: str
    reason: str
    total: int = 0
    updated: int = 0
    replaced: int = 0
    # The revisions that it rolled pods to, and those that it went back from.
    rolled_to: frozenset[str] = Field(frozenset(), exclude=True)
    went_back_from: frozenset[str] = Field(frozenset(), exclude=True)
    # As of its last plan: whether it is a rollback or an undo that no new template has overtaken,
    # and whether any set has the images of its input.
    going_back: bool = Field(False, exclude=True)
    wrote_images: bool = Field(False, exclude=True)

    def asked_for(self, field: str) -> bool:
        return isinstance(self.input, dict) and self.input.get(field) not in (None, False, "false", {})

    def reverts(self, earlier: "Overview") -> bool:
        if self.went_back_from:
            return bool(earlier.rolled_to & self.went_back_from)
        # It has yet to find its revision, or it finishes the work of another that went back.
        return bool(earlier.rolled_to) and (self.going_back or not self.closed_at)


class Timeline(Overview):
    events: tuple[Event, ...]
    seconds_by_reason: Mapping[str, float]
