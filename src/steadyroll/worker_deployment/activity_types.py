"""The steps of a `WorkerDeploymentRollout`, and what it says to its activities. All of it enters the history."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from steadyroll.core.activity_types import BaseDecision, PublishedStatus
from steadyroll.core.ledger import Refusal
from steadyroll.core.stored import Stored
from steadyroll.worker_deployment.state import VersionsLedger, VersionsState
from steadyroll.worker_deployment.steps import VersionsStep, VersionsWrite

WATCH_VERSIONS = "watch_versions"
WRITE_VERSIONS = "write_fleet"


class VersionsDecision(BaseDecision):
    step: Annotated[VersionsStep, Field(discriminator="kind")]
    ledger: VersionsLedger


class WatchVersionsInput(Stored):
    state: VersionsState
    published: PublishedStatus = Field(alias="shown")


class WriteVersionsInput(Stored):
    namespace: str
    lease: str
    step: Annotated[VersionsWrite, Field(discriminator="kind")]
    deadline: datetime


class VersionsOutcome(Stored):
    refusal: Refusal | None = None
    # The UIDs of the Deployments that now have their limits.
    limited: tuple[str, ...] = ()
    # And of those whose patch got no reply.
    lost: tuple[str, ...] = ()
