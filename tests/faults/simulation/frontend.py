"""The model of Temporal as its client sees it, across all task queues. The real activities call this."""

import asyncio
import random
from datetime import UTC, datetime
from types import SimpleNamespace

from pydantic_core import to_jsonable_python
from temporalio.api.taskqueue.v1 import PollerInfo
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode

from tests.faults.simulation.clock import date


class Frontend:
    namespace = "default"
    service_client = SimpleNamespace(config=SimpleNamespace(target_host="the model", http_connect_proxy_config=None))

    def __init__(self, loop, seed):
        self.loop, self._random = loop, random.Random(seed)
        self.queues, self.down_until = {}, 0

    @property
    def runs(self):
        return [run for queue in self.queues.values() for run in queue.runs]

    def open_children(self, parent):
        return [run for run in self.runs if run.open and run.handle and run.handle.parent is parent]

    async def call(self):
        await asyncio.sleep(self._random.uniform(0.002, 0.02))
        if self.loop.now < self.down_until:
            raise RPCError("unavailable", RPCStatusCode.UNAVAILABLE, b"")

    async def find(self, workflow_id, run_id):
        await self.call()
        if runs := [run for run in self.runs if run.workflow_id == workflow_id and run_id in (None, "", run.id)]:
            return runs[-1]
        raise _not_found()

    def get_async_activity_handle(self, task_token):
        world = task_token.activity.run.temporal.world

        async def heartbeat():
            await self.call()
            if not task_token.wanted:
                raise _not_found()
            task_token.heard = self.loop.now
            world.reach("confirm" if task_token.activity.name == "delete_pods" else None)
            await asyncio.sleep(world.latency())

        return SimpleNamespace(heartbeat=heartbeat)

    def get_workflow_handle(self, workflow_id, run_id=None):
        return _Handle(self, workflow_id, run_id)

    async def list_workflows(self, _):
        """The open rollouts of sets."""
        await self.call()
        for run in self.runs:
            if run.open and run.temporal.workflow == "StatefulSetRollout":
                yield _described(run)

    @property
    def workflow_service(self):
        return self

    async def describe_workflow_execution(self, request):
        run = await self.find(request.execution.workflow_id, request.execution.run_id)
        return SimpleNamespace(workflow_execution_info=_described(run).raw_info)

    async def describe_task_queue(self, request):
        """A dead worker counts for 90 s, and none is away for that long."""
        await self.call()
        return SimpleNamespace(pollers=[PollerInfo(identity="worker", last_access_time=datetime.now(UTC))])

    async def get_workflow_execution_history(self, request, **_):
        await self.call()
        raise _not_found()


class _Handle:
    def __init__(self, frontend, workflow_id, run_id):
        self._frontend, self._ids = frontend, (workflow_id, run_id)

    async def describe(self):
        return _described(await self._frontend.find(*self._ids))

    async def query(self, _):
        """As in Temporal, the answer takes in each event from before the query."""
        run = await self._frontend.find(*self._ids)
        while not run.temporal.has_worker or (run.open and run.task_due):
            await asyncio.sleep(0.02 if run.temporal.has_worker else 0.25)
        if not run.instance:
            raise RPCError("no workflow task has completed", RPCStatusCode.FAILED_PRECONDITION, b"")
        progress = run.progress()
        await self._frontend.call()
        return progress

    async def result(self, follow_runs=True):
        run = await self._frontend.find(*self._ids)
        while run.open or run.status == "CONTINUED_AS_NEW":
            await asyncio.sleep(0.5)
            run = next((each for each in run.temporal.runs if each.former == run.id), run)
        if run.status != "COMPLETED":
            raise WorkflowFailureError(cause=run.outcome)
        return to_jsonable_python(run.outcome)

    async def fetch_history_events(self, **_):
        """Only the event by which a run continued as new."""
        run = await self._frontend.find(*self._ids)
        run_id = next(each.id for each in run.temporal.runs if each.former == run.id)
        following = SimpleNamespace(new_execution_run_id=run_id)
        yield SimpleNamespace(workflow_execution_continued_as_new_event_attributes=following)


def _described(run):
    world, status = run.temporal.world, WorkflowExecutionStatus[run.status]

    async def memo_value(*_):
        return world.usual_id

    return SimpleNamespace(
        id=run.workflow_id,
        run_id=run.id,
        task_queue=world.task_queue,
        status=status,
        start_time=date(0),
        close_time=None if run.open else date(world.loop.now),
        memo_value=memo_value,
        # As in Temporal, an event that waits for a workflow task is not in the history yet.
        history_length=len(run.history),
        raw_description=SimpleNamespace(
            HasField=lambda _, busy=run.open and run.task_due: busy,
            pending_activities=[
                SimpleNamespace(activity_id=each.number, attempt=each.tries)
                for each in run.activities.values()
                if each.open
            ],
        ),
        raw_info=SimpleNamespace(first_run_id=run.first, execution=SimpleNamespace(run_id=run.id), status=status),
    )


def _not_found():
    return RPCError("not found", RPCStatusCode.NOT_FOUND, b"")
