"""What a rollout remembers, because the cluster cannot say it.

A removal is an `Attempt` from before its request until its outcome is known, and then an `Entry` until its replacement
has served the delay. Both spend budget. Every time in here is from Temporal's clock.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, Self, TypeVar

from pydantic import Field

from steadyroll.model.base import Frozen
from steadyroll.model.names import split_pod_name
from steadyroll.model.stored import Stored

# An attempt sends no request later than this after the workflow entered it.
ATTEMPT_DEADLINE = timedelta(seconds=10)
# A request lands within 30 s of its last check, or never. The rest covers a worker's estimate of Temporal's clock.
LANDING = timedelta(seconds=35)

Cause = Literal["stale", "denied", "invalid", "refused", "unknown"]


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

    @property
    def set_name(self) -> str:
        return split_pod_name(self.pod)[0]


class Attempt(Removal):
    lands_by: datetime
    # Another run made it, so it is none of this rollout's pods to a checkpoint.
    adopted: bool = False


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

    @classmethod
    def for_new_pod(cls, pod: str, now: datetime, *, external: bool = False) -> Self:
        """For a pod that follows no removal of the rollout's."""
        return cls(pod=pod, uid="", version=0, serving=False, removed_at=now, waiting_since=now, external=external)


class SetRecord(Stored):
    """The part of a set's memory that outlives a run."""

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


class SetLedger(SetRecord):
    # The generation of steadyroll's last write: an older view of the set is stale.
    generation: int = 0
    following: str | None = None
    target_moved: bool = False
    former_is_fixed: bool = False
    images_written: bool = False
    taken_over: bool = False
    handed_back: bool = False
    retaken_at: str | None = None
    restore_from: str | None = None
    restored: bool = False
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


class RestartMark(Stored):
    """The pods that a restart replaces. Creation times have whole seconds, so the last second is listed by UID."""

    newest: datetime
    uid_prefixes: tuple[str, ...]
    # How many `restart` signals it covers.
    signals: int = 0
    # A rollback ends a restart that was asked for before it, but not one that was asked for since.
    during_rollback: bool = False


class Refusal(Stored):
    """Why the last write did not happen."""

    cause: Cause
    subject: str
    message: str
    at: datetime
    tries: int = 1
    # What the cluster looked like then. Once that changes, the backoff is void.
    context: str = ""
    # The API server was busy or away, and did not judge the request. With its `Retry-After`, in seconds.
    transient: bool = False
    retry_after: float = 0


class GateFailure(Stored):
    query: str
    message: str
    since: datetime
    checked_at: datetime


class Doubt(Stored):
    """Since when a run has been without the Lease, and so could not rule out a former run's last attempt."""

    run_id: str
    since: datetime


class LostWrite(Stored):
    """A patch of a set or a Deployment that got no reply. It can land only on this generation."""

    uid: str
    generation: int
    lands_by: datetime


class Memory(Stored):
    """What every kind of rollout remembers."""

    # `<lease>/<run>`, once this run has seen itself as the holder.
    held: str | None = None
    refusal: Refusal | None = None
    lost_writes: tuple[LostWrite, ...] = ()

    @property
    def lease_name(self) -> str | None:
        return self.held.partition("/")[0] if self.held else None

    def is_held_by(self, run_id: str) -> bool:
        return self.held == f"{self.lease_name}/{run_id}"

    def attempt_may_land(self, now: datetime) -> bool:
        return any(now < write.lands_by for write in self.lost_writes)

    @property
    def got_no_reply(self) -> bool:
        """Whether the last write's outcome is unknown."""
        return self.refusal is not None and self.refusal.cause == "unknown"

    def losing(self, generations: Mapping[str, int], deadline: datetime) -> Self:
        """Note patches that got no reply, by UID. Each stands for the earlier ones of its object too."""
        lost = (LostWrite(uid=uid, generation=at, lands_by=deadline + LANDING) for uid, at in generations.items())
        return self.but(lost_writes=(*(each for each in self.lost_writes if each.uid not in generations), *lost))

    def settled(self, generations: Mapping[str, int], now: datetime) -> Self:
        """Forget the patches that can land no more, given the generations that are seen."""
        left = tuple(
            each for each in self.lost_writes if now < each.lands_by and generations.get(each.uid, 0) <= each.generation
        )
        return self.but(lost_writes=left)

    def refused(self, refusal: Refusal | None) -> Self:
        """Note a write's outcome, counting refusals in a row."""
        last = self.refusal
        if refusal and last and (last.subject, last.context) == (refusal.subject, refusal.context):
            refusal = refusal.but(tries=last.tries + 1)
        return self.but(refusal=refusal)


class Ledger(Memory):
    attempts: tuple[Attempt, ...] = ()
    entries: tuple[Entry, ...] = ()
    sets: Mapping[str, SetLedger] = Field(default_factory=dict)
    # By UID, since when an outdated pod has been unready.
    unready: Mapping[str, datetime] = Field(default_factory=dict)
    restart: RestartMark | None = None
    checkpoints: tuple[str, ...] = ()
    gate: GateFailure | None = None
    # Why the former revision is being restored.
    rollback: str | None = None
    # For the ETA: the latest seconds from a removal to Ready.
    cycle: float | None = None
    doubt: Doubt | None = None

    def attempt_may_land(self, now: datetime) -> bool:
        return super().attempt_may_land(now) or any(now < attempt.lands_by for attempt in self.attempts)

    def doubting(self, run_id: str, now: datetime) -> Self:
        """A reset run has the ledger of an earlier time, whose doubt is not its own."""
        return self if self.doubt and self.doubt.run_id == run_id else self.but(doubt=Doubt(run_id=run_id, since=now))

    def is_in_doubt(self, now: datetime) -> bool:
        return self.doubt is not None and now < self.doubt.since + ATTEMPT_DEADLINE + LANDING

    def with_set(self, name: str, **changes: object) -> Self:
        return self.but(sets={**self.sets, name: self.sets[name].but(**changes)})

    def attempted(self, pods: Sequence[Removal], lands_by: datetime) -> Self:
        """Enter removals before their requests. An earlier attempt on the same pod keeps its later landing."""
        attempts = {attempt.pod: attempt for attempt in self.attempts}
        for pod in pods:
            earlier = attempts.get(pod.pod)
            attempts[pod.pod] = Attempt(**vars(pod), lands_by=max(lands_by, earlier.lands_by) if earlier else lands_by)
        return self.but(attempts=tuple(attempts.values()))


T = TypeVar("T")


def restamped(value: T, was: datetime, now: datetime) -> T:
    """Move every time that equals `was` to `now`.

    An activity knows only a lower bound of Temporal's clock, and stamps what it sees with that. The workflow learns of
    it later, so its own time is an upper bound: a delay that counts from there is never short.
    """
    moved: object = value
    match value:
        case datetime() if value == was:
            moved = now
        case Frozen():
            moved = value.but(**{name: restamped(field, was, now) for name, field in vars(value).items()})
        case tuple():
            moved = tuple(restamped(each, was, now) for each in value)
        case dict():
            moved = {key: restamped(each, was, now) for key, each in value.items()}
    return moved  # type: ignore[return-value]
