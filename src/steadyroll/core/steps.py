"""The steps that every planner can choose: wait, sleep, pause, write the Lease, or end."""

from datetime import datetime
from typing import Literal

from steadyroll.core.lease import LeaseRecord
from steadyroll.core.stored import Stored


class WriteLease(Stored):
    kind: Literal["lease"] = "lease"
    name: str
    # The version that the plan saw. None creates the Lease.
    version: str | None
    record: LeaseRecord


class BaseStep(Stored):
    """Every step says why."""

    reason: str
    message: str

    @property
    def writes_lease(self) -> bool:
        return isinstance(getattr(self, "change", None), WriteLease)


class PatchLease(BaseStep):
    kind: Literal["patch"] = "patch"
    change: WriteLease

    @property
    def subject(self) -> str:
        return f"write Lease {self.change.name}"


class Sleep(BaseStep):
    kind: Literal["sleep"] = "sleep"
    until: datetime


class Hold(BaseStep):
    kind: Literal["hold"] = "hold"
    retry_at: datetime | None = None


class Pause(BaseStep):
    kind: Literal["pause"] = "pause"
    checkpoints: tuple[str, ...] = ()
    unknown_pods: tuple[str, ...] = ()


class Done(BaseStep):
    kind: Literal["done"] = "done"
    release: WriteLease | None = None
