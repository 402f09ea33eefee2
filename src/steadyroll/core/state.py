"""The part of a workflow's state that every kind of rollout has."""

from datetime import datetime
from typing import Self

from pydantic import Field

from steadyroll.core.ledger import BaseLedger
from steadyroll.core.stored import Stored
from steadyroll.model.reasons import Reason
from steadyroll.model.target import Target

MAX_WARNINGS = 10


class PauseRequest(Stored):
    reason: str
    message: str

    @classmethod
    def by(cls, cause: str, reason: str = Reason.PAUSED) -> Self:
        return cls(reason=reason, message=f"{cause} Send the signal resume to go on.")


class BaseState(Stored):
    """What every kind of rollout has."""

    ledger: BaseLedger
    pause_request: PauseRequest | None = Field(None, alias="brake")
    # Once true, `paused` in the input or in `steadyroll/spec` no longer holds.
    resumed: bool = False
    cancelled: bool = False
    cancelled_at: datetime | None = None
    warnings: tuple[str, ...] = ()
    # The run that continued as this one.
    former_run: str | None = None

    @property
    def target(self) -> Target:
        raise NotImplementedError

    def cancelling(self, now: datetime) -> Self:
        return self.but(cancelled=True, cancelled_at=self.cancelled_at or now)

    def warned(self, warning: str) -> Self:
        return self.but(warnings=(*(each for each in self.warnings if each != warning), warning)[-MAX_WARNINGS:])
