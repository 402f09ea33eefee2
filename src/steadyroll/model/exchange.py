"""What workflows and activities say to each other. All of it enters the history."""

import hashlib
from datetime import datetime, timedelta
from typing import Self

from steadyroll.model.ledger import Ledger, Memory
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.state import State
from steadyroll.model.steps import Create, Patch, Remove, Said, Step, WriteLease
from steadyroll.model.stored import Stored

WAIT_UNTIL_READY = "wait_until_ready"
DELETE_PODS = "delete_pods"
WRITE = "write"
RELEASE_LEASE = "release_lease"


class Shown(Stored):
    """What the workflow has published. A wait returns when it has something else to say."""

    phase: Phase
    reason: str
    digest: str
    # When the workflow's timer fires.
    alarm: datetime | None = None

    @classmethod
    def of(cls, progress: Progress, alarm: datetime | None = None) -> Self:
        steady = progress.model_dump_json(exclude={"since", "eta", "next_at"})
        digest = hashlib.sha256(steady.encode()).hexdigest()[:16]
        return cls(phase=progress.phase, reason=progress.reason, digest=digest, alarm=alarm)

    @property
    def is_busy(self) -> bool:
        return self.phase is Phase.ROLLING and self.alarm is None

    @property
    def heartbeat_timeout(self) -> timedelta:
        """A dead worker must be noticed soon while pods roll. A long wait must be cheap, and a timer ends a sleep."""
        return timedelta(seconds=3 if self.is_busy else 10)


class BaseDecision(Stored):
    step: Said
    ledger: Memory
    progress: Progress
    # The planner's `now`, which the workflow replaces with its own.
    now: datetime
    # False when the cluster could not be read, so that the counts in `progress` mean nothing.
    seen: bool = True
    # The step is the Sleep whose timer runs already. Said here, so that no command hangs on comparing two times.
    keeps_timer: bool = False


class Decision(BaseDecision):
    step: Step
    ledger: Ledger
    # Every pod that a signal named exists.
    checked: bool = False


class Wait(Stored):
    state: State
    shown: Shown


class DeletePods(Stored):
    # From before these pods were entered, so that the plan can be made again.
    state: State
    step: Remove
    deadline: datetime


class Write(Stored):
    namespace: str
    ledger: Ledger
    step: Create | Patch
    # For a patch of a set. A pod that is missing is created however late.
    deadline: datetime


class Outcome(Stored):
    """The ledger after a write. `now` is the activity's, which the workflow replaces with its own."""

    ledger: Ledger
    now: datetime


class Release(Stored):
    namespace: str
    change: WriteLease
