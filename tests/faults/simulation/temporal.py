"""A model of Temporal, which runs the real workflow class and the real activities.

As in the SDK, each run has a loop of its own that moves only in workflow tasks, so a reset can replay it.
"""

import asyncio
import contextvars
import itertools
import logging
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import patch

from pydantic_core import to_jsonable_python
from temporalio import activity, workflow
from temporalio.api.enums.v1 import WorkflowExecutionStatus
from temporalio.common import MetricMeter
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.workflows.statefulset import StatefulSetRollout
from tests.faults.simulation.clock import EPOCH, PROCESS, Loop, Process, date

ATTEMPT = contextvars.ContextVar("attempt")
# Few schedules have more than 100.
_MAX_TASKS = 600


class Livelock(Exception):
    pass


class _Continued(BaseException):
    pass


@dataclass(eq=False)
class Worker(Process):
    activities: dict = field(default_factory=dict)
    dead: bool = False


@dataclass(eq=False)
class Activity:
    run: "Run"
    number: int
    name: str
    request: object
    options: dict
    scheduled: float = 0
    # The plan that asked for it was made no sooner.
    planned: float = 0
    attempt: "Attempt | None" = None
    open: bool = True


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


class Run:
    """One run of a workflow. An event is `(kind, subject, value)`."""

    current = None

    def __init__(self, temporal, workflow_id, args, former=None, first=None):
        self.temporal, self.workflow_id, self.args, self.former = temporal, workflow_id, args, former
        self.id = f"run-{len(temporal.runs)}"
        self.age = next((run.age + 1 for run in temporal.runs if run.id == former), 0)
        self.first = first or self.id
        temporal.runs.append(self)
        self.open, self.terminated, self.cancelled = True, False, False
        # When the wait that answered last was scheduled: what the run reports was read no sooner.
        self.looked = 0
        self.loop, self.instance, self.main = Loop(), None, None
        self.history, self.inbox, self.commands, self.task_due = [], [], [], False
        self.futures, self.conditions, self.numbers = {}, [], itertools.count()

    def activate(self, now, events):
        self.history.append((now, events))
        self.loop.now, Run.current = now, self
        with self.loop.entered():
            self.instance = self.instance or StatefulSetRollout(*self.args)
            for kind, subject, value in sorted(events, key=lambda event: event[0] != "signal"):
                self._apply(kind, subject, value)
            while True:
                self.loop.drain()
                self.conditions = [each for each in self.conditions if not each[1].done()]
                if not (met := [future for condition, future in self.conditions if condition()]):
                    break
                for future in met:
                    future.set_result(None)

    def _apply(self, kind, subject, value):
        if kind == "start":
            self.main = self.loop.create_task(self.instance.run(*self.args))
        elif kind == "signal":
            getattr(self.instance, subject)(*value)
        elif kind == "cancel":
            self.cancelled = True
            self.loop.call_soon(self.main.cancel)
        elif not (future := self.futures.pop(subject)).done():
            future.set_result(value) if kind == "result" else future.set_exception(value)

    def progress(self):
        Run.current = self
        return self.instance.progress()

    def _command(self, make):
        future = self.futures[number := next(self.numbers)] = self.loop.create_future()
        self.commands.append((number, future, make(number)))
        return future

    # What the workflow calls

    def now(self):
        return date(self.loop.now)

    def info(self):
        return SimpleNamespace(
            namespace="default",
            task_queue="steadyroll",
            workflow_type="StatefulSetRollout",
            workflow_id=self.workflow_id,
            run_id=self.id,
            first_execution_run_id=self.first,
            continued_run_id=self.former,
            parent=None,
            start_time=EPOCH,
            workflow_start_time=EPOCH,
            is_continue_as_new_suggested=self._is_long,
        )

    def _is_long(self):
        # A few times are enough, and real runs are never this short one after another.
        return len(self.history) > self.temporal.world.setup.continue_after and self.age < 3

    def cancellation_reason(self):
        return "" if self.cancelled else None

    def continue_as_new(self, args):
        raise _Continued(to_jsonable_python(args))

    def start_activity(self, name, request=None, **options):
        return self._command(lambda number: Activity(self, number, name, request, options))

    execute_activity = start_local_activity = execute_local_activity = start_activity

    def sleep(self, duration, **_):
        return self._command(lambda _: self.loop.now + duration.total_seconds())

    async def wait_condition(self, condition, *, timeout=None, **_):
        future = self.loop.create_future()
        self.conditions.append((condition, future))
        if timeout is not None:
            timer = self.sleep(timeout)
            timer.add_done_callback(lambda _: future.done() or future.set_exception(TimeoutError()))
        await future


class Temporal:
    def __init__(self, world):
        self.world, self.loop = world, world.loop
        self.runs, self.workers, self.down_until, self.tasks = [], [], 0, 0

    def _later(self, delay, callback, *args, needs_worker=False):
        def due():
            if self.loop.now < self.down_until:
                self.loop.after(self.down_until - self.loop.now, due)
            elif needs_worker and not any(worker.running for worker in self.workers):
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
        run.open, run.terminated = False, True

    def reset(self, old, task):
        """Replay up to a workflow task, and do that one again. Later signals are applied again, as by default."""
        self.terminate(old)
        run = Run(self, old.workflow_id, old.args, old.former, old.first)
        for now, events in old.history[:task]:
            run.activate(now, events)
        later = [*(event for _, events in old.history[task + 1 :] for event in events), *old.inbox]
        again = [*old.history[task][1], *(event for event in later if event[0] == "signal")]
        answered = {subject for kind, subject, _ in again if kind in ("result", "failure")}
        run.commands = [command for command in run.commands if command[0] not in answered]
        self._carry_out(run)
        for event in again:
            self.send(run, *event)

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
        else:
            run.open = False
            error = None if run.main.cancelled() else run.main.exception()
            if isinstance(error, _Continued):
                self.world.counts["continue-as-new"] += 1
                self.start(run.workflow_id, *error.args[0], former=run.id, first=run.first)
                return
            if error and not isinstance(error, ApplicationError):
                raise error
        self.world.operator.hear(run)

    def _carry_out(self, run):
        commands, run.commands = run.commands, []
        for number, future, command in commands:
            if future.done():
                continue
            if isinstance(command, Activity):
                future.add_done_callback(lambda _, dropped=command: setattr(dropped, "open", False))
                self._schedule(command)
            else:
                self._later(max(0, command - self.loop.now), self.send, run, "result", number)

    # Activities

    def _schedule(self, activity):
        activity.scheduled, activity.planned = self.loop.now, activity.run.looked
        if activity.name not in self.workers[0].activities:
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
        context = contextvars.Context()
        context.run(PROCESS.set, worker)
        context.run(ATTEMPT.set, attempt)
        attempt.task = self.loop.create_task(self._execute(attempt), context=context)
        context.run(self.world.reach, "begin" if activity.name == "delete_pods" else None)
        self._watch_heartbeat(attempt)

    async def _execute(self, attempt):
        activity = attempt.activity
        try:
            result = await attempt.worker.activities[activity.name](activity.request)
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
            activity.attempt = None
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

    # What an activity calls

    def heartbeat(self, attempt):
        if self.loop.now < self.down_until:
            return
        if attempt.wanted:
            attempt.heard = self.loop.now
        else:
            # The SDK throttles heartbeats, so the news is slow to come.
            self.loop.call_later(self.world.random.uniform(0, 2), attempt.task.cancel)

    async def _call(self):
        await asyncio.sleep(self.world.latency())
        if self.loop.now < self.down_until:
            raise RPCError("unavailable", RPCStatusCode.UNAVAILABLE, b"")

    def get_async_activity_handle(self, task_token):
        async def heartbeat():
            await self._call()
            if not task_token.wanted:
                raise RPCError("not found", RPCStatusCode.NOT_FOUND, b"")
            task_token.heard = self.loop.now
            self.world.reach("confirm" if task_token.activity.name == "delete_pods" else None)
            await asyncio.sleep(self.world.latency())

        return SimpleNamespace(heartbeat=heartbeat)

    @property
    def workflow_service(self):
        return self

    async def describe_workflow_execution(self, request):
        await self._call()
        asked = request.execution
        run = [each for each in self.runs if each.workflow_id == asked.workflow_id and asked.run_id in ("", each.id)][
            -1
        ]
        status = WorkflowExecutionStatus.Value(f"WORKFLOW_EXECUTION_STATUS_{'RUNNING' if run.open else 'COMPLETED'}")
        info = SimpleNamespace(first_run_id=run.first, execution=SimpleNamespace(run_id=run.id), status=status)
        return SimpleNamespace(workflow_execution_info=info)

    def close(self):
        for worker in self.workers:
            self.loop.thaw(worker)
        for run in self.runs:
            Run.current = run
            run.loop.close()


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


def _of_run(name):
    return lambda *args, **options: getattr(Run.current, name)(*args, **options)


def _nothing(*_, **__):
    return None


_CALLS = ("now", "info", "cancellation_reason", "continue_as_new", "sleep", "wait_condition")
_STARTS = ("start_activity", "execute_activity", "start_local_activity", "execute_local_activity")
_WORKFLOW = {
    **{name: _of_run(name) for name in (*_CALLS, *_STARTS)},
    "patched": lambda _: True,
    "instance": lambda: Run.current.instance,
    "memo": dict,
    "upsert_memo": _nothing,
    "set_current_details": _nothing,
    "metric_meter": lambda: MetricMeter.noop,
    "logger": logging.Logger("workflow", logging.CRITICAL),
}


@contextmanager
def standing_in(temporal):
    """Puts the model behind the functions of `temporalio.workflow` and `temporalio.activity`."""
    calls = {
        "info": _activity_info,
        "client": lambda: temporal,
        "heartbeat": lambda: temporal.heartbeat(ATTEMPT.get()),
        "is_worker_shutdown": lambda: False,
        "wait_for_worker_shutdown": lambda: asyncio.Event().wait(),
        "metric_meter": lambda: MetricMeter.noop,
    }
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(workflow, **_WORKFLOW))
        stack.enter_context(patch.multiple(activity, **calls))
        yield
