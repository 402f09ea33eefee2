"""A user's own worker, whose workflow `Hook` is started by actions. A test decides when and how each ends."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.support.waiting import until


@workflow.defn
class Hook:
    def __init__(self):
        self.released = False

    @workflow.run
    async def run(self, given: dict):
        options = {"start_to_close_timeout": timedelta(minutes=1), "retry_policy": RetryPolicy(maximum_attempts=1)}
        try:
            if await workflow.execute_activity("begin", given, **options):
                await workflow.wait_condition(lambda: self.released)
        # A test sees the call before `begin` has returned, so a cancel may land in that activity.
        except (asyncio.CancelledError, ActivityError) as error:
            if is_cancelled_exception(error):
                await workflow.execute_activity("note_cancelled", f"{given['hook']} {given['pod']}", **options)
            raise
        return b"a result that is not JSON"

    @workflow.signal
    def release(self):
        self.released = True


class StorageTeam:
    def __init__(self, cluster, temporal):
        self.cluster, self.temporal, self.task_queue = cluster, temporal, f"{cluster.namespace}-storage"
        self.action = {"workflow": {"type": "Hook", "taskQueue": self.task_queue}}
        self.flag = f"--hook-task-queues={self.task_queue}"
        # Each is like "before cache-2". A call that is `held` waits for `release`.
        self.log, self.held, self.failing = [], set(), set()
        self.inputs, self._ids = [], {}

    @asynccontextmanager
    async def working(self):
        activities = [self.begin, self.note_cancelled]
        runner = UnsandboxedWorkflowRunner()
        async with Worker(
            self.temporal, task_queue=self.task_queue, workflows=[Hook], activities=activities, workflow_runner=runner
        ):
            yield self

    async def sees(self, call, times=1):
        await until(lambda: self.log.count(call) >= times, show=lambda: self.log)

    async def release(self, call):
        self.held.discard(call)
        await self.temporal.get_workflow_handle(self._ids[call]).signal("release")

    @activity.defn
    async def begin(self, given: dict) -> bool:
        call = f"{given['hook']} {given['pod']}"
        self._ids[call], held = activity.info().workflow_id, call in self.held
        self.inputs.append(given)
        self.log.append(call)
        if call in self.failing:
            raise RuntimeError("a secret of the storage team")
        if given["hook"] == "stepDown":
            await self.cluster.label(given["pod"], {"role": None}, "pods")
            await self.cluster.label(given["candidate"], {"role": "primary"}, "pods")
        return held

    @activity.defn
    async def note_cancelled(self, call: str) -> None:
        if call in self.held:
            self.log.append(f"cancelled {call}")
