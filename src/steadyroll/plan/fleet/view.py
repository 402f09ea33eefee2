"""What the stages decide from: the resource, its versions with the limits that each should have, and the ledger."""

from dataclasses import dataclass
from datetime import datetime

from steadyroll.model import keys
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.fleet_exchange import VersionLimits
from steadyroll.model.fleet_snapshot import Deployment, Fleet, FleetSnapshot, by_precedence
from steadyroll.model.fleet_spec import ROLES, FleetPolicy, Limits, RoleName, WorkerDeploymentSpec
from steadyroll.model.fleet_state import FleetLedger, FleetState
from steadyroll.model.lease import Holder, Lease
from steadyroll.model.questions import LeaseNamed


@dataclass(frozen=True)
class Version:
    deployment: Deployment
    owner: Fleet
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
    def differing(self) -> list[str]:
        return self.deployment.differs_from(self.limits)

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
        )


@dataclass(frozen=True)
class View:
    state: FleetState
    snapshot: FleetSnapshot
    now: datetime
    me: Holder
    ledger: FleetLedger
    # The leading one first.
    fleets: tuple[Fleet, ...]
    # The input over `steadyroll/spec`.
    spec: WorkerDeploymentSpec
    # Why that annotation cannot be used.
    unreadable: str | None
    versions: tuple[Version, ...]

    @property
    def title(self) -> str:
        return f"{self.fleets[0].kind} {self.spec.name}"

    @property
    def lease(self) -> Lease:
        return self.snapshot.ask(LeaseNamed(self.spec.target.lease_name))

    def version(self, uid: str) -> Version | None:
        return next((each for each in self.versions if each.uid == uid), None)


def view_of(state: FleetState, snapshot: FleetSnapshot, now: datetime, me: Holder) -> View:
    fleets = tuple(by_precedence(snapshot.fleets))
    spec, unreadable = _settings(state.spec, fleets)
    owners = {fleet.uid: fleet for fleet in fleets}
    versions = [
        _version(each, owners[each.owner.uid], spec)
        for each in snapshot.deployments
        if each.owner and each.owner.uid in owners and not each.terminating
    ]
    versions.sort(key=lambda each: ((*ROLES, None).index(each.role), each.name))
    return View(state, snapshot, now, me, state.ledger, fleets, spec, unreadable, tuple(versions))


def _settings(given: WorkerDeploymentSpec, fleets: tuple[Fleet, ...]) -> tuple[WorkerDeploymentSpec, str | None]:
    if (fleet := next((each for each in fleets if keys.SPEC in each.annotations), None)) is None:
        return given, None
    try:
        policy = parse_annotation(FleetPolicy, fleet.annotations[keys.SPEC])
    except ValueError as error:
        where = f"The annotation {keys.SPEC} of {fleet.kind} {fleet.name}"
        return given, f"{where} cannot be used ({error}). Correct or remove it."
    return given.but(**policy.given() | given.given()), None


def _version(deployment: Deployment, owner: Fleet, spec: WorkerDeploymentSpec) -> Version:
    """One role each. Between releases the current version is the target too, and must not get a canary's limits."""
    # The label may hold a shortened build ID, so the status is asked by name first.
    listings = [each for each in owner.listings if each.deployment == deployment.name]
    listings += [each for each in owner.listings if not each.deployment and each.build_id == deployment.build_id]
    listing = min(listings, key=lambda each: ROLES.index(each.role), default=None)
    role, build_id = (listing.role, listing.build_id) if listing else (None, deployment.build_id)
    return Version(deployment, owner, build_id, role, spec.limits_for(role, build_id))
