"""The input of `WorkerDeploymentRollout`, and the payloads of its signals."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from steadyroll.model.amounts import parse_amount
from steadyroll.model.base import Input, InputError, quoted
from steadyroll.model.forms import Switch, one_of, plain_keys, trimmed, word
from steadyroll.model.names import Name, Namespace, Uid
from steadyroll.model.signals import Remark
from steadyroll.model.target import Target
from steadyroll.model.windows import Windows

RoleName = Literal["current", "target", "deprecated"]
ROLES: tuple[RoleName, ...] = get_args(RoleName)

NO_ROOM = "maxUnavailable and maxSurge are both 0, so no pod could ever be replaced; raise one of them"


def _build_id(value: object) -> object:
    if not isinstance(value, str) or not 0 < len(value) <= 255:
        raise ValueError(f"{quoted(value)} is not a build ID: give a text of 1 to 255 characters, in quotes")
    return trimmed(value)


Limit = Annotated[int | str, BeforeValidator(lambda value: parse_amount(value, least=0))]
Role = Annotated[RoleName, one_of(RoleName, "role")]
BuildId = Annotated[str, BeforeValidator(_build_id)]


class Limits(Input):
    """One version's limits. What is left out comes from the next source."""

    max_unavailable: Limit | None = None
    max_surge: Limit | None = None

    def over(self, other: "Limits") -> "Limits":
        return other.but(**self.given())

    @property
    def leaves_no_room(self) -> bool:
        return self.max_unavailable in (0, "0%") and self.max_surge in (0, "0%")


class WorkerDeploymentTuning(Input):
    """The settings that the signal `configure` can change."""

    max_unavailable_per_version: Limit | None = None
    max_surge_per_version: Limit | None = None
    roles: Annotated[Mapping[Role, Limits], plain_keys(word)] = Field(default_factory=dict)
    build_ids: Annotated[Mapping[BuildId, Limits], Field(max_length=200), plain_keys(trimmed)] = Field(
        default_factory=dict
    )
    windows: Windows = ()

    def limits_for(self, role: RoleName | None, build_id: str | None) -> Limits:
        limits = Limits(max_unavailable=self.max_unavailable_per_version, max_surge=self.max_surge_per_version)
        for override in (role and self.roles.get(role), build_id and self.build_ids.get(build_id)):
            limits = override.over(limits) if override else limits
        return limits

    def check_room(self) -> None:
        """Refuses what is wrong whatever the cluster holds. The planner checks each real version too."""
        if self.limits_for(None, None).leaves_no_room:
            raise InputError(f"maxUnavailablePerVersion, maxSurgePerVersion: {NO_ROOM}")
        for role in self.roles:
            if self.limits_for(role, None).leaves_no_room:
                raise InputError(f"roles.{role}: {NO_ROOM}")
        for build_id in self.build_ids:
            if all(self.limits_for(role, build_id).leaves_no_room for role in ROLES):
                raise InputError(f"buildIds.{quoted(build_id)}: {NO_ROOM}")

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        self.check_room()
        return self


class WorkerDeploymentConfigure(WorkerDeploymentTuning):
    """The payload of the signal `configure`."""

    reason: Remark = ""


class WorkerDeploymentPolicy(WorkerDeploymentTuning):
    """The settings that the annotation `steadyroll/spec` can give."""

    enforce: Switch = True
    paused: Switch = False


class WorkerDeploymentSpec(WorkerDeploymentPolicy):
    """What to limit, and how. `docs/worker-deployments.md` describes every field.

    `maxUnavailablePerVersion` is required, but may come from `steadyroll/spec`, so the planner checks for it.
    """

    namespace: Namespace = "default"
    name: Name
    uid: Uid | None = None
    restart: Switch = False
    steal_lease: Switch = False

    @property
    def target(self) -> Target:
        return Target(namespace=self.namespace, kind="workerdeployment", name=self.name)


class Restart(Input):
    """For the signal `restart`: the versions that have any of these roles or build IDs."""

    roles: Annotated[Sequence[Role], Field(max_length=10)] = ()
    build_ids: Annotated[Sequence[BuildId], Field(max_length=200)] = ()
    reason: Remark = ""

    @classmethod
    def of(cls, payload: object) -> Self:
        """No payload means the current version. An empty list does not: a script may have found nothing to name."""
        asked = cls.parse({} if payload is None else payload)
        if not asked.given().keys() - {"reason"}:
            return asked.but(roles=("current",))
        if not (asked.roles or asked.build_ids):
            raise InputError("roles and buildIds are empty; name a version, or send no payload for the current one")
        return asked
