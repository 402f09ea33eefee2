"""The whole state of a rollout: sent with every wait, and carried through continue-as-new."""

from datetime import datetime
from typing import Self

from steadyroll.model.base import MAX_PODS, InputError
from steadyroll.model.ledger import Ledger, Memory
from steadyroll.model.names import pod_names
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.stored import Stored
from steadyroll.model.target import Target

MAX_WARNINGS = 10
MAX_MARKS = 200


class Brake(Stored):
    reason: str
    message: str

    @classmethod
    def by(cls, cause: str, reason: str = Reason.PAUSED) -> Self:
        return cls(reason=reason, message=f"{cause} Send the signal resume to go on.")


class BaseState(Stored):
    """What every kind of rollout has."""

    ledger: Memory
    brake: Brake | None = None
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


class Mark(Stored):
    """Maintenance that came by input or signal."""

    pods: tuple[str, ...]
    reason: str = ""
    until: datetime | None = None


class State(BaseState):
    spec: StatefulSetSpec
    ledger: Ledger = Ledger()
    marks: tuple[Mark, ...] = ()
    # Pods that signals named, and that no plan has yet looked for.
    unchecked: tuple[str, ...] = ()
    # How many `restart` signals have come, and when a restart was last asked for, by signal or by input.
    restart_signals: int = 0
    restarted_at: datetime | None = None

    @classmethod
    def first(cls, spec: StatefulSetSpec, now: datetime) -> Self:
        state = cls(spec=spec, restarted_at=now if spec.restart else None)
        return state.marked(Mark(pods=pod_names(spec.maintenance, spec.name)), now)

    @property
    def target(self) -> Target:
        return self.spec.target

    @property
    def restart_is_unmarked(self) -> bool:
        """A restart was asked for, and the ledger has yet to note which pods exist."""
        mark = self.ledger.restart
        return mark.signals != self.restart_signals if mark else self.spec.restart or self.restart_signals > 0

    def restarting(self, now: datetime) -> Self:
        if self.spec.release:
            raise InputError("a release removes no pod; start a rollout with restart once it has ended")
        return self.but(restart_signals=self.restart_signals + 1, restarted_at=now)

    def marked(self, mark: Mark, now: datetime) -> Self:
        """A pod's latest mark replaces its earlier one."""
        merged: dict[tuple[str, datetime | None], Mark] = {}
        for each in (*self.unmarked(mark.pods).marks, mark):
            if each.pods and (each.until is None or now < each.until):
                alike = merged.get((each.reason, each.until))
                merged[each.reason, each.until] = each.but(pods=(*alike.pods, *each.pods)) if alike else each
        if len(merged) > MAX_MARKS or sum(len(each.pods) for each in merged.values()) > MAX_PODS:
            raise InputError(f"maintenance holds at most {MAX_PODS} pods, with {MAX_MARKS} reasons or durations")
        return self.but(marks=tuple(merged.values()))

    def naming(self, pods: tuple[str, ...]) -> Self:
        return self.but(unchecked=tuple(dict.fromkeys((*self.unchecked, *pods)))[:MAX_PODS])

    def stopped_for(self, reason: str, message: str, checkpoints: tuple[str, ...], unknown: tuple[str, ...]) -> Self:
        """Paused by a checkpoint, or by a signal that named unknown pods."""
        state = self.warned(message).unmarked(unknown) if unknown else self
        ledger = state.ledger.but(checkpoints=(*state.ledger.checkpoints, *checkpoints))
        return state.but(ledger=ledger, unchecked=(), brake=Brake.by(message, reason))

    def unmarked(self, pods: tuple[str, ...]) -> Self:
        lifted = set(pods)
        marks = (mark.but(pods=tuple(pod for pod in mark.pods if pod not in lifted)) for mark in self.marks)
        return self.but(marks=tuple(mark for mark in marks if mark.pods))
