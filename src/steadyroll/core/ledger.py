"""What every kind of rollout records about its writes: those that were refused, and those that may still land."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal, Self, TypeVar

from pydantic import Field

from steadyroll.core.stored import Stored
from steadyroll.model.base import Frozen

# An attempt sends no request later than this after the workflow entered it.
ATTEMPT_DEADLINE = timedelta(seconds=10)
# A request lands within 30 s of its last check, or never. The rest covers a worker's estimate of Temporal's clock.
LANDING = timedelta(seconds=35)

Cause = Literal["stale", "denied", "invalid", "refused", "unknown"]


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


class LostWrite(Stored):
    """A patch of a set or a Deployment that got no reply. It can land only on this generation."""

    uid: str
    generation: int
    lands_by: datetime


class BaseLedger(Stored):
    """What every kind of rollout remembers."""

    # `<lease>/<run>`, once this run has seen itself as the holder.
    lease_id: str | None = Field(None, alias="held")
    refusal: Refusal | None = None
    lost_writes: tuple[LostWrite, ...] = ()

    @property
    def lease_name(self) -> str | None:
        return self.lease_id.partition("/")[0] if self.lease_id else None

    def is_held_by(self, run_id: str) -> bool:
        return self.lease_id == f"{self.lease_name}/{run_id}"

    @property
    def awaits_pods(self) -> bool:
        """Whether a pod that the rollout took out of service was not back when the cluster was last read."""
        return False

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
