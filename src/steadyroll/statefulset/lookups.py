"""Facts that are not watched, but looked up when a plan needs them. The type parameter is the result's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from steadyroll.core.lookups import Lookup
from steadyroll.model.actions import Exec, Http
from steadyroll.statefulset.calls import Answer


@dataclass(frozen=True)
class ClaimRisk(Lookup[str | None]):
    """Why this claim would vanish with its pod."""

    ttl = 5
    name: str


@dataclass(frozen=True)
class ClaimExists(Lookup[bool]):
    ttl = 60
    name: str


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    warning: bool = True


@dataclass(frozen=True)
class EventsOf(Lookup[tuple[Event, ...]]):
    """What others have posted about an object, the oldest first."""

    ttl = 5
    uid: str


@dataclass(frozen=True)
class PodOwner(Lookup[str | None]):
    """The UID of this pod's controlling owner: empty if it has none, and None if there is no such pod."""

    ttl = 5
    pod: str


@dataclass(frozen=True)
class PodsBySet(Lookup[Mapping[str, frozenset[str]]]):
    """The sets that the namespace's pods are named after. With each, the groups in the labels of its orphaned pods.

    An orphan without such a label gives an empty name. With `group`, only the pods that have it as a label are read.
    """

    ttl = 5
    group: str = ""


@dataclass(frozen=True)
class NodeLabel:
    # Empty if the node lacks the label, or may not be read. None if the node is gone.
    value: str | None
    denied: bool = False


@dataclass(frozen=True)
class ZoneOfNode(Lookup[NodeLabel]):
    """A node does not move, and a set may have a thousand, so a zone is kept for long. A missing one may be mended."""

    ttl = 5
    reads_cluster = False
    shared = True
    node: str
    label: str

    def expiry(self, result: object, asked: float, answered: float) -> float:
        return asked + (300 if isinstance(result, NodeLabel) and result.value else self.ttl)


@dataclass(frozen=True)
class RolloutOperator(Lookup[str | None]):
    """The name of a running Deployment of Grafana's rollout-operator."""


@dataclass(frozen=True)
class ClusterResource:
    """A `VMCluster`, `VLCluster` or `VTCluster`."""

    uid: str
    paused: bool
    acknowledged: bool
    maintenance: tuple[int, ...]


@dataclass(frozen=True)
class OwningCluster(Lookup[ClusterResource | None]):
    ttl = 2
    api_version: str
    kind: str
    name: str


@dataclass(frozen=True)
class CreationRefusal(Lookup[str | None]):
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
    # False without permission to create pods.
    tried: bool = True
    refusal: str | None = None
    # A quota refused it, but only because the old pod still counts.
    quota_is_full: bool = False


@dataclass(frozen=True)
class DryRun(Lookup[Admission]):
    ttl = 5
    replacement: Replacement


@dataclass(frozen=True)
class QuotaLimit:
    quota: str
    resource: str
    # How many pods can still grow from their present size to that of the template.
    pods: int


@dataclass(frozen=True)
class TightestQuota(Lookup[QuotaLimit | None]):
    """None unless a ResourceQuota limits how many pods can be replaced."""

    ttl = 5
    replacement: Replacement


@dataclass(frozen=True)
class Revisions(Lookup[tuple[str, ...]]):
    """The ControllerRevisions of a set, the oldest first."""

    set_uid: str
    selector: str


@dataclass(frozen=True)
class TemplateChange(Lookup[tuple[str, ...]]):
    """What differs between two revisions of a set. `pod` runs the earlier one, and `images` are the later one's."""

    ttl = 60
    reads_cluster = False
    before: str
    after: str
    pod: str | None
    images: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Reading:
    outcome: Literal["ok", "error", "rejected", "no address"]
    # Each series' labels, as text, and its value.
    series: tuple[tuple[str, float], ...] = ()
    error: str = ""


@dataclass(frozen=True)
class Query(Lookup[Reading]):
    ttl = 1
    prometheus: str


@dataclass(frozen=True)
class Ask(Lookup[Answer]):
    """Runs a check, or the action that finds the leader, in one pod."""

    # Just long enough for the consistent read that confirms a plan.
    ttl = 0.25
    reads_cluster = False
    pod: str
    uid: str
    action: Http | Exec
    # An answer is used only for the purpose for which it was asked, so that a turn never begins on an earlier one.
    purpose: Literal["leader", "turn", "replacement"]
    # For a check: a no holds for this many seconds.
    interval: float = 0

    def expiry(self, result: object, asked: float, answered: float) -> float:
        failed = self.interval and isinstance(result, Answer) and not result.passed
        return answered + (self.interval if failed else self.ttl)

    def ages(self, result: object) -> bool:
        return isinstance(result, Answer) and not result.slow


@dataclass(frozen=True)
class EvictionRefusal(Lookup[str | None]):
    """What the API server says against removing this pod, in a dry run."""

    ttl = 0
    pod: str
    uid: str
    removal: Literal["evict", "delete"]


@dataclass(frozen=True)
class MayStartOn(Lookup[bool]):
    """Whether the worker's `--hook-task-queues` lists this task queue."""

    task_queue: str


@dataclass(frozen=True)
class IsOpen(Lookup[bool]):
    """Whether a workflow with this ID runs, or Temporal cannot say."""

    ttl = 1
    workflow_id: str
