"""The Lease of a target: which run holds it, and what the next holder must know."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from steadyroll.core.stored import Stored
from steadyroll.model.actions import Workflow
from steadyroll.model.names import split_pod_name


class Holder(Stored):
    temporal_namespace: str
    workflow_id: str
    run_id: str


class Removal(Stored):
    pod: str
    uid: str
    version: int
    # False for a repair.
    serving: bool = True
    # Kubernetes will not recreate this pod, so steadyroll must.
    owed: bool = False
    # Removed to finish a scale-down, so it has no replacement.
    surplus: bool = False
    grace: int = 0
    # The hook `after` is owed: the annotation's if True. One from input is kept whole, since the next run may lack it.
    after: Workflow | bool = False

    @property
    def set_name(self) -> str:
        return split_pod_name(self.pod)[0]


class Attempt(Removal):
    lands_by: datetime
    # Another run removed the pod, so it does not count towards this rollout's checkpoints.
    adopted: bool = False


class Drain(Removal):
    """A pod on which `before` may have run. It ends with the pod's removal, or once `after` has passed on it."""

    # The pod is to be removed once `before` has passed, unless it `stays`.
    passed: bool = False
    stays: bool = False
    # Of the latest of those three changes: `before` began, it passed, or the pod was found to stay.
    since: datetime
    # A run that takes over must assume that `before` runs until then, and for as long as this workflow is open.
    busy_until: datetime | None = None
    child: str | None = None
    # It was the leader when its turn began, and had no `stepDown` or nobody to hand over to.
    led: bool = False


class Entry(Removal):
    removed_at: datetime
    # The start of `readyTimeout`. None while the pod is in maintenance, where no clock runs.
    waiting_since: datetime | None
    successor: str | None = None
    # The successor's `lastTransitionTime`, and when that was first seen. Another one means that it was unready between.
    transition: datetime | None = None
    ready_at: datetime | None = None
    flapped: bool = False
    # Since when the ordinal has had no pod, and since when the set has been scaled to leave it out.
    missing_since: datetime | None = None
    scaled_away_at: datetime | None = None
    # A drain or a scale-up brought this pod, not the rollout. It gets the same delay and the same timeout.
    external: bool = False
    # An earlier rollout removed the pod, so replacing it again is one more pod to this one.
    adopted: bool = False
    # Its pod could not be seen when the attempt expired, and is only taken to have gone.
    presumed: bool = False
    # The `Pod.start` on which `after` has passed.
    after_passed: str | None = None
    # Why a successor that is Ready does not count as Ready: `after` has yet to pass, or this check fails.
    held_back: bool = False
    failing_check: str | None = None

    @property
    def follows_a_removal(self) -> bool:
        return bool(self.uid)

    @classmethod
    def for_new_pod(cls, pod: str, now: datetime, *, external: bool = False) -> Self:
        """For a pod that follows no removal of the rollout's."""
        return cls(pod=pod, uid="", version=0, serving=False, removed_at=now, waiting_since=now, external=external)


class ZoneRecord(Stored):
    """Where a set's pods were last seen."""

    label: str
    # By zone, as in "0,3,6". A text is cheaper for the workflow to pass on than a list.
    ordinals: Mapping[str, str] = Field(default_factory=dict)
    # The zone that was rolled last.
    last: str | None = None


class SetRecord(Stored):
    """The part of a set's ledger that outlives a run."""

    uid: str
    # The pods went from `former` towards `target`.
    target: str | None = None
    former: str | None = None
    # The last target that every pod reached, but for those that were skipped.
    proven: str | None = None
    # What the watcher would start a rollout for, as last followed.
    change: str | None = None
    removed_at: datetime | None = None
    ready_at: datetime | None = None
    zones: ZoneRecord | None = Field(default=None, exclude_if=lambda value: value is None)


class LeaseRecord(Stored):
    """Stored as JSON in the Lease's annotation `steadyroll/record`."""

    format: Literal[1] = 1
    holder: Holder
    attempts: tuple[Attempt, ...] = ()
    entries: tuple[Entry, ...] = ()
    drains: tuple[Drain, ...] = ()
    sets: Mapping[str, SetRecord] = Field(default_factory=dict)


@dataclass(frozen=True)
class Lease:
    name: str
    # None where there is no Lease yet.
    version: str | None = None
    held: bool = False
    # A released Lease keeps its record.
    record: LeaseRecord | None = None
    annotations: Mapping[str, str] = field(default_factory=dict)
    # Why it has a record that cannot be read.
    unreadable: Literal["later release", "damaged"] | None = None
