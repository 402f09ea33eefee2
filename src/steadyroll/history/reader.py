"""Reads what every kind of rollout records: its start, signals, cancellation, resets, waits and end."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import ClassVar

from pydantic import JsonValue
from temporalio.api.common.v1 import Payloads
from temporalio.api.enums.v1 import EventType, TimeoutType, WorkflowTaskFailedCause
from temporalio.api.history.v1 import HistoryEvent, WorkflowExecutionStartedEventAttributes

from steadyroll.history.payloads import in_words, origin_of, recorded, sent
from steadyroll.history.timeline import Event, Timeline
from steadyroll.model.base import Frozen
from steadyroll.model.origin import text_of
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason

# While it rolls, a shorter wait is not worth a line. The usual ones, for a pod or a delay, must be longer.
_SHORT, _SHORT_IF_USUAL = timedelta(seconds=1), timedelta(seconds=10)
_USUAL = (Reason.STARTING, Reason.WAITING_FOR_POD, Reason.DELAY, Reason.RUNNING_HOOK, Reason.UPDATING_SET)
# A workflow task that waits this long had no worker to take it.
_NO_WORKER = timedelta(seconds=10)
_RESUME = " Send the signal resume to go on."
_NAME_THE_TARGET = ("namespace", "name", "group", "uid")
_SIGNALS = {
    "pause": "Pause",
    "resume": "Resume",
    "configure": "Configure",
    "restart": "Restart",
    "add_maintenance": "Add maintenance",
    "remove_maintenance": "Remove maintenance",
}


class _Change(Frozen):
    kind: str


class _Step(Frozen):
    kind: str
    change: _Change | None = None


class _CarriedOver(Frozen):
    progress: Progress


class _Decision(Frozen):
    step: _Step
    progress: Progress
    seen: bool = True


@dataclass(frozen=True)
class Activity:
    type: str
    input: Payloads
    scheduled_at: datetime


@dataclass(frozen=True)
class Child:
    workflow_id: str
    type: str
    input: Payloads
    started_at: datetime


@dataclass
class _Wait:
    since: datetime
    phase: Phase
    reason: str
    message: str
    # Where it belongs among the events, which may have the same time.
    place: int


def is_reset(event: HistoryEvent) -> bool:
    """The events before the last such one are copies from the run that was reset."""
    cause = WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW
    return event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED and (
        event.workflow_task_failed_event_attributes.cause == cause
    )


class Reader:
    """Give `read` the events of each run in turn, and then ask for the `timeline`.

    A kind of rollout overrides `decided`, `activity_ended` and `child_ended`, and calls `add` from them.
    """

    # The activity whose results are the planner's decisions.
    decides: ClassVar[str | None] = None

    def __init__(self, workflow_id: str) -> None:
        self.workflow_id = workflow_id
        self.progress = Progress(phase=Phase.ROLLING, reason=Reason.STARTING, message="It has yet to read the cluster.")
        self.rolled_to: set[str] = set()
        self.went_back_from: set[str] = set()
        self.going_back = self.wrote_images = False
        # What it was changing each time that someone gave it another template.
        self.earlier_changes: list[str] = []
        # The time of the event that is being read.
        self.now = datetime.min.replace(tzinfo=UTC)
        self._events: list[Event] = []
        self._start: Event | None = None
        self._run_id = ""
        self._input: JsonValue = None
        self._closed_at: datetime | None = None
        self._killed: str | None = None
        self._wait: _Wait | None = None
        self._spent = defaultdict[str, float](float)
        self._activities: dict[int, Activity] = {}
        self._children: dict[int, Child] = {}
        # A decision counts only if no signal comes before the workflow task that takes it.
        self._awaited: int | None = None
        self._decision: Payloads | None = None
        self._reapplies_signals = False
        self._task_due: datetime | None = None

    def decided(self, decision: Payloads) -> None:
        """The workflow has accepted a result of the activity `decides`."""

    def continued(self, state: Payloads, carried: Payloads) -> None:
        """A run that only waits records no decision, so this may be all that it tells."""
        self.progress = recorded(_CarriedOver, carried).progress
        # The state has the ledger of the last decision.
        self.decided(state)

    def activity_ended(self, activity: Activity, result: Payloads | None) -> None:
        """For any other activity. It has no result if it failed, timed out or was cancelled."""

    def child_ended(self, child: Child, outcome: str, result: Payloads | None) -> None:
        """`outcome` is such as `completed`. The result of a child that failed is its failure's details."""

    def signalled(self, name: str) -> None:
        """The signal has its event already."""

    def closing(self) -> None:
        """The end is the next event."""

    def add(self, kind: str, message: str, *, at: datetime | None = None, **fields: object) -> None:
        self._events.append(Event.model_validate({"at": at or self.now, "kind": kind, "message": message, **fields}))

    def wait(self, phase: Phase, reason: str, message: str) -> None:
        """The rollout is in this state from now on. A wait keeps its last message, which knows most of the cause."""
        last, message = self._wait, message.removesuffix(_RESUME)
        if last and (last.phase, last.reason) == (phase, reason) and (phase != Phase.PAUSED or last.message == message):
            last.message = message
        else:
            self.end_wait()
            self._wait = _Wait(self.now, phase, reason, message, len(self._events))

    def end_wait(self, *, lasts: bool = False) -> None:
        wait, self._wait = self._wait, None
        if wait is None:
            return
        length, rolling = max(self.now - wait.since, timedelta(0)), wait.phase is Phase.ROLLING
        self._spent[wait.reason] += length.total_seconds()
        if lasts or not rolling or length >= (_SHORT_IF_USUAL if wait.reason in _USUAL else _SHORT):
            state = ("Waiting" if rolling else str(wait.phase)) + f" ({wait.reason})" * (wait.reason != wait.phase)
            # The signal's own event says who paused, and why.
            cause = "" if wait.reason == Reason.PAUSED and wait.message.startswith("Paused") else f": {wait.message}"
            event = Event(
                at=wait.since,
                kind="wait",
                message=f"{state}{' until now' * lasts}{cause}",
                reason=wait.reason,
                seconds=length.total_seconds(),
                routine=wait.reason in (*_USUAL, Reason.GATE_INTERVAL) and not lasts,
            )
            self._events.insert(wait.place, event)

    def read(self, events: Iterable[HistoryEvent]) -> None:
        self._activities, self._children, self._awaited, self._decision = {}, {}, None, None
        for event in events:
            name = event.WhichOneof("attributes") or ""
            if handler := getattr(self, f"_on_{name.removesuffix('_event_attributes')}", None):
                self.now = event.event_time.ToDatetime(UTC)
                handler(event)

    def timeline(self, now: datetime) -> Timeline:
        assert self._start
        if not self._closed_at:
            self.now = now
            self.end_wait(lasts=True)
            self._end_wait_for_worker(lasts=True)
        return Timeline(
            workflow_id=self.workflow_id,
            run_id=self._run_id,
            started_at=self._start.at,
            started_by=self._start.by,
            note=self._start.note,
            input=self._input,
            change=self.progress.change and ", then ".join((*self.earlier_changes, self.progress.change)),
            closed_at=self._closed_at,
            phase=self._killed or self.progress.phase,
            reason=self._killed or self.progress.reason,
            total=self.progress.total,
            updated=self.progress.updated,
            replaced=self.progress.replaced,
            rolled_to=frozenset(self.rolled_to),
            went_back_from=frozenset(self.went_back_from),
            going_back=self.going_back,
            wrote_images=self.wrote_images,
            events=tuple(sorted(self._events, key=lambda event: event.at)),
            seconds_by_reason={reason: round(seconds, 3) for reason, seconds in self._spent.items()},
        )

    def _on_workflow_execution_started(self, event: HistoryEvent) -> None:
        started = event.workflow_execution_started_event_attributes
        args = sent(started.input.payloads)
        # A retry or a cron run has a former run too, but the user's own input.
        continued = bool(started.continued_execution_run_id) and len(args) == 3 and args[0] == "continued"
        if not self._start:
            self._begin(started, args, continued)
        if continued:
            _, state, carried = (Payloads(payloads=[each]) for each in started.input.payloads)
            self.continued(state, carried)
        self.wait(self.progress.phase, self.progress.reason, self.progress.message)

    def _begin(self, started: WorkflowExecutionStartedEventAttributes, args: list[JsonValue], continued: bool) -> None:
        self._run_id, self._input = started.first_execution_run_id, next(iter(args), None)
        by, note = origin_of(started)
        if continued:
            self._input = args[1].get("spec") if isinstance(args[1], dict) else None
            gone = "What the rollout did before this is gone: Temporal no longer keeps its earlier runs."
            self.add("gone", gone, by=by, note=note)
        else:
            settings = self._input
            if isinstance(settings, dict):
                settings = {key: value for key, value in settings.items() if key not in _NAME_THE_TARGET}
            self.add("started", _with("Start", settings), by=by, note=note)
        self._start = self._events[-1]

    def _on_workflow_execution_signaled(self, event: HistoryEvent) -> None:
        signal = event.workflow_execution_signaled_event_attributes
        self._awaited = self._decision = None
        if self._reapplies_signals:
            return
        name, note, args = signal.signal_name, None, sent(signal.input.payloads)
        payload = args[0] if len(args) == 1 else args
        if isinstance(payload, dict) and isinstance(payload.get("reason"), str):
            note = text_of(payload.pop("reason"))
        elif isinstance(payload, str) and name in ("pause", "resume", "restart"):
            note, payload = text_of(payload), None
        action = _SIGNALS.get(name) or f"Signal {name[:80]}"
        parent = signal.external_workflow_execution.workflow_id
        by = f"workflow {parent}" if parent else text_of(signal.identity)
        self.add("signal", _with(action, payload), by=by, note=note)
        self.signalled(name)

    def _on_workflow_execution_cancel_requested(self, event: HistoryEvent) -> None:
        request = event.workflow_execution_cancel_requested_event_attributes
        self._awaited = self._decision = None
        parent = request.external_workflow_execution.workflow_id
        by = f"workflow {parent}" if parent else text_of(request.identity)
        self.add("cancel", "Cancel", by=by, note=text_of(request.cause))

    def _on_workflow_task_failed(self, event: HistoryEvent) -> None:
        if is_reset(event):
            self._closed_at, self._killed, self._reapplies_signals = None, None, True
            why = text_of(event.workflow_task_failed_event_attributes.failure.message)
            self.add("reset", "Reset to an earlier point of its history", note=why)

    def _on_workflow_task_scheduled(self, _: HistoryEvent) -> None:
        # One that has timed out is scheduled again.
        self._task_due = self._task_due or self.now

    def _on_workflow_task_started(self, _: HistoryEvent) -> None:
        self._reapplies_signals = False
        self._end_wait_for_worker()

    def _end_wait_for_worker(self, *, lasts: bool = False) -> None:
        since, self._task_due = self._task_due, None
        if since and (length := self.now - since) >= _NO_WORKER:
            message = "No worker answered" + " until now" * lasts
            self.add("worker", message, at=since, seconds=length.total_seconds())

    def _on_workflow_task_completed(self, _: HistoryEvent) -> None:
        payloads, self._decision = self._decision, None
        if payloads is None:
            return
        decision = recorded(_Decision, payloads)
        step, progress = decision.step, decision.progress
        if not decision.seen:
            progress = self.progress.but(**progress.model_dump(by_alias=False, include=_KNOWN_WHILE_UNREACHABLE))
        # As in the workflow, writing the Lease does not interrupt a wait.
        if step.change and step.change.kind == "lease":
            return
        self.progress = progress
        if decision.seen:
            self.decided(payloads)
        # The next pod, or version, has a wait of its own.
        if step.kind in ("remove", "restart") and progress.reason in (Reason.WAITING_FOR_POD, Reason.RESTARTING):
            self.end_wait()
        if step.kind != "done":
            self.wait(progress.phase, progress.reason, progress.message)

    def _on_activity_task_scheduled(self, event: HistoryEvent) -> None:
        scheduled = event.activity_task_scheduled_event_attributes
        if scheduled.activity_type.name == self.decides:
            self._awaited = event.event_id
        else:
            self._activities[event.event_id] = Activity(scheduled.activity_type.name, scheduled.input, self.now)

    def _on_activity_task_started(self, event: HistoryEvent) -> None:
        """Temporal records only the last attempt, and not when the one before it ended."""
        started = event.activity_task_started_event_attributes
        failure = started.last_failure
        only_long = failure.timeout_failure_info.timeout_type == TimeoutType.TIMEOUT_TYPE_START_TO_CLOSE
        if started.scheduled_event_id == self._awaited and started.attempt > 1 and not only_long:
            cause = failure.message[:200].rstrip(".")
            self.add("worker", f"A worker took over after an interruption ({cause})")

    def _on_activity_task_completed(self, event: HistoryEvent) -> None:
        completed = event.activity_task_completed_event_attributes
        if completed.scheduled_event_id == self._awaited:
            self._decision = completed.result
        self._end_activity(completed.scheduled_event_id, completed.result)

    def _on_activity_task_cancel_requested(self, event: HistoryEvent) -> None:
        if event.activity_task_cancel_requested_event_attributes.scheduled_event_id == self._awaited:
            self._awaited = None

    def _on_activity_task_failed(self, event: HistoryEvent) -> None:
        self._end_activity(event.activity_task_failed_event_attributes.scheduled_event_id)

    def _on_activity_task_timed_out(self, event: HistoryEvent) -> None:
        self._end_activity(event.activity_task_timed_out_event_attributes.scheduled_event_id)

    def _on_activity_task_canceled(self, event: HistoryEvent) -> None:
        self._end_activity(event.activity_task_canceled_event_attributes.scheduled_event_id)

    def _end_activity(self, scheduled_id: int, result: Payloads | None = None) -> None:
        if activity := self._activities.pop(scheduled_id, None):
            self.activity_ended(activity, result)

    def _on_start_child_workflow_execution_initiated(self, event: HistoryEvent) -> None:
        child = event.start_child_workflow_execution_initiated_event_attributes
        self._children[event.event_id] = Child(child.workflow_id, child.workflow_type.name, child.input, self.now)

    def _on_start_child_workflow_execution_failed(self, event: HistoryEvent) -> None:
        failed = event.start_child_workflow_execution_failed_event_attributes
        self._end_child(failed.initiated_event_id, "could not be started")

    def _on_child_workflow_execution_completed(self, event: HistoryEvent) -> None:
        completed = event.child_workflow_execution_completed_event_attributes
        self._end_child(completed.initiated_event_id, "completed", completed.result)

    def _on_child_workflow_execution_failed(self, event: HistoryEvent) -> None:
        failed = event.child_workflow_execution_failed_event_attributes
        details = failed.failure.application_failure_info.details
        self._end_child(failed.initiated_event_id, "failed", details if details.payloads else None)

    def _on_child_workflow_execution_canceled(self, event: HistoryEvent) -> None:
        self._end_child(event.child_workflow_execution_canceled_event_attributes.initiated_event_id, "was cancelled")

    def _on_child_workflow_execution_terminated(self, event: HistoryEvent) -> None:
        self._end_child(event.child_workflow_execution_terminated_event_attributes.initiated_event_id, "was terminated")

    def _on_child_workflow_execution_timed_out(self, event: HistoryEvent) -> None:
        self._end_child(event.child_workflow_execution_timed_out_event_attributes.initiated_event_id, "timed out")

    def _end_child(self, initiated_id: int, outcome: str, result: Payloads | None = None) -> None:
        if child := self._children.pop(initiated_id, None):
            self.child_ended(child, outcome, result)

    def _on_workflow_execution_completed(self, event: HistoryEvent) -> None:
        self._close(recorded(Progress, event.workflow_execution_completed_event_attributes.result))

    def _on_workflow_execution_failed(self, event: HistoryEvent) -> None:
        failure = event.workflow_execution_failed_event_attributes.failure
        if (details := failure.application_failure_info.details).payloads:
            self._close(recorded(Progress, details))
        else:
            self._close(self.progress.but(phase=Phase.FAILED, reason=Reason.INTERNAL_ERROR, message=failure.message))

    def _on_workflow_execution_canceled(self, _: HistoryEvent) -> None:
        cancelled = {"phase": Phase.CANCELLED, "reason": Reason.CANCELLED, "message": "The rollout was cancelled."}
        self._close(self.progress if self.progress.phase is Phase.CANCELLED else self.progress.but(**cancelled))

    def _on_workflow_execution_terminated(self, event: HistoryEvent) -> None:
        terminated = event.workflow_execution_terminated_event_attributes
        self._kill("Terminated", by=text_of(terminated.identity), note=text_of(terminated.reason))

    def _on_workflow_execution_timed_out(self, _: HistoryEvent) -> None:
        self._kill("TimedOut")

    def _kill(self, how: str, by: str | None = None, note: str | None = None) -> None:
        """What was under way may have had its effect all the same."""
        for scheduled_id in list(self._activities):
            self._end_activity(scheduled_id)
        for initiated_id in list(self._children):
            self._end_child(initiated_id, "was still running")
        self.end_wait()
        self._end_wait_for_worker()
        self.closing()
        self._closed_at, self._killed = self.now, how
        self.add("ended", f"{how} without tidying up", by=by, note=note, reason=how)

    def _close(self, result: Progress) -> None:
        self.end_wait()
        self.closing()
        self._closed_at, self.progress = self.now, result
        for warning in result.warnings:
            self.add("warning", f"Warning: {warning}")
        reason = f" ({result.reason})" * (result.reason != result.phase)
        self.add("ended", f"{result.phase}{reason}: {result.message}", reason=result.reason)


_KNOWN_WHILE_UNREACHABLE = {"phase", "reason", "message", "warnings"}


def _with(action: str, details: JsonValue) -> str:
    return f"{action} ({words})" if details is not None and (words := in_words(details)) else action
