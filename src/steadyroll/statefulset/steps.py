"""What the planner can decide. Steps name pods and revisions, never templates: they enter the history."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from steadyroll.core.lease import Removal
from steadyroll.core.steps import BaseStep, Done, Hold, Pause, Sleep, WriteLease
from steadyroll.core.stored import Stored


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


class Remove(BaseStep):
    kind: Literal["remove"] = "remove"
    pods: tuple[Removal, ...]
    removal: Literal["evict", "delete"]
    context: str = ""

    @property
    def subject(self) -> str:
        return f"{self.removal} a pod of {self.pods[0].set_name}"


class Create(BaseStep):
    kind: Literal["create"] = "create"
    pod: str
    set_uid: str
    revision: str

    @property
    def subject(self) -> str:
        return f"create pod {self.pod}"


class Patch(BaseStep):
    kind: Literal["patch"] = "patch"
    change: Change

    @property
    def subject(self) -> str:
        return f"write {'Lease' if isinstance(self.change, WriteLease) else 'StatefulSet'} {self.change.name}"


Step = Annotated[Remove | Create | Patch | Sleep | Hold | Pause | Done, Field(discriminator="kind")]
