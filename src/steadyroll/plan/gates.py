"""Prometheus gates. They fail closed: only a number within the bounds lets a pod go."""

import math

from steadyroll.model.base import quoted
from steadyroll.model.durations import format_duration
from steadyroll.model.ledger import GateFailure
from steadyroll.model.questions import Query, Reading
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import Gate
from steadyroll.model.steps import Hold
from steadyroll.plan.say import hold, sleep
from steadyroll.plan.view import Answer, Noted, View

NO_ADDRESS = hold(
    Reason.NO_PROMETHEUS,
    "The rollout has a gate, but the worker has no Prometheus to ask. Start it with --prometheus URL; with the Helm "
    "chart, set prometheus.url.",
)


def gate_verdict(view: View, pod: str) -> Answer:
    gates, failure = view.spec.gates, view.ledger.gate
    # The latest sample may be from before the last replacement, and a reply does not say how old it is.
    if changes := [at for each in view.sets for at in (each.book.removed_at, each.book.ready_at) if at]:
        interval = max(gate.interval for gate in gates)
        if view.now < max(changes) + interval:
            message = f"The gates are read {format_duration(interval)} after the last replacement; {pod} is next."
            return sleep(Reason.GATE_INTERVAL, message, max(changes) + interval)

    failing = next((gate for gate in gates if failure and gate.prometheus == failure.query), None)
    if failure and failing and view.now < failure.checked_at + failing.interval:
        return _shut(view, failing, failure, pod)

    for gate, reading in zip(gates, view.snapshot.ask_all(Query(gate.prometheus) for gate in gates), strict=True):
        if reading.outcome == "no address":
            return NO_ADDRESS
        if problem := _problem(gate, reading):
            since = failure.since if failure else view.now
            failure = GateFailure(query=gate.prometheus, message=problem, since=since, checked_at=view.now)
            return Noted(_shut(view, gate, failure, pod), view.ledger.but(gate=failure))
    return None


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


def _shut(view: View, gate: Gate, failure: GateFailure, pod: str) -> Hold:
    message = f"{pod} stays, since the gate {quoted(gate.prometheus)} {failure.message}."
    retry_at = failure.checked_at + gate.interval
    # A timeout is judged on a reading from after it, never on an old one.
    if gate.timeout and failure.checked_at >= failure.since + gate.timeout:
        late = f"It has failed for over {format_duration(gate.timeout)} (its timeout)."
        return hold(Reason.GATE_TIMEOUT, f"{message} {late} Fix the cause, or revert the template.", retry_at)
    again = f"It is read every {format_duration(gate.interval)}, and the rollout goes on once it passes."
    return hold(Reason.GATE_FAILING, f"{message} {again}", retry_at)
