"""The whole state of a rollout: sent with every wait, and carried through continue-as-new."""

from datetime import datetime
from typing import Self

from pydantic import Field

from steadyroll.core.state import BaseState, PauseRequest
from steadyroll.core.stored import Stored
from steadyroll.model.base import MAX_PODS, InputError
from steadyroll.model.names import pod_names
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.target import Target
from steadyroll.statefulset.calls import Answer, Call, Result
from steadyroll.statefulset.ledger import Ledger

MAX_MAINTENANCE_ENTRIES = 200


class MaintenanceEntry(Stored):
    """Maintenance that came by input or signal."""

    pods: tuple[str, ...]
    reason: str = ""
    until: datetime | None = None


class State(BaseState):
    spec: StatefulSetSpec
    ledger: Ledger = Ledger()
    maintenance: tuple[MaintenanceEntry, ...] = Field((), alias="marks")
    # Pods that signals named, and that no plan has yet looked for.
    unchecked: tuple[str, ...] = ()
    # How many `restart` signals have come, and when a restart was last asked for, by signal or by input.
    restart_signals: int = 0
    restarted_at: datetime | None = None
    # At most one for each pod. They are not in the ledger, which an activity's outcome replaces whole.
    calls: tuple[Call, ...] = ()
    # Of calls that have ended, until a plan has put them into the ledger.
    results: tuple[Result, ...] = ()

    @classmethod
    def first(cls, spec: StatefulSetSpec, now: datetime) -> Self:
        state = cls(spec=spec, restarted_at=now if spec.restart else None)
        return state.with_maintenance(MaintenanceEntry(pods=pod_names(spec.maintenance, spec.name)), now)

    @property
    def target(self) -> Target:
        return self.spec.target

    @property
    def restart_needs_cutoff(self) -> bool:
        """A restart was asked for, and the ledger has yet to note which pods exist."""
        entry = self.ledger.restart
        return entry.signals != self.restart_signals if entry else self.spec.restart or self.restart_signals > 0

    def restarting(self, now: datetime) -> Self:
        if self.spec.release:
            raise InputError("a release removes no pod; start a rollout with restart once it has ended")
        return self.but(restart_signals=self.restart_signals + 1, restarted_at=now)

    def call_on(self, pod: str) -> Call | None:
        return next((call for call in self.calls if call.pod == pod), None)

    def answered(self, call: Call, answer: Answer) -> Self:
        calls = tuple(each for each in self.calls if each.pod != call.pod)
        return self.but(calls=calls, results=(*self.results, Result(call=call, answer=answer)))

    def with_maintenance(self, entry: MaintenanceEntry, now: datetime) -> Self:
        """A pod's latest entry replaces its earlier one."""
        merged: dict[tuple[str, datetime | None], MaintenanceEntry] = {}
        for each in (*self.without_maintenance(entry.pods).maintenance, entry):
            if each.pods and (each.until is None or now < each.until):
                alike = merged.get((each.reason, each.until))
                merged[each.reason, each.until] = each.but(pods=(*alike.pods, *each.pods)) if alike else each
        if len(merged) > MAX_MAINTENANCE_ENTRIES or sum(len(each.pods) for each in merged.values()) > MAX_PODS:
            raise InputError(
                f"maintenance holds at most {MAX_PODS} pods, with {MAX_MAINTENANCE_ENTRIES} reasons or durations"
            )
        return self.but(maintenance=tuple(merged.values()))

    def naming(self, pods: tuple[str, ...]) -> Self:
        return self.but(unchecked=tuple(dict.fromkeys((*self.unchecked, *pods)))[:MAX_PODS])

    def stopped_for(self, reason: str, message: str, checkpoints: tuple[str, ...], unknown: tuple[str, ...]) -> Self:
        """Paused by a checkpoint, or by a signal that named unknown pods."""
        state = self.warned(message).without_maintenance(unknown) if unknown else self
        ledger = state.ledger.but(checkpoints=(*state.ledger.checkpoints, *checkpoints))
        return state.but(ledger=ledger, unchecked=(), pause_request=PauseRequest.by(message, reason))

    def without_maintenance(self, pods: tuple[str, ...]) -> Self:
        lifted = set(pods)
        maintenance = (
            entry.but(pods=tuple(pod for pod in entry.pods if pod not in lifted)) for entry in self.maintenance
        )
        return self.but(maintenance=tuple(entry for entry in maintenance if entry.pods))
