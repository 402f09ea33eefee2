"""Following a rollout costs a query only after a change, since Temporal Cloud bills each one."""

import asyncio
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client, Interceptor, OutboundInterceptor
from temporalio.testing import ActivityEnvironment

from steadyroll.activities import watch_targets
from steadyroll.cli.failure import ExitCode
from steadyroll.cli.follow import Follower
from steadyroll.cli.options import ConnectionOptions, Ending
from steadyroll.client import NoWorkerError, Phase, Rollouts, StatefulSetSpec
from steadyroll.waves.activity_types import Watched, WatchInput, digest
from steadyroll.waves.state import Status
from tests.support.rollouts import Run
from tests.support.waiting import TIMEOUT, until

LONG = timedelta(hours=1)


class Calls(Interceptor):
    def __init__(self):
        self.made = Counter()

    def intercept_client(self, next):
        made = self.made

        class Counting(OutboundInterceptor):
            async def query_workflow(self, input):
                made["query"] += 1
                return await super().query_workflow(input)

            async def describe_workflow(self, input):
                made["describe"] += 1
                return await super().describe_workflow(input)

        return Counting(next)

    async def until_none_is_a_query(self, rounds=4):
        """Until so many describes in a row have led to no query."""

        async def quiet():
            before = self.made.copy()
            await until(lambda: self.made["describe"] > before["describe"] + rounds)
            return self.made["query"] == before["query"]

        await until(quiet, show=lambda: self.made)


@pytest.fixture
def calls():
    return Calls()


@pytest.fixture
async def counted(temporal_address, calls):
    return await Client.connect(temporal_address, interceptors=[calls])


async def paused_rollout(cluster, temporal, counted, task_queue):
    """As a client with counted calls sees it, and as one does whose calls are not counted."""
    await cluster.make_set("cache", 1)
    spec = StatefulSetSpec(namespace=cluster.namespace, name="cache", images={"main": "app:v2"}, paused=True)
    rollout = await Rollouts(counted, task_queue, timedelta(seconds=TIMEOUT)).start(spec)
    run = Run(temporal.get_workflow_handle(rollout.workflow_id))
    await run.until(phase="Paused", total=1)
    return rollout, run


async def test_a_command_at_rest_sends_no_query_and_misses_no_change(cluster, temporal, counted, calls, worker):
    rollout, run = await paused_rollout(cluster, temporal, counted, worker.task_queue)
    follower = Follower(ConnectionOptions(), Ending())
    following = asyncio.create_task(follower.follow(rollout))

    async def shows(text):
        # Well before the query that is sent once a minute.
        await until(lambda: follower.progress and text in follower.progress.message, 30, show=lambda: follower.progress)

    await calls.until_none_is_a_query()
    await run.signal("pause", "lunch")
    await shows("lunch")

    first_task = next(each for each in await run.events() if each.HasField("workflow_task_completed_event_attributes"))
    await temporal.workflow_service.reset_workflow_execution(
        ResetWorkflowExecutionRequest(
            namespace=temporal.namespace,
            workflow_execution=WorkflowExecution(workflow_id=rollout.workflow_id),
            workflow_task_finish_event_id=first_task.event_id,
            request_id=cluster.namespace,
        )
    )
    await run.signal("pause", "dinner")
    await shows("dinner")

    await calls.until_none_is_a_query()
    await run.handle.terminate()
    assert await asyncio.wait_for(following, 30) is ExitCode.FAILED
    assert follower.progress.reason == "Terminated"


async def test_an_old_answer_does_not_hide_that_the_worker_is_gone(cluster, temporal, counted, calls, start_worker):
    worker = await start_worker()
    rollout, _ = await paused_rollout(cluster, temporal, counted, worker.task_queue)
    assert (await rollout.progress()).phase is Phase.PAUSED
    worker.kill()
    rollout._queue = replace(rollout._queue, timeout=timedelta(seconds=1))
    for max_age in (timedelta(microseconds=1), LONG):
        with pytest.raises(NoWorkerError):
            await rollout.progress(max_age=max_age)


async def test_the_parent_of_waves_queries_a_child_only_when_it_has_changed(
    cluster, temporal, counted, calls, worker, monkeypatch
):
    rollout, run = await paused_rollout(cluster, temporal, counted, worker.task_queue)
    monkeypatch.setattr(watch_targets._Watch, "_rest", lambda *_: asyncio.sleep(0.05))
    known = digest(Status.of(await rollout.progress()))
    child = Watched(row=0, workflow_id=rollout.workflow_id, run_id=(await run.handle.describe()).run_id, known=known)
    activity = watch_targets.WatchTargets(None)
    watching = asyncio.create_task(ActivityEnvironment(counted).run(activity, WatchInput(targets=(child,))))

    await calls.until_none_is_a_query(rounds=10)
    assert not watching.done()
    await run.signal("no_such_signal")
    assert (await asyncio.wait_for(watching, TIMEOUT)).statuses[0].reason == "BadSignal"
