"""The person at the controls of one rollout and its successors, who notes in a story each promise that is made."""

import asyncio
import tempfile
import time
import uuid
from collections import Counter
from datetime import timedelta

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.common import WorkflowIDConflictPolicy

from tests.faults.chaos.patience import PATIENCE, insist, unless_closed
from tests.support.replay import new_replayer
from tests.support.story import CLOSED, Story

# A query that went to a frozen worker is sent again after this long.
QUERY_TIMEOUT = timedelta(seconds=5)


class Person:
    def __init__(self, stage, namespace, dice):
        self._stage, self._namespace, self._dice = stage, namespace, dice
        self._id = namespace
        self._said = None
        self.workflow, self.spec = "StatefulSetRollout", {"namespace": namespace}
        self.story = Story(lag=30)
        self.runs, self.sent = 0, Counter()
        # Each time since which no earlier decision can have begun a pod's turn.
        self.planned, self.started = [], None
        self.notes = []  # (time, text)

    @property
    def handle(self):
        return self._stage.temporal.get_workflow_handle(self._id)

    def note(self, text):
        self.notes.append((time.monotonic(), text))

    async def start(self, **more):
        """Under the last workflow's ID, or a new one."""
        self._id = self._dice.choice((self._id, f"{self._namespace}-{len(self.notes)}"))
        self.note(f"start {self._id}: {self.spec | more}")
        self.runs, self.started = self.runs + 1, time.monotonic()
        if self.runs == 1:
            self.planned.append(self.started)
        self.story.end("closed", self.started)
        options = {"task_queue": self._stage.task_queue, "id_conflict_policy": WorkflowIDConflictPolicy.USE_EXISTING}
        await insist(
            lambda: self._stage.temporal.start_workflow(self.workflow, self.spec | more, id=self._id, **options)
        )

    async def progress(self):
        progress = await insist(lambda: self.handle.query("progress", rpc_timeout=QUERY_TIMEOUT))
        if progress["phase"] in CLOSED:
            self.story.begin("closed", time.monotonic())
        if self._said != (said := "{phase} ({reason}): {message}".format_map(progress)):
            self._said = said
            self.note(f"progress is {said}")
        return progress

    async def wait_for(self, condition, pause=0.1, at_most=None):
        """The first progress that meets the condition, or is closed; or the last within `at_most` seconds."""
        deadline = time.monotonic() + (at_most or PATIENCE)
        while not condition(progress := await self.progress()) and progress["phase"] not in CLOSED:
            if at_most and time.monotonic() > deadline:
                break
            assert time.monotonic() < deadline, f"ending: after {PATIENCE} s the rollout is still {self._said}"
            await asyncio.sleep(pause := min(2 * pause, 3))
        return progress

    async def signal(self, name, *args, to=None):
        self.note(f"signal {name} {list(args) or ''} {to or ''}")
        handle = self._stage.temporal.get_workflow_handle(to or self._id)

        async def send():
            self.sent[name] += 1  # a try that fails may have landed too
            await handle.signal(name, args=args)

        await unless_closed(send)

    async def pause(self):
        await self.signal("pause")
        await self.see_paused()

    async def see_paused(self):
        def is_paused(progress):
            return progress["phase"] == "Paused" and progress["reason"] != "AwaitingApproval"

        if is_paused(await self.wait_for(is_paused)):
            self.story.begin("paused", time.monotonic())

    async def resume(self, *, planned=False):
        """With `planned`, only once a plan has seen the pause, which ends any turn that had begun."""
        if planned and self.workflow == "StatefulSetRollout":
            await self.wait_for(lambda progress: not progress["pendingSignals"])
            self.planned.append(time.monotonic())
        self.story.end("paused", time.monotonic())
        await self.signal("resume")

    async def add_maintenance(self, pod):
        """A successor gets it too, by input."""
        self.spec["maintenance"] = sorted({*self.spec.get("maintenance", ()), pod})
        self.story.begin("maintenance", time.monotonic(), pod)
        await self.signal("add_maintenance", pod)
        progress = await self.wait_for(lambda now: not now["pendingSignals"] and now["reason"] != "Starting")
        if pod in progress["skipped"]:
            self.story.begin("skipped", time.monotonic(), pod)

    async def remove_maintenance(self, pod):
        self.spec["maintenance"].remove(pod)
        for window in ("skipped", "maintenance"):
            self.story.end(window, time.monotonic(), pod)
        await self.signal("remove_maintenance", pod)

    async def terminate(self):
        self.note("terminate")
        await unless_closed(self.handle.terminate)

    async def cancel(self):
        self.note("cancel")
        await unless_closed(self.handle.cancel)
        await self.see_closed()

    async def see_closed(self):
        progress = await self.wait_for(lambda _: False)
        while (await insist(self.handle.describe)).close_time is None:
            await asyncio.sleep(0.1)
        return progress

    async def reset(self):
        """To any workflow task of the latest run. Temporal applies the later signals again."""

        async def points():
            history = await insist(self.handle.fetch_history)
            completed = EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
            return [event.event_id for event in history.events if event.event_type == completed]

        while not (choices := await points()):
            await self.progress()
        run = (await insist(self.handle.describe)).run_id
        request = ResetWorkflowExecutionRequest(
            namespace=self._stage.temporal.namespace,
            workflow_execution=WorkflowExecution(workflow_id=self._id, run_id=run),
            workflow_task_finish_event_id=choices[int(self._dice.random() * len(choices))],
            request_id=str(uuid.uuid4()),
            reason="chaos",
        )
        self.note(f"reset to event {request.workflow_task_finish_event_id}")
        self.runs += 1
        self.story.end("closed", time.monotonic())
        await insist(lambda: self._stage.temporal.workflow_service.reset_workflow_execution(request))

    async def replay(self, workflow_id=None):
        """The problem, if the latest run's history does not replay. That history is kept in a file."""
        handle = self._stage.temporal.get_workflow_handle(workflow_id or self._id)
        if not (history := await unless_closed(handle.fetch_history)):
            return []  # a target whose wave never came
        replayer = new_replayer(self._stage.task_queue)
        if not (failure := (await replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure):
            return []
        with tempfile.NamedTemporaryFile("w", prefix="history-", suffix=".json", delete=False) as file:
            file.write(history.to_json())
        return [f"replay: {file.name} fails with {failure}"]
