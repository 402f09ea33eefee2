"""The cluster as the planner sees it: only the fields that decisions need."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from steadyroll.core.snapshot import BaseSnapshot, Resource, Workload
from steadyroll.model import keys
from steadyroll.model.selectors import Requirements, matches


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod(Resource):
    revision: str
    created: datetime
    ready: bool
    # None until it is scheduled.
    node: str | None = None
    # Of the Ready condition: whole seconds, from the node's clock.
    transition: datetime | None = None
    never_ready: bool = False
    # Why a container is not running, such as CrashLoopBackOff.
    trouble: str | None = None
    # What its status or its finalizers give as the cause of its being down, as a clause.
    cause: str | None = None
    unready_containers: tuple[str, ...] = ()
    grace: int = 30
    # Whether any of its containers runs, and how often they have restarted.
    runs: bool = True
    restarts: int = 0

    @property
    def start(self) -> str:
        """Differs after a container has restarted, which may undo what a hook did."""
        return f"{self.uid}/{self.restarts}"


@dataclass(frozen=True, slots=True)
class Strategy:
    type: str
    partition: int = 0
    max_unavailable: int | str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class StatefulSet(Workload):
    replicas: int
    first_ordinal: int = 0
    observed_generation: int = 1
    update_revision: str
    current_revision: str = ""
    strategy: Strategy = Strategy("OnDelete")
    # From the annotation that a takeover writes. Its type is empty if that cannot be read.
    original: Strategy | None = None
    ordered: bool = False
    min_ready: timedelta = timedelta(0)
    images: Mapping[str, str] = field(default_factory=dict)
    claim_templates: tuple[str, ...] = ()
    deletes_claims_when_scaled: bool = False
    selector: str = ""
    # By top-level field of the spec, who has written to it, the latest last.
    managers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def ordinals(self) -> range:
        return range(self.first_ordinal, self.first_ordinal + self.replicas)

    @property
    def change(self) -> str | None:
        return self._fingerprint(self.update_revision) if self.auto and self.strategy.type == "OnDelete" else None

    @property
    def group(self) -> str | None:
        return (self.setting(keys.GROUP) or "").strip() or self.labels.get(keys.ROLLOUT_GROUP) or None

    @property
    def template_is_ours(self) -> bool:
        """steadyroll has written to the template, and has yet to give up those fields."""
        return keys.FIELD_MANAGER in self.managers.get("template", ())

    @property
    def taken_over(self) -> bool:
        return self.original is not None and self.strategy.type == "OnDelete"

    @property
    def own_strategy(self) -> Strategy:
        """The strategy that its owner wrote."""
        return self.original if self.original and self.taken_over else self.strategy

    def has_images(self, images: Mapping[str, str]) -> bool:
        return images.items() <= self.images.items()


@dataclass(frozen=True, slots=True, kw_only=True)
class PodDisruptionBudget(Resource):
    # None selects nothing.
    selector: Requirements | None
    allowed: int
    # How many pods it lets be down when all are up.
    width: int

    def covers(self, pod: Pod) -> bool:
        return self.selector is not None and matches(self.selector, pod.labels)


@dataclass(frozen=True, kw_only=True)
class Snapshot(BaseSnapshot):
    sets: tuple[StatefulSet, ...]
    # By the UID of the controlling owner, then by name.
    pods: Mapping[str, Mapping[str, Pod]]
    pdbs: tuple[PodDisruptionBudget, ...] = ()
    # The names of the namespace's live sets, as far as they were read: more than `sets` has.
    set_names: frozenset[str] = frozenset()
    # It confirms a removal for which the pods have just been asked. Asking all again could outlast the attempt.
    answered: bool = False
    slow_leader: bool = False
