"""Facts that are not watched, but looked up when a plan needs them. The type parameter is the answer's."""

from collections.abc import Mapping, Sequence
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
class ClaimExists(Question[bool]):
    lasts = 60
    name: str


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    warning: bool = True


@dataclass(frozen=True)
class EventsOf(Question[tuple[Event, ...]]):
    """What others have posted about an object, the oldest first."""

    lasts = 5
    uid: str


@dataclass(frozen=True)
class PodOwner(Question[str | None]):
    """The UID of this pod's controlling owner: empty if it has none, and None if there is no such pod."""

    lasts = 5
    pod: str


@dataclass(frozen=True)
class PodsBySet(Question[Mapping[str, frozenset[str]]]):
    """The sets that the namespace's pods are named after. With each, the groups in the labels of its orphaned pods.

    An orphan without such a label gives an empty name.
    """

    lasts = 5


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
    """What the API server says against steadyroll itself creating this pod, in a dry run."""

    pod: str
    set_uid: str
    revision: str


@dataclass(frozen=True)
class Replacement:
    """The pod that Kubernetes would create in place of `pod`."""

    pod: str
    set_uid: str
    revision: str
    # For a preview: images that are not in the template yet.
    images: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Admission:
    # False without the right to create pods.
    tried: bool = True
    refusal: str | None = None
    # A quota refused it, but only because the old pod still counts.
    quota_is_full: bool = False


@dataclass(frozen=True)
class DryRun(Question[Admission]):
    lasts = 5
    replacement: Replacement


@dataclass(frozen=True)
class QuotaLimit:
    quota: str
    resource: str
    # How many pods can still grow from their present size to that of the template.
    pods: int


@dataclass(frozen=True)
class TightestQuota(Question[QuotaLimit | None]):
    """None unless the replacement needs more than its pod of something that a ResourceQuota limits."""

    lasts = 5
    replacement: Replacement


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
