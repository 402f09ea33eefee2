"""What the planner can decide. Steps name pods and revisions, never templates: they enter the history."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from steadyroll.model.lease import Record
from steadyroll.model.ledger import Removal
from steadyroll.model.stored import Stored


class WriteLease(Stored):
    kind: Literal["lease"] = "lease"
    name: str
    # The version that the plan saw. None creates the Lease.
    version: str | None
    record: Record


class SetChange(Stored):
    """A write to a set, made only if its UID and generation are still these."""

    name: str
    uid: str
    generation: int


class EditSet(SetChange):
    """One patch, so that Kubernetes never sees a new template under `RollingUpdate`."""

    kind: Literal["edit"] = "edit"
    # The target revision before this write.
    revision: str
    take_over: bool = False
    images: Mapping[str, str] = Field(default_factory=dict)
    restore: str | None = None


class AdvanceRevision(SetChange):
    kind: Literal["advance"] = "advance"
    revision: str


class HandBack(SetChange):
    kind: Literal["handBack"] = "handBack"


class Disown(SetChange):
    """Drop steadyroll's entry in `managedFields`, which would make a server-side apply conflict."""

    kind: Literal["disown"] = "disown"


Change = Annotated[WriteLease | EditSet | AdvanceRevision | HandBack | Disown, Field(discriminator="kind")]


class Said(Stored):
    """Every step says why."""

    reason: str
    message: str


class Remove(Said):
    kind: Literal["remove"] = "remove"
    pods: tuple[Removal, ...]
    removal: Literal["evict", "delete"]
    context: str = ""

    @property
    def subject(self) -> str:
        return f"{self.removal} a pod of {self.pods[0].set_name}"


class Create(Said):
    kind: Literal["create"] = "create"
    pod: str
    set_uid: str
    revision: str

    @property
    def subject(self) -> str:
        return f"create pod {self.pod}"


class Patch(Said):
    kind: Literal["patch"] = "patch"
    change: Change

    @property
    def subject(self) -> str:
        return f"write {'Lease' if isinstance(self.change, WriteLease) else 'StatefulSet'} {self.change.name}"


class Sleep(Said):
    kind: Literal["sleep"] = "sleep"
    until: datetime


class Hold(Said):
    kind: Literal["hold"] = "hold"
    retry_at: datetime | None = None


class Pause(Said):
    kind: Literal["pause"] = "pause"
    checkpoints: tuple[str, ...] = ()
    unknown_pods: tuple[str, ...] = ()


class Done(Said):
    kind: Literal["done"] = "done"
    release: WriteLease | None = None


Step = Annotated[Remove | Create | Patch | Sleep | Hold | Pause | Done, Field(discriminator="kind")]
