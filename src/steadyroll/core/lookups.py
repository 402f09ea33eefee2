"""A lookup is a fact that is not watched. A plan that needs one raises `LookupNeeded`, and is made again with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from steadyroll.core.lease import Holder, Lease
from steadyroll.core.permissions import Permission

A_co = TypeVar("A_co", covariant=True)


@dataclass(frozen=True)
class Lookup(Generic[A_co]):
    # How many seconds a wait may go on using the result. A removal looks it up again.
    ttl: ClassVar[float] = 10
    # Whether a consistent read of the cluster makes the result void too.
    reads_cluster: ClassVar[bool] = True
    # Whether the worker's other activities may use the result too, a removal among them.
    shared: ClassVar[bool] = False

    def expiry(self, result: object, asked: float, answered: float) -> float:
        return asked + self.ttl

    def ages(self, result: object) -> bool:
        """Whether to ask again if the plan has meanwhile waited long for another lookup."""
        return False


class LookupNeeded(Exception):
    def __init__(self, lookups: Sequence[Lookup[object]]) -> None:
        super().__init__(lookups)
        self.lookups = lookups


@dataclass(frozen=True)
class LeaseNamed(Lookup[Lease]):
    name: str


@dataclass(frozen=True)
class HolderStatus(Lookup[Literal["open", "closed", "unknown"]]):
    holder: Holder


@dataclass(frozen=True)
class CanI(Lookup[bool]):
    ttl = 5
    permission: Permission
