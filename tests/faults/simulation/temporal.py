"""A model of Temporal. Each `Temporal` is one task queue, whose workers run the real workflows and activities."""

import asyncio
import contextvars
import functools
import typing
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import patch

from pydantic_core import to_jsonable_python
from temporalio import activity, workflow
from temporalio.common import MetricMeter
from temporalio.exceptions import (
    ActivityError,
    ApplicationError,
    CancelledError,
    ChildWorkflowError,
    TerminatedError,
    WorkflowAlreadyStartedError,
)

from tests.faults.simulation.clock import PROCESS, Process, date
from tests.faults.simulation.releases import TODAY, Code
from tests.faults.simulation.run import WORKFLOW_FUNCTIONS, Activity, Continued, Run, Timer

ATTEMPT = contextvars.ContextVar("attempt")
# Few schedules have more than 100.
_MAX_TASKS = 600


class Livelock(Exception):
    pass


@dataclass(eq=False)
class Worker(Process):
    code: Code = TODAY
    activities: dict = field(default_factory=dict)
    dead: bool = False


@dataclass(eq=False)
class Attempt:
    activity: Activity
    worker: Worker
    started: float
    heard: float
    task: asyncio.Task | None = None
    # When the API server first answered it, and whether it has listed pods since.
    first_read: float | None = None
    listed: bool = False

    @property
    def rollout(self):
        run = self.activity.run
        return run.temporal.world.operator.rollouts[run.first]

    @property
    def wanted(self):
        return self.activity.open and self.activity.attempt is self and self.activity.run.open


class Temporal:
    def __init__(self, world, workflow, code=TODAY):
        """Workers with this `code` take the workflow tasks. Any worker takes an activity."""
        self.world, self.loop, self.server = world, world.loop, world.server
        self.workflow, self.code = workflow, code
        self.runs, self.workers, self.tasks = [], [], 0
        self.server.queues[world.task_queue] = self

    @property
    def has_worker(self):
        return any(worker.running and worker.code is self.code for worker in self.workers)

    @property
    def waits(self):
        """The latest attempt of each open run's wait."""
        activities = (each for run in self.runs if run.open for each in run.activities.values() if each.open)
        return [each.attempt for each in activities if each.name == "wait_until_ready" and each.attempt]

    def _later(self, delay, callback, *args, needs_worker=False):
        def due():
            if self.loop.now < self.server.down_until:
                self.loop.after(self.server.down_until - self.loop.now, due)
            elif needs_worker and not self.has_worker:
                self.loop.after(0.25, due)
            else:
                callback(*args)

        self.loop.after(delay, due)

    # What people do

    def start(self, workflow_id, *args, **lineage):
        self.send(run := Run(self, workflow_id, args, **lineage), "start")
        return run

    def send(self, run, kind, subject=None, value=None):
        run.inbox.append((kind, subject, value))
        if not run.task_due:
            run.task_due = True
            self._later(self.world.latency(), self._workflow_task, run, needs_worker=True)

    def terminate(self, run):
        self._close(run, "TERMINATED", TerminatedError("terminated"))

    def reset(self, old, task):
        """Replay up to a workflow task, and do that one again. Later signals are applied again, as by default."""
        old.status = "TERMINATED"
        run = Run(self, old.workflow_id, old.args, old.former, old.first, old.handle)
        run.age = old.age
        run.replay(old.history[:task])
        later = [*(event for each in old.history[task + 1 :] for event in each.events), *old.inbox]
        again = [*old.history[task].events, *(event for event in later if event[0] == "signal")]
        answered = {subject for kind, subject, _ in again if kind in ("result", "failure")}
        run.commands = [command for command in run.commands if command[0] not in answered]
        self._carry_out(run)
        for event in again:
            self.send(run, *event)

    def upgrade(self):
        """Today's code replays each run. What a run has scheduled stays as it is."""
        self.code = TODAY
        for run in self.runs:
            run.replay(run.history)
            run.commands.clear()
            self.world.counts["workflow tasks replayed after an upgrade"] += len(run.history)

    # Workflow tasks

    def _workflow_task(self, run):
        run.task_due = False
        if not run.open:
            return
        self.tasks += 1
        if self.tasks > _MAX_TASKS:
            raise Livelock(f"{run.id} has not come to rest in {_MAX_TASKS} workflow tasks: {run.progress().message}")
        events, run.inbox = run.inbox, []
        run.activate(self.loop.now, events)
        if not run.main.done():
            self._carry_out(run)
        elif run.main.cancelled():
            self._close(run, "CANCELED", CancelledError())
        elif isinstance(error := run.main.exception(), Continued):
            run.status = "CONTINUED_AS_NEW"
            self.world.counts["continue-as-new"] += 1
            self.start(run.workflow_id, *error.args[0], former=run.id, first=run.first, handle=run.handle)
            return
        elif isinstance(error, ApplicationError):
            self._close(run, "FAILED", ApplicationError(error.message, *to_jsonable_python(error.details)))
        elif error:
            raise error
        else:
            self._close(run, "COMPLETED", run.main.result())
        self.world.hear(run)

    def _close(self, run, status, outcome):
        run.status, run.outcome = status, outcome
        for child in self.server.open_children(run):
            child.temporal.send(child, "cancel")
        if handle := run.handle:
            if status != "COMPLETED":
                unknown = ("namespace", "workflow_type", "initiated_event_id", "started_event_id", "retry_state")
                error = ChildWorkflowError(status, workflow_id=handle.id, run_id=run.id, **dict.fromkeys(unknown))
                error.__cause__, outcome = outcome, error
            event = ("result" if status == "COMPLETED" else "failure", handle.number, outcome)
            # It may overtake neither the news that it has started, nor a signal's answer.
            self._later(0.05, handle.parent.temporal.send, handle.parent, *event)

    def _carry_out(self, run):
        commands, run.commands = run.commands, []
        for number, future, command in commands:
            if future.done():
                continue
            if isinstance(command, Activity):
                self._schedule(command)
            elif isinstance(command, Timer):
                self._later(max(0, command.until - self.loop.now), self.send, run, "result", number)
            else:
                self._later(self.world.latency(), self._reach_child, run, number, command)

    def _reach_child(self, parent, number, command):
        handle, queue = command.child, self.server.queues[command.child.task_queue]
        run = next((each for each in queue.runs if each.open and each.workflow_id == handle.id), None)
        if command.name == "start":
            if run:
                self.send(parent, "failure", number, WorkflowAlreadyStartedError(handle.id, queue.workflow))
            elif parent.open:
                self.send(parent, "result", number, self.world.start_child(handle, *command.args).id)
        elif not (run and run.handle is handle):
            self.send(parent, "failure", number, ApplicationError("It has closed."))
        else:
            queue.send(run, command.name, *command.args)
            self.send(parent, "result", number)

    # Activities

    def _schedule(self, activity):
        activity.scheduled, activity.planned = self.loop.now, activity.run.looked
        if activity.name not in self.workers[-1].activities:
            # Reporting, which no promise depends on.
            return self._later(self.world.latency(), self._resolve, activity, "result", None)
        if timeout := activity.options.get("schedule_to_close_timeout"):
            self._later(timeout.total_seconds(), self._fail, activity)
        fault, seconds = self.world.reach("plan" if activity.name == "delete_pods" else None) or (None, 0)
        return self._later(self.world.latency() + seconds * bool(fault), self._dispatch, activity, needs_worker=True)

    def _dispatch(self, activity):
        if not (activity.open and activity.run.open):
            return
        worker = self.world.random.choice([worker for worker in self.workers if worker.running])
        attempt = activity.attempt = Attempt(activity, worker, self.loop.now, self.loop.now)
        self.world.counts["waits at rest"] += (
            activity.name == "wait_until_ready" and activity.options["heartbeat_timeout"].total_seconds() > 60
        )
        context = contextvars.Context()
        context.run(PROCESS.set, worker)
        context.run(ATTEMPT.set, attempt)
        attempt.task = self.loop.create_task(self._execute(attempt), context=context)
        context.run(self.world.reach, "begin" if activity.name == "delete_pods" else None)
        self._watch_heartbeat(attempt)

    async def _execute(self, attempt):
        activity, code = attempt.activity, attempt.worker.code
        try:
            function = attempt.worker.activities[activity.name]
            request = code.read(activity.request, _input_type(function.__func__))
            if request is not activity.request:
                self.world.counts[f"inputs that {'today' if code is TODAY else 'the release'} read from the other"] += 1
            result = await function(request)
        except Exception as error:
            self.world.errors.append(error)
            return
        self.world.reach({"delete_pods": "report", "wait_until_ready": "decide"}.get(activity.name))
        await asyncio.sleep(0)
        self._later(self.world.latency(), lambda: attempt.wanted and self._resolve(activity, "result", result))

    def _watch_heartbeat(self, attempt):
        activity = attempt.activity
        if not attempt.wanted:
            return
        if (left := attempt.heard + activity.options["heartbeat_timeout"].total_seconds() - self.loop.now) > 0:
            self._later(left, self._watch_heartbeat, attempt)
        elif activity.options["retry_policy"].maximum_attempts == 1:
            self._fail(activity)
        else:
            activity.attempt, activity.tries = None, activity.tries + 1
            self._later(0.1, self._dispatch, activity, needs_worker=True)

    def _fail(self, activity):
        if activity.open:
            unknown = dict.fromkeys(("scheduled_event_id", "started_event_id", "identity", "retry_state"))
            error = ActivityError("timed out", activity_type=activity.name, activity_id="", **unknown)
            self._resolve(activity, "failure", error)

    def _resolve(self, activity, kind, value):
        activity.open = False
        if activity.name == "wait_until_ready":
            activity.run.looked = activity.scheduled
        self.send(activity.run, kind, activity.number, value)

    def heartbeat(self, attempt):
        if self.loop.now < self.server.down_until:
            return
        if attempt.wanted:
            attempt.heard = self.loop.now
        else:
            # The SDK throttles heartbeats, so the news is slow to come.
            self.loop.call_later(self.world.random.uniform(0, 2), attempt.task.cancel)

    def close(self):
        for worker in self.workers:
            self.loop.thaw(worker)
        for run in self.runs:
            run.close()


@functools.cache
def _input_type(function):
    return next(iter(typing.get_type_hints(function).values()))


def _activity_info():
    attempt = ATTEMPT.get()
    return SimpleNamespace(
        namespace="default",
        workflow_id=attempt.activity.run.workflow_id,
        workflow_run_id=attempt.activity.run.id,
        started_time=date(attempt.started),
        heartbeat_timeout=attempt.activity.options["heartbeat_timeout"],
        task_token=attempt,
    )


def _heartbeat(*_):
    attempt = ATTEMPT.get()
    attempt.activity.run.temporal.heartbeat(attempt)


@contextmanager
def standing_in(server):
    """Puts the model behind the functions of `temporalio.workflow` and `temporalio.activity`."""
    calls = {
        "info": _activity_info,
        "client": lambda: server,
        "heartbeat": _heartbeat,
        "is_worker_shutdown": lambda: False,
        "wait_for_worker_shutdown": lambda: asyncio.Event().wait(),
        "metric_meter": lambda: MetricMeter.noop,
    }
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(workflow, **WORKFLOW_FUNCTIONS))
        stack.enter_context(patch.multiple(activity, **calls))
        yield
