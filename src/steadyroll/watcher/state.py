"""What the watcher remembers of a target, in an annotation of the target's Lease."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from steadyroll.core.stored import Stored

WATCHED = "steadyroll/watched"


class Handled(Stored):
    """A change of one object that has had its rollout."""

    change: str
    # The object's `resourceVersion` when this was noted.
    version: int = 0
    # The ordinals that the rollout left for maintenance that the watcher can see.
    skipped: tuple[int, ...] = ()


class Ticket(Stored):
    """Written before a start, and named in that workflow's memo. So Temporal can tell whether the start happened."""

    id: str
    # The run that last held the Lease at the time.
    after: str | None = None
    covers: Mapping[str, Handled]


class Watched(Stored):
    format: Literal[1] = 1
    handled: Mapping[str, Handled] = Field(default_factory=dict)
    ticket: Ticket | None = None
