"""The whole state of a `WorkerDeploymentRollout`: its input, and what the cluster cannot say."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Self

from pydantic import Field

from steadyroll.core.ledger import BaseLedger
from steadyroll.core.state import BaseState
from steadyroll.core.stored import Stored
from steadyroll.model.base import InputError
from steadyroll.model.progress import RestartState
from steadyroll.model.target import Target
from steadyroll.model.worker_deployment_spec import Limits, Restart, WorkerDeploymentSpec

MAX_REQUESTS = 20


class RestartRequest(Stored):
    """A restart that was asked for, and that no plan has yet matched with versions."""

    asked: Restart
    # The workflow chooses it, so that every try writes the same template.
    stamp: str


class VersionRestart(Stored):
    name: str
    uid: str
    stamp: str
    # The Deployment's revision before the first try. A later one means new pods, even if the stamp is gone.
    revision: int | None = None
    # Set while a try's outcome is not known.
    lands_by: datetime | None = None
    begun: bool = False


class Counts(Stored):
    total: int
    updated: int
    available: int
    # They were taken during a restart, so they are replaced at once.
    moving: bool = False


class VersionLedger(Stored):
    # The limits that last held, and since when. If they are still wanted and do not hold, someone has undone them.
    limits: Limits | None = None
    since: datetime | None = None
    # How often in a row that has happened, and when the present revert was seen.
    reverts: int = 0
    reverted_at: datetime | None = None
    # What the latest restart did with this version.
    outcome: RestartState | None = None
    # As last published.
    counts: Counts | None = None

    def holding(self, limits: Limits, now: datetime) -> Self:
        if limits == self.limits and self.reverted_at is None:
            return self
        return self.but(limits=limits, since=now, reverted_at=None)


class VersionsLedger(BaseLedger):
    # The resource's UID, by kind.
    resources: Mapping[str, str] = Field(default_factory=dict, alias="fleets")
    # By the UID of the Deployment.
    versions: Mapping[str, VersionLedger] = Field(default_factory=dict)
    requests: tuple[RestartRequest, ...] = ()
    # In order. Only the first can have been tried.
    restarts: tuple[VersionRestart, ...] = ()
    # Until when a restart that another run sent may still land.
    inherited_until: datetime | None = None
    # What the latest restart could not do.
    notes: tuple[str, ...] = ()
    # Until when the counts that were published have used up their allowance.
    counted_until: datetime | None = None

    @property
    def awaits_pods(self) -> bool:
        return bool(self.restarts)

    def attempt_may_land(self, now: datetime) -> bool:
        restarts = (self.inherited_until, *(each.lands_by for each in self.restarts))
        return super().attempt_may_land(now) or any(now < each for each in restarts if each)

    def with_version(self, uid: str, version: VersionLedger) -> Self:
        return self.but(versions={**self.versions, uid: version})

    def with_first_restart(self, **changes: object) -> Self:
        return self.but(restarts=(self.restarts[0].but(**changes), *self.restarts[1:]))

    def limited(self, written: Iterable[tuple[str, Limits]], now: datetime) -> Self:
        """Another field manager may be so quick that no plan ever sees the limits hold."""
        held = {uid: self.versions[uid].holding(limits, now) for uid, limits in written}
        return self.but(versions={**self.versions, **held})

    def reconfigured(self) -> Self:
        """A person has acted: try contested limits at once, and show the present counts."""
        return self.but(versions={uid: VersionLedger(outcome=each.outcome) for uid, each in self.versions.items()})


class VersionsState(BaseState):
    spec: WorkerDeploymentSpec
    ledger: VersionsLedger = VersionsLedger()

    @classmethod
    def first(cls, spec: WorkerDeploymentSpec, now: datetime) -> Self:
        state = cls(spec=spec)
        return state.restarting(Restart.of(None), now) if spec.restart else state

    @property
    def target(self) -> Target:
        return self.spec.target

    def restarting(self, asked: Restart, now: datetime) -> Self:
        requests = self.ledger.requests
        if any(each.asked == asked for each in requests):
            return self
        if len(requests) >= MAX_REQUESTS:
            raise InputError(f"{MAX_REQUESTS} restarts are waiting for the cluster already")
        request = RestartRequest(asked=asked, stamp=now.isoformat(timespec="microseconds").replace("+00:00", "Z"))
        return self.but(ledger=self.ledger.but(requests=(*requests, request)))
