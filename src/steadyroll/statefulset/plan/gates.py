"""Prometheus gates. They fail closed: only a number within the bounds lets a pod go."""

import math
from datetime import datetime, timedelta

from steadyroll.core.messages import hold, sleep
from steadyroll.core.steps import Hold
from steadyroll.model.base import quoted
from steadyroll.model.durations import format_duration
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import Gate
from steadyroll.statefulset.ledger import GateFailure
from steadyroll.statefulset.lookups import Query, Reading
from steadyroll.statefulset.plan.observe.view import StageResult, StepWithLedger, View

NO_ADDRESS = hold(
    Reason.NO_PROMETHEUS,
    "The rollout has a gate, but the worker has no Prometheus to ask. Start it with --prometheus URL; with the Helm "
    "chart, set prometheus.url.",
)

# A reading that comes this much too late follows a pause or another wait, in which the gate may well have passed.
_UNWATCHED = timedelta(minutes=1)


def wait_for_gates(view: View, pod: str) -> StageResult:
    if _goes_back(view, pod):
        return None
    gates, failure = view.spec.gates, view.ledger.gate
    # The latest sample may be from before the last replacement, and a reply does not say how old it is.
    if changes := [at for each in view.sets for at in (each.set_ledger.removed_at, each.set_ledger.ready_at) if at]:
        interval = max(gate.interval for gate in gates)
        if view.now < max(changes) + interval:
            message = f"The gates are read {format_duration(interval)} after the last replacement; {pod} is next."
            return sleep(Reason.GATE_INTERVAL, message, max(changes) + interval)

    failing = next((gate for gate in gates if failure and _condition(gate) == failure.query), None)
    if failure and failing and view.now < failure.checked_at + failing.interval:
        return _held_by_gate(view, failing, failure, pod)

    readings = view.snapshot.lookup_all(Query(gate.prometheus) for gate in gates)
    if any(reading.outcome == "no address" for reading in readings):
        return NO_ADDRESS
    shut = [
        (gate, GateFailure(query=_condition(gate), message=problem, since=_since(view, gate), checked_at=view.now))
        for gate, reading in zip(gates, readings, strict=True)
        if (problem := _problem(gate, reading))
    ]
    if shut:
        # The ledger follows one gate: that which times out first.
        gate, failure = min(shut, key=lambda each: _time_left(*each))
        return StepWithLedger(_held_by_gate(view, gate, failure, pod), view.ledger.but(gate=failure))
    if failure:
        # Noted at once: if the removal is refused, this failure must not count towards a later timeout.
        return StepWithLedger(
            hold(Reason.GATE_INTERVAL, f"The gates pass again; {pod} is next."), view.ledger.but(gate=None)
        )
    return None


def timed_out_gate(view: View) -> Hold | None:
    """From the last reading. No gate is read while the rollout is paused."""
    failure = view.ledger.gate
    gate = next((gate for gate in view.spec.gates if failure and _condition(gate) == failure.query), None)
    step = _held_by_gate(view, gate, failure, "The next pod") if gate and failure else None
    return step if step and step.reason == Reason.GATE_TIMEOUT else None


def _goes_back(view: View, pod: str) -> bool:
    """Reverting the template by hand is a rollback too, and the pods that it replaces may be why a gate fails."""
    return any(
        replica.name == pod and replica.pod and replica.pod.revision != owner.set_ledger.former
        for owner in view.rolled
        if owner.set_ledger.former_is_fixed and owner.set_ledger.former == owner.sts.update_revision
        for replica in owner.remaining
    )


def _condition(gate: Gate) -> str:
    """Tells gates apart. Two may share a query, such as a floor with a timeout and an aim without one."""
    return f"{gate.at_least} <= {gate.prometheus} <= {gate.at_most}"


def _since(view: View, gate: Gate) -> datetime:
    last = view.ledger.gate
    if last and last.query == _condition(gate) and view.now <= last.checked_at + gate.interval + _UNWATCHED:
        return last.since
    return view.now


def _time_left(gate: Gate, failure: GateFailure) -> timedelta:
    return gate.timeout - (failure.checked_at - failure.since) if gate.timeout else timedelta.max


def _problem(gate: Gate, reading: Reading) -> str | None:
    if reading.outcome != "ok":
        return f"cannot be read: {reading.error}"
    if not reading.series:
        return "returns no series"
    for labels, value in reading.series:
        found = f"is {value:.6g}" + (f" for {labels}" if labels else "")
        if math.isnan(value):
            return f"is NaN for {labels}" if labels else "is NaN"
        if gate.at_least is not None and value < gate.at_least:
            return f"{found}, and must be at least {gate.at_least:g}"
        if gate.at_most is not None and value > gate.at_most:
            return f"{found}, and must be at most {gate.at_most:g}"
    return None


def _held_by_gate(view: View, gate: Gate, failure: GateFailure, pod: str) -> Hold:
    message = f"{pod} stays, since the gate {quoted(gate.prometheus)} {failure.message}."
    retry_at = failure.checked_at + gate.interval
    # A timeout is judged on a reading from after it, never on an old one.
    if gate.timeout and _time_left(gate, failure) <= timedelta(0):
        late = f"It has failed for over {format_duration(gate.timeout)} (its timeout)."
        return hold(Reason.GATE_TIMEOUT, f"{message} {late} Fix the cause, or revert the template.", retry_at)
    again = f"It is read every {format_duration(gate.interval)}, and the rollout goes on once it passes."
    return hold(Reason.GATE_FAILING, f"{message} {again}", retry_at)
