"""A WorkerDeployment and its Deployments, as the planner sees them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from steadyroll.core.snapshot import BaseSnapshot, Resource, Workload
from steadyroll.model.worker_deployment_spec import Limits, RoleName

KIND = "WorkerDeployment"
FORMER_KIND = "TemporalWorkerDeployment"


@dataclass(frozen=True, slots=True)
class Listing:
    """A version in the resource's status."""

    role: RoleName
    build_id: str
    deployment: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerDeployment(Workload):
    """A WorkerDeployment of either kind."""

    kind: str = KIND
    # The current version first, then the target, then the deprecated ones.
    listings: tuple[Listing, ...] = ()
    min_ready_seconds: int = 0


def by_precedence(resources: Iterable[WorkerDeployment]) -> list[WorkerDeployment]:
    """During a migration, a resource of each kind has the same name. The newer kind leads."""
    return sorted(resources, key=lambda resource: resource.kind != KIND)


@dataclass(frozen=True, slots=True, kw_only=True)
class Deployment(Resource):
    build_id: str = ""
    replicas: int
    generation: int = 1
    # Kubernetes has seen the latest spec, so that the status is about it.
    observed: bool = True
    # Counts the changes of the template.
    revision: int = 1
    restarted_at: str | None = None
    paused: bool = False
    # Both are None under `Recreate`.
    max_unavailable: int | str | None = "25%"
    max_surge: int | str | None = "25%"
    min_ready_seconds: int = 0
    progress_deadline_seconds: int = 600
    # By each field that steadyroll writes, who wrote it last.
    managers: Mapping[str, str] = field(default_factory=dict)
    # A probe, a readiness gate or `minReadySeconds` stands between a pod's start and the next removal.
    paced: bool = True
    pods: int = 0
    updated: int = 0
    available: int = 0
    # The reason of the condition `Progressing`.
    progressing: str | None = None
    # The message of the condition `ReplicaFailure`.
    failure: str | None = None

    @property
    def recreates(self) -> bool:
        return self.max_unavailable is None

    def differs_from(self, limits: Limits, min_ready_seconds: int | None = None) -> list[str]:
        """The fields that are not as wanted. A longer `minReadySeconds` does no harm."""
        present = {"maxUnavailable": self.max_unavailable, "maxSurge": self.max_surge}
        differing = [name for name, wanted in limits.model_dump().items() if present[name] != wanted]
        return differing + ["minReadySeconds"] * (self.min_ready_seconds < (min_ready_seconds or 0))

    @property
    def restarting(self) -> bool:
        """Pods of an earlier template are being replaced. Neither scaling nor a first start is that."""
        unfinished = self.revision > 1 and self.progressing not in (None, "NewReplicaSetAvailable", "DeploymentPaused")
        return self.pods > self.updated or (unfinished and self.available < self.replicas)

    @property
    def overdue(self) -> bool:
        return self.observed and self.progressing == "ProgressDeadlineExceeded"

    @property
    def rolled_out(self) -> bool:
        """As `kubectl rollout status` judges, or as Kubernetes did before the version was scaled up."""
        complete = self.available >= self.updated >= self.replicas or self.progressing == "NewReplicaSetAvailable"
        return self.observed and self.pods <= self.updated and complete


@dataclass(frozen=True, kw_only=True)
class VersionsSnapshot(BaseSnapshot):
    # The resources of the rollout's name: at most one of each kind.
    resources: tuple[WorkerDeployment, ...]
    deployments: tuple[Deployment, ...] = ()
    # False if the cluster knows neither kind.
    installed: bool = True
