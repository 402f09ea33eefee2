"""A user's own worker, whose workflow `Hook` drains, undrains or hands over in the database of its namespace."""

import asyncio
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

_TRY = timedelta(seconds=10)


@workflow.defn
class Hook:
    @workflow.run
    async def run(self, given: dict):
        # Like any drain, it must have no effect once it has ended.
        waits = workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED
        await workflow.execute_activity("act", given, start_to_close_timeout=_TRY, cancellation_type=waits)


def hook_worker(temporal, task_queue, databases):
    @activity.defn
    async def act(given: dict) -> None:
        async with asyncio.timeout(_TRY.total_seconds() / 2):
            database = databases.get(given["namespace"])
            if not (database and await database.run_hook(given["hook"], given["pod"], given.get("candidate"))):
                raise ApplicationError(f"{given['pod']} does not answer", non_retryable=True)

    runner = UnsandboxedWorkflowRunner()
    return Worker(temporal, task_queue=task_queue, workflows=[Hook], activities=[act], workflow_runner=runner)
