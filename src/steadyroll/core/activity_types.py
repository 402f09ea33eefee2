"""The inputs and results that the activities of every kind of rollout share."""

import hashlib
from datetime import datetime, timedelta
from typing import Self

from pydantic import Field

from steadyroll.core.ledger import BaseLedger
from steadyroll.core.rest import HEARTBEAT_TIMEOUT, HEARTBEAT_TIMEOUT_BUSY
from steadyroll.core.steps import BaseStep, WriteLease
from steadyroll.core.stored import Stored
from steadyroll.model.progress import Phase, Progress

RELEASE_LEASE = "release_lease"


class PublishedStatus(Stored):
    """What the workflow has published. A wait returns when it has something else to say."""

    phase: Phase
    reason: str
    digest: str
    # When the workflow's timer fires.
    timer_at: datetime | None = Field(None, alias="alarm")

    @classmethod
    def of(cls, progress: Progress, timer_at: datetime | None = None) -> Self:
        steady = progress.model_dump_json(exclude={"since", "eta", "next_at"})
        digest = hashlib.sha256(steady.encode()).hexdigest()[:16]
        return cls(phase=progress.phase, reason=progress.reason, digest=digest, timer_at=timer_at)

    @property
    def is_busy(self) -> bool:
        return self.phase is Phase.ROLLING and self.timer_at is None

    @property
    def heartbeat_timeout(self) -> timedelta:
        """Until the rollout is quiet. A dead worker must be noticed soon while pods roll, and a timer ends a sleep."""
        return HEARTBEAT_TIMEOUT_BUSY if self.is_busy else HEARTBEAT_TIMEOUT


class BaseDecision(Stored):
    step: BaseStep
    ledger: BaseLedger
    progress: Progress
    # The planner's `now`, which the workflow replaces with its own.
    now: datetime
    # False when the cluster could not be read, so that the counts in `progress` mean nothing.
    cluster_was_read: bool = Field(True, alias="seen")
    # The step is the Sleep whose timer runs already. Said here, so that no command depends on comparing two times.
    keeps_timer: bool = False


class ReleaseLeaseInput(Stored):
    namespace: str
    change: WriteLease
