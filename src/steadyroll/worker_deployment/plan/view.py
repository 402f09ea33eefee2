"""What the stages decide from: the resource, its versions with the limits that each should have, and the ledger."""

from dataclasses import dataclass
from datetime import datetime

from steadyroll.core.lease import Holder, Lease
from steadyroll.core.lookups import LeaseNamed
from steadyroll.core.windows import unknown_zone
from steadyroll.model import keys
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.worker_deployment_spec import (
    ROLES,
    Limits,
    RoleName,
    WorkerDeploymentPolicy,
    WorkerDeploymentSpec,
)
from steadyroll.worker_deployment.snapshot import Deployment, VersionsSnapshot, WorkerDeployment, by_precedence
from steadyroll.worker_deployment.state import VersionsLedger, VersionsState
from steadyroll.worker_deployment.steps import VersionLimits


@dataclass(frozen=True)
class Version:
    deployment: Deployment
    owner: WorkerDeployment
    build_id: str
    role: RoleName | None
    limits: Limits

    @property
    def name(self) -> str:
        return self.deployment.name

    @property
    def uid(self) -> str:
        return self.deployment.uid

    @property
    def missing_min_ready(self) -> int | None:
        """The resource's `minReadySeconds`, if this version's is shorter: the controller gives it only to new ones.

        Kubernetes refuses a value that reaches the progress deadline, and would refuse the limits with it.
        """
        deployment, wanted = self.deployment, self.owner.min_ready_seconds
        return wanted if deployment.min_ready_seconds < wanted < deployment.progress_deadline_seconds else None

    @property
    def differing(self) -> list[str]:
        return self.deployment.differs_from(self.limits, self.missing_min_ready)

    @property
    def unusable(self) -> bool:
        """Its own `maxSurge` counts, where that is left as it is."""
        own = Limits().but(max_surge=self.deployment.max_surge)
        return not self.deployment.recreates and self.limits.over(own).leaves_no_room

    @property
    def wanted(self) -> VersionLimits:
        return VersionLimits(
            name=self.name,
            uid=self.uid,
            owner_uid=self.owner.uid,
            generation=self.deployment.generation,
            limits=self.limits,
            min_ready_seconds=self.missing_min_ready,
        )


@dataclass(frozen=True)
class VersionsView:
    state: VersionsState
    snapshot: VersionsSnapshot
    now: datetime
    me: Holder
    ledger: VersionsLedger
    # The leading one first.
    resources: tuple[WorkerDeployment, ...]
    # The input over `steadyroll/spec`.
    spec: WorkerDeploymentSpec
    # Why the resource's own settings cannot be used.
    unreadable: str | None
    versions: tuple[Version, ...]

    @property
    def title(self) -> str:
        return f"{self.resources[0].kind} {self.spec.name}"

    @property
    def lease(self) -> Lease:
        return self.snapshot.lookup(LeaseNamed(self.spec.target.lease_name))

    def version(self, uid: str) -> Version | None:
        return next((each for each in self.versions if each.uid == uid), None)


def view_of(state: VersionsState, snapshot: VersionsSnapshot, now: datetime, me: Holder) -> VersionsView:
    resources = tuple(by_precedence(snapshot.resources))
    spec, unreadable = _settings(state.spec, resources)
    owners = {resource.uid: resource for resource in resources}
    versions = [
        _version(each, owners[each.owner.uid], spec)
        for each in snapshot.deployments
        if each.owner and each.owner.uid in owners and not each.terminating
    ]
    versions.sort(key=lambda each: ((*ROLES, None).index(each.role), each.name))
    return VersionsView(state, snapshot, now, me, state.ledger, resources, spec, unreadable, tuple(versions))


def _settings(
    given: WorkerDeploymentSpec, resources: tuple[WorkerDeployment, ...]
) -> tuple[WorkerDeploymentSpec, str | None]:
    if misspelt := [problem for each in resources for problem in each.misspelt_keys(each.kind)]:
        return given, misspelt[0]
    if (resource := next((each for each in resources if keys.SPEC in each.annotations), None)) is None:
        return given, None
    try:
        policy = parse_annotation(WorkerDeploymentPolicy, resource.annotations[keys.SPEC])
        if problem := unknown_zone(policy.windows):
            raise ValueError(f"windows: {problem}")
    except ValueError as error:
        where = f"The annotation {keys.SPEC} of {resource.kind} {resource.name}"
        return given, f"{where} cannot be used ({error}). Correct or remove it."
    return given.but(**policy.given() | given.given()), None


def _version(deployment: Deployment, owner: WorkerDeployment, spec: WorkerDeploymentSpec) -> Version:
    """One role each. Between releases the current version is the target too, and must not get a canary's limits."""
    # The label may hold a shortened build ID, so the status is asked by name first.
    listings = [each for each in owner.listings if each.deployment == deployment.name]
    listings += [each for each in owner.listings if not each.deployment and each.build_id == deployment.build_id]
    listing = min(listings, key=lambda each: ROLES.index(each.role), default=None)
    role, build_id = (listing.role, listing.build_id) if listing else (None, deployment.build_id)
    return Version(deployment, owner, build_id, role, spec.limits_for(role, build_id))
