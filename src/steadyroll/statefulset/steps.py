"""What the planner can decide. Steps name pods and revisions, never templates: they enter the history."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from steadyroll.core.lease import Drain, Removal
from steadyroll.core.steps import BaseStep, Done, Hold, Pause, Sleep, WriteLease
from steadyroll.core.stored import Stored
from steadyroll.statefulset.calls import Call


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
    # It rests on answers of the pods, which are too old from then on.
    expires_at: datetime | None = None
    # The leader took too long to answer for it to be asked once more.
    slow_leader: bool = False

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


class Run(BaseStep):
    """Starts calls, and does not wait for them."""

    kind: Literal["run"] = "run"
    calls: tuple[Call, ...]
    # No call starts later than this.
    expires_at: datetime
    # For `before`: what it makes the rollout owe, and the Lease on which that must stand first.
    drains: tuple[Drain, ...] = ()
    lease: WriteLease | None = None

    @property
    def begun_drains(self) -> list[Drain]:
        """Each with what tells another run whether its `before` has ended."""
        pairs = zip(self.drains, self.calls, strict=False)
        return [drain.but(busy_until=self.expires_at + call.timeout, child=call.child) for drain, call in pairs]

    @property
    def subject(self) -> str:
        return f"write Lease {self.lease.name}" if self.lease else f"run {self.calls[0].hook} on {self.calls[0].pod}"


class Patch(BaseStep):
    kind: Literal["patch"] = "patch"
    change: Change

    @property
    def subject(self) -> str:
        return f"write {'Lease' if isinstance(self.change, WriteLease) else 'StatefulSet'} {self.change.name}"


Step = Annotated[Remove | Create | Run | Patch | Sleep | Hold | Pause | Done, Field(discriminator="kind")]
