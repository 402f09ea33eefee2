"""The steps of a `WorkerDeploymentRollout`, and what it says to its activities. All of it enters the history."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from steadyroll.model.exchange import BaseDecision, Shown
from steadyroll.model.fleet_spec import Limits
from steadyroll.model.fleet_state import FleetLedger, FleetState
from steadyroll.model.ledger import Refusal
from steadyroll.model.steps import Done, Hold, Patch, Said
from steadyroll.model.stored import Stored

WATCH_VERSIONS = "watch_versions"
WRITE_FLEET = "write_fleet"


class VersionLimits(Stored):
    """A Deployment and its limits. It is written to only while it has this UID and this owner."""

    name: str
    uid: str
    owner_uid: str
    # The limits are written only to this one.
    generation: int
    limits: Limits


class ApplyLimits(Said):
    kind: Literal["limit"] = "limit"
    versions: tuple[VersionLimits, ...]

    @property
    def subject(self) -> str:
        more = f" and {len(self.versions) - 1} more" if len(self.versions) > 1 else ""
        return f"limit Deployment {self.versions[0].name}{more}"


class RestartVersion(Said):
    """Made only while the limits hold, and the Deployment is still at this revision."""

    kind: Literal["restart"] = "restart"
    version: VersionLimits
    revision: int
    stamp: str

    @property
    def subject(self) -> str:
        return f"restart Deployment {self.version.name}"


# A Patch takes the Lease.
FleetWriteStep = ApplyLimits | RestartVersion | Patch
FleetStep = FleetWriteStep | Hold | Done


class FleetDecision(BaseDecision):
    step: Annotated[FleetStep, Field(discriminator="kind")]
    ledger: FleetLedger


class FleetWait(Stored):
    state: FleetState
    shown: Shown


class FleetWrite(Stored):
    namespace: str
    lease: str
    step: Annotated[FleetWriteStep, Field(discriminator="kind")]
    deadline: datetime


class FleetOutcome(Stored):
    refusal: Refusal | None = None
    # The UIDs of the Deployments that now have their limits.
    limited: tuple[str, ...] = ()
    # And of those whose patch got no reply.
    lost: tuple[str, ...] = ()
