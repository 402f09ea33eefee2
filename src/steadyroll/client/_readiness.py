"""Whether the target of a wave can start: its task queue has a worker, and it has no open rollout."""

from collections.abc import Mapping
from contextlib import suppress

from temporalio.service import RPCError, RPCStatusCode

from steadyroll.client._errors import UnreachableError
from steadyroll.client._queue import Queue, decoding
from steadyroll.model.target import MEMO_KEY


async def open_rollouts(queue: Queue) -> dict[str, str]:
    """On every task queue: the workflow IDs of the open rollouts, by their targets' usual ones."""
    found, query = {}, "WorkflowType = 'StatefulSetRollout' AND ExecutionStatus = 'Running'"
    async with queue.asking():
        async for run in queue.temporal.list_workflows(query):
            # Another team's task queue may have another key.
            with suppress(UnreachableError), decoding():
                found[str(await run.memo_value(MEMO_KEY, ""))] = run.id
    return found


async def obstacle(queue: Queue, usual_id: str, listed: Mapping[str, str]) -> str | None:
    """Names the target's open rollout, if it has one. Raises `NoWorkerError`."""
    await queue.polls()
    # A listing may lag, both ways.
    for workflow_id in {usual_id, listed.get(usual_id, usual_id)}:
        async with queue.asking():
            try:
                if not (await queue.temporal.get_workflow_handle(workflow_id).describe()).close_time:
                    return f"It has an open rollout, workflow {workflow_id[:400]}. Let that end, or cancel it."
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    raise
    return None
