"""One run of a real workflow class, and what `temporalio.workflow` does for it.

As in the SDK, each run has a loop of its own that moves only in workflow tasks, so a reset or an upgrade can replay it.
"""

import asyncio
import itertools
import logging
from dataclasses import dataclass, field
from types import SimpleNamespace

from pydantic_core import to_jsonable_python
from temporalio.common import MetricMeter

from steadyroll.model.progress import Progress
from tests.faults.simulation.clock import EPOCH, Loop, date
from tests.faults.simulation.releases import TODAY


class Continued(BaseException):
    pass


class Nondeterminism(Exception):
    pass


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
    attempt: object = None
    tries: int = 1
    open: bool = True


@dataclass(frozen=True)
class Timer:
    until: float
    name = "timer"


@dataclass(frozen=True)
class ToChild:
    """`name` is "start", "signal" or "cancel"."""

    name: str
    child: "Child"
    args: tuple = ()


@dataclass(frozen=True)
class Task:
    """A workflow task. An event is `(kind, subject, value)`, and a command its number and its name."""

    now: float
    events: list
    commands: list = field(default_factory=list)
    patches: set = field(default_factory=set)


class Child(asyncio.Future):
    """The handle of a child workflow, which stays pending through its cancellation."""

    def __init__(self, parent, workflow_id, task_queue):
        super().__init__(loop=parent.loop)
        self.parent, self.id, self.task_queue, self.first_execution_run_id = parent, workflow_id, task_queue, None
        parent.futures[number := next(parent.numbers)] = self
        self.number = number

    def cancel(self, msg=None):
        self.parent.command(lambda _: ToChild("cancel", self))

    async def signal(self, name, payload):
        await self.parent.command(lambda _: ToChild("signal", self, (name, (payload,))))


class Run:
    current = None

    def __init__(self, temporal, workflow_id, args, former=None, first=None, handle=None):
        """`handle` is that by which a parent knows it."""
        self.temporal, self.workflow_id, self.args, self.former = temporal, workflow_id, args, former
        self.id = f"{temporal.world.prefix}run-{len(temporal.runs)}"
        self.age = next((run.age + 1 for run in temporal.runs if run.id == former), 0)
        self.first, self.handle = first or self.id, handle
        temporal.runs.append(self)
        self.status, self.outcome = "RUNNING", None
        # When the wait that answered last was scheduled: what the run reports was read no sooner.
        self.looked = 0
        self.history, self.inbox, self.task_due = [], [], False
        self.activities, self.loops = {}, []
        self._evict()

    @property
    def open(self):
        return self.status == "RUNNING"

    def _evict(self):
        self.code, self.loop, self.instance, self.main = self.temporal.code, Loop(), None, None
        self.loops.append(self.loop)
        self.futures, self.result_types, self.conditions, self.numbers = {}, {}, [], itertools.count()
        self.commands, self.patches, self.cancelled, self._task, self._done = [], {}, False, None, 0

    def activate(self, now, events):
        self.history.append(task := Task(now, events))
        task.commands.extend(self._do(task, replaying=False))

    def replay(self, history):
        """With the code that the workers have now, which must issue the commands that the history has."""
        self._evict()
        self.history = list(history)
        for task in history:
            if (commands := self._do(task, replaying=True)) != task.commands:
                raise Nondeterminism(f"At {task.now:.3f} {self.id} issued {task.commands}, but replays {commands}.")

    def _do(self, task, *, replaying):
        self.loop.now, Run.current, self._task, self._replaying = task.now, self, task, replaying
        self._done, before = self._done + 1, len(self.commands)
        with self.loop.entered():
            self.instance = self.instance or self.code.workflows[self.temporal.workflow](*self.args)
            for kind, subject, value in sorted(task.events, key=lambda event: event[0] != "signal"):
                self._apply(kind, subject, value)
            while True:
                self.loop.drain()
                self.conditions = [each for each in self.conditions if not each[1].done()]
                if not (met := [future for condition, future in self.conditions if condition()]):
                    break
                for future in met:
                    future.set_result(None)
        return [(number, command.name) for number, _, command in self.commands[before:]]

    def _apply(self, kind, subject, value):
        if kind == "start":
            self.main = self.loop.create_task(self.instance.run(*self.args))
        elif kind == "signal":
            getattr(self.instance, subject)(*value)
        elif kind == "cancel":
            self.cancelled = True
            self.loop.call_soon(self.main.cancel)
        elif (future := self.futures.pop(subject)).done():
            pass
        elif kind == "result":
            future.set_result(self.code.read(value, self.result_types.get(subject)))
        else:
            future.set_exception(value)

    def progress(self):
        Run.current = self
        return TODAY.read(self.instance.progress(), Progress)

    def command(self, make):
        future = self.futures[number := next(self.numbers)] = self.loop.create_future()
        self.commands.append((number, future, make(number)))
        return future

    def close(self):
        Run.current = self
        for loop in self.loops:
            self.loop = loop
            loop.close()

    # What the workflow calls

    def now(self):
        return date(self.loop.now)

    def info(self):
        return SimpleNamespace(
            namespace="default",
            task_queue=self.temporal.world.task_queue,
            workflow_type=self.temporal.workflow,
            workflow_id=self.workflow_id,
            run_id=self.id,
            first_execution_run_id=self.first,
            continued_run_id=self.former,
            parent=self.handle,
            start_time=EPOCH,
            workflow_start_time=EPOCH,
            is_continue_as_new_suggested=self._is_long,
            get_current_history_length=lambda: 6 * self._done,
            get_current_history_size=lambda: 0,
        )

    def _is_long(self):
        # A few times are enough, and real runs are never this short one after another.
        return self._done > self.temporal.world.setup.continue_after and self.age < 3

    def patched(self, name):
        """The first answer holds for the run, as in the SDK."""
        if name not in self.patches and not self._replaying:
            self._task.patches.add(name)
        return self.patches.setdefault(name, name in self._task.patches)

    def cancellation_reason(self):
        return "" if self.cancelled else None

    def continue_as_new(self, args):
        raise Continued(to_jsonable_python(args))

    def start_activity(self, name, request=None, **options):
        def activity(number):
            self.result_types[number] = options.get("result_type")
            # One that is replayed has been scheduled already, with the input in the history.
            return self.activities.setdefault(number, Activity(self, number, name, request, options))

        future = self.command(activity)
        dropped = self.commands[-1][2]
        future.add_done_callback(lambda _: setattr(dropped, "open", False))
        return future

    execute_activity = start_local_activity = execute_local_activity = start_activity

    async def start_child_workflow(self, _, payload, *, id, task_queue, result_type, **__):
        child = Child(self, id, task_queue)
        self.result_types[child.number] = result_type
        child.first_execution_run_id = await self.command(lambda _: ToChild("start", child, (payload,)))
        return child

    def sleep(self, duration, **_):
        return self.command(lambda _: Timer(self.loop.now + duration.total_seconds()))

    async def wait_condition(self, condition, *, timeout=None, **_):
        future = self.loop.create_future()
        self.conditions.append((condition, future))
        if timeout is not None:
            timer = self.sleep(timeout)
            timer.add_done_callback(lambda _: future.done() or future.set_exception(TimeoutError()))
        await future


def _of_run(name):
    return lambda *args, **options: getattr(Run.current, name)(*args, **options)


def _nothing(*_, **__):
    return None


_CALLS = ("now", "info", "patched", "cancellation_reason", "continue_as_new", "sleep", "wait_condition")
_STARTS = ("start_activity", "execute_activity", "start_local_activity", "execute_local_activity")
WORKFLOW_FUNCTIONS = {
    **{name: _of_run(name) for name in (*_CALLS, *_STARTS, "start_child_workflow")},
    "instance": lambda: Run.current.instance,
    "memo": dict,
    "upsert_memo": _nothing,
    "set_current_details": _nothing,
    "metric_meter": lambda: MetricMeter.noop,
    "logger": logging.Logger("workflow", logging.CRITICAL),
}
