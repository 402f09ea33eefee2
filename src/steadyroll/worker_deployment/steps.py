"""What the planner of a WorkerDeployment can decide."""

from typing import Literal

from pydantic import Field

from steadyroll.core.steps import BaseStep, Done, Hold, PatchLease, Sleep
from steadyroll.core.stored import Stored
from steadyroll.model.worker_deployment_spec import Limits


class VersionLimits(Stored):
    """A Deployment and its limits. It is written to only while it has this UID and this owner."""

    name: str
    uid: str
    owner_uid: str
    # The limits are written only to this one.
    generation: int
    limits: Limits
    # Only if it is to be raised. Otherwise it is left out, so that a worker of an earlier release can read the step.
    min_ready_seconds: int | None = Field(default=None, exclude_if=lambda value: value is None)


class ApplyLimits(BaseStep):
    kind: Literal["limit"] = "limit"
    versions: tuple[VersionLimits, ...]

    @property
    def subject(self) -> str:
        more = f" and {len(self.versions) - 1} more" if len(self.versions) > 1 else ""
        return f"limit Deployment {self.versions[0].name}{more}"


class RestartVersion(BaseStep):
    """Made only while the limits hold, and the Deployment is still at this revision."""

    kind: Literal["restart"] = "restart"
    version: VersionLimits
    revision: int
    stamp: str

    @property
    def subject(self) -> str:
        return f"restart Deployment {self.version.name}"


VersionsWrite = ApplyLimits | RestartVersion | PatchLease
VersionsStep = VersionsWrite | Hold | Sleep | Done
