"""What a rollout remembers, because the cluster cannot say it.

A removal is an `Attempt` from before its request until its outcome is known, and then an `Entry` until its replacement
has served the delay. Both hold a slot. Every time in here is from Temporal's clock.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Self

from pydantic import Field

from steadyroll.core.lease import Attempt, Drain, Entry, Removal, SetRecord
from steadyroll.core.ledger import ATTEMPT_DEADLINE, LANDING, BaseLedger
from steadyroll.core.stored import Stored
from steadyroll.model.actions import Hook
from steadyroll.statefulset.calls import Answer


class ChangeNote(Stored):
    """What differs between two revisions, for people."""

    before: str
    after: str
    text: str


class SetLedger(SetRecord):
    # The generation of steadyroll's last write: an older view of the set is stale.
    generation: int = 0
    # The revision that the pods are being rolled to, and whether someone changed it midway.
    following: str | None = None
    target_moved: bool = False
    # This rollout has chosen `former`. Until then that is from the Lease, and belongs to an earlier release.
    former_is_fixed: bool = False
    images_written: bool = False
    # The last revision that was seen without the images.
    revision_before: str | None = None
    taken_over: bool = False
    handed_back: bool = False
    # The revision at which the set had to be taken over a second time. A third would be a fight with GitOps.
    retaken_at: str | None = None
    # The revision that a rollback takes back, and whether the template has left it.
    restore_from: str | None = None
    restored: bool = False
    # How often `currentRevision` has been written.
    advances: int = 0
    replaced: int = 0
    # The target before someone changed the template in the middle of a release.
    abandoned: str | None = None
    # The last dry run of a replacement was refused.
    dry_run_refused: bool = False
    # The lowest ordinal that this rollout has seen, and one past the highest.
    ordinals_seen: tuple[int, int] | None = None
    # It has left the group, or was deleted long enough ago, so it holds no other set back.
    left: bool = False
    # Since when neither the set nor any of its pods has existed.
    gone_since: datetime | None = None
    # The ordinals whose pod has come back in another zone, and has yet to settle there.
    moved: tuple[int, ...] = ()
    # The zones in which this rollout has replaced a pod.
    zones_begun: tuple[str, ...] = ()
    too_many_zones: bool = False
    change_note: ChangeNote | None = None


class RestartCutoff(Stored):
    """The pods that a restart replaces. Creation times have whole seconds, so the last second is listed by UID."""

    newest: datetime
    uid_prefixes: tuple[str, ...]
    # How many `restart` signals it covers.
    signals: int = 0
    # A rollback ends a restart that was asked for before it, but not one that was asked for since.
    during_rollback: bool = False


class GateFailure(Stored):
    query: str
    message: str
    since: datetime
    checked_at: datetime


class CheckFailure(Stored):
    """The check that holds the rollout up. It is asked first, and the others only once it passes."""

    pod: str
    # Its place in the set's `checks`.
    place: int
    since: datetime


class Tries(Stored):
    """The tries of a hook on one pod that have not had their effect."""

    hook: Hook
    pod: str
    count: int
    since: datetime
    last_at: datetime
    last: Answer
    # For `stepDown`: another pod has been seen to lead since the last try.
    handed_over: bool = False


class WithoutLease(Stored):
    """Since when a run has been without the Lease, and so could not rule out a former run's last attempt."""

    run_id: str
    since: datetime


class Ledger(BaseLedger):
    attempts: tuple[Attempt, ...] = ()
    entries: tuple[Entry, ...] = ()
    sets: Mapping[str, SetLedger] = Field(default_factory=dict)
    # By UID, since when an outdated pod has been unready.
    unready: Mapping[str, datetime] = Field(default_factory=dict)
    restart: RestartCutoff | None = None
    checkpoints: tuple[str, ...] = ()
    gate: GateFailure | None = None
    # Why the former revision is being restored.
    rollback: str | None = None
    # For the ETA: the latest seconds from a removal to Ready.
    cycle: float | None = None
    without_lease: WithoutLease | None = Field(None, alias="doubt")
    # As last read. It decides the order, and is read again before each removal.
    leader: str | None = None
    check: CheckFailure | None = None
    drains: tuple[Drain, ...] = ()
    tries: tuple[Tries, ...] = ()
    # The pods whose child workflow is to be cancelled.
    unwanted: tuple[str, ...] = ()

    @property
    def awaits_pods(self) -> bool:
        return bool(self.attempts or self.drains) or not all(each.ready_at for each in self.entries)

    @property
    def releases_a_template(self) -> bool:
        """False for a mere restart, against which a pod that `only` leaves out says nothing."""
        return any(each.former_is_fixed for each in self.sets.values())

    def tries_of(self, hook: Hook, pod: str | None = None) -> Tries | None:
        return next((each for each in self.tries if each.hook == hook and pod in (None, each.pod)), None)

    def attempt_may_land(self, now: datetime) -> bool:
        return super().attempt_may_land(now) or any(now < attempt.lands_by for attempt in self.attempts)

    def lacking_lease(self, run_id: str, now: datetime) -> Self:
        """A reset run has the ledger of an earlier time, so `without_lease` in it is another run's."""
        return (
            self
            if self.without_lease and self.without_lease.run_id == run_id
            else self.but(without_lease=WithoutLease(run_id=run_id, since=now))
        )

    def former_holder_may_remove(self, now: datetime) -> bool:
        return self.without_lease is not None and now < self.without_lease.since + ATTEMPT_DEADLINE + LANDING

    def with_set(self, name: str, **changes: object) -> Self:
        return self.but(sets={**self.sets, name: self.sets[name].but(**changes)})

    def attempted(self, pods: Sequence[Removal], lands_by: datetime) -> Self:
        """Enter removals before their requests. An earlier attempt on the same pod keeps its later landing."""
        attempts = {attempt.pod: attempt for attempt in self.attempts}
        for pod in pods:
            earlier = attempts.get(pod.pod)
            attempts[pod.pod] = Attempt(**vars(pod), lands_by=max(lands_by, earlier.lands_by) if earlier else lands_by)
        return self.but(attempts=tuple(attempts.values()))
