"""Where a rollout stands, as its activities are told in a header. Events, logs and gauges follow from it."""

from datetime import datetime

from steadyroll.model.base import Frozen
from steadyroll.model.progress import Phase
from steadyroll.model.target import Target

HEADER = "steadyroll"
REPORT_END = "report_end"


class RolloutStatus(Frozen):
    target: Target
    # The first run's ID, which continue-as-new keeps.
    rollout: str
    phase: Phase
    reason: str
    # Empty while it rolls, to keep the history small.
    message: str = ""
    stall: str | None = None
    # When it entered the phase.
    since: datetime
    # When it first saw its target, and did not refuse it.
    began: datetime | None = None
    total: int = 0
    updated: int = 0
    # False beside a write, which no report may slow down.
    waiting: bool = False
