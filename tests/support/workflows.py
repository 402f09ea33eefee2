"""Reads the histories of a workflow, and ends the workflows that a test leaves open."""

from contextlib import suppress

from temporalio.client import Interceptor, OutboundInterceptor
from temporalio.service import RPCError


class Started(Interceptor):
    """Notes the IDs that a client starts, since a listing shows a new workflow only after a moment."""

    def __init__(self):
        self.ids = set()

    def intercept_client(self, next):
        ids = self.ids

        class Noting(OutboundInterceptor):
            async def start_workflow(self, input):
                handle = await super().start_workflow(input)
                ids.add(handle.id)
                return handle

        return Noting(next)


async def runs_of(temporal, handle):
    """The history of each run, from the first on, through continue-as-new."""
    histories, run_id = [], handle.first_execution_run_id or handle.run_id
    while True:
        histories.append(await temporal.get_workflow_handle(handle.id, run_id=run_id).fetch_history())
        run_id = histories[-1].events[-1].workflow_execution_continued_as_new_event_attributes.new_execution_run_id
        if not run_id:
            return histories


async def terminate_open(client, task_queue, ids=()):
    listed = client.list_workflows(f"TaskQueue = '{task_queue}' AND ExecutionStatus = 'Running'")
    for workflow_id in {*ids, *[each.id async for each in listed]}:
        with suppress(RPCError):  # it has closed already
            await client.get_workflow_handle(workflow_id).terminate("The test is over.")
