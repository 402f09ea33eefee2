"""Ends the workflows that a test leaves open."""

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


async def terminate_open(client, task_queue, ids=()):
    listed = client.list_workflows(f"TaskQueue = '{task_queue}' AND ExecutionStatus = 'Running'")
    for workflow_id in {*ids, *[each.id async for each in listed]}:
        with suppress(RPCError):  # it has closed already
            await client.get_workflow_handle(workflow_id).terminate("The test is over.")
