"""Facts that are not watched, but looked up when a plan needs them. The type parameter is the answer's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from steadyroll.model.lease import Holder, Lease
from steadyroll.model.rights import Right

A_co = TypeVar("A_co", covariant=True)


@dataclass(frozen=True)
class Question(Generic[A_co]):
    # How many seconds a wait may go on using the answer. A removal asks again.
    lasts: ClassVar[float] = 10


class Unanswered(Exception):
    def __init__(self, questions: Sequence[Question[object]]) -> None:
        super().__init__(questions)
        self.questions = questions


@dataclass(frozen=True)
class LeaseNamed(Question[Lease]):
    name: str


@dataclass(frozen=True)
class HolderStatus(Question[Literal["open", "closed", "unknown"]]):
    holder: Holder


@dataclass(frozen=True)
class May(Question[bool]):
    lasts = 5
    right: Right


@dataclass(frozen=True)
class ClaimRisk(Question[str | None]):
    """Why this claim would vanish with its pod."""

    lasts = 5
    name: str


@dataclass(frozen=True)
class ControllerComplaint(Question[str | None]):
    """The latest warning of the StatefulSet controller about a set."""

    set_uid: str


@dataclass(frozen=True)
class RolloutOperator(Question[str | None]):
    """The name of a running Deployment of Grafana's rollout-operator."""


@dataclass(frozen=True)
class ClusterResource:
    """A `VMCluster`, `VLCluster` or `VTCluster`."""

    uid: str
    paused: bool
    acknowledged: bool
    maintenance: tuple[int, ...]


@dataclass(frozen=True)
class OwningCluster(Question[ClusterResource | None]):
    lasts = 2
    api_version: str
    kind: str
    name: str


@dataclass(frozen=True)
class CreationRefusal(Question[str | None]):
    """What the API server says against a dry run of creating this pod."""

    pod: str
    set_uid: str
    revision: str


@dataclass(frozen=True)
class Revisions(Question[tuple[str, ...]]):
    """The ControllerRevisions of a set, the oldest first."""

    set_uid: str
    selector: str


@dataclass(frozen=True)
class Reading:
    outcome: Literal["ok", "error", "rejected", "no address"]
    # Each series' labels, as text, and its value.
    series: tuple[tuple[str, float], ...] = ()
    error: str = ""


@dataclass(frozen=True)
class Query(Question[Reading]):
    lasts = 1
    prometheus: str
