"""Asks Temporal whether a Lease's holder, or a child workflow that it started, still runs."""

import asyncio
from typing import Literal

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import WorkflowExecutionStatus
from temporalio.api.workflow.v1 import WorkflowExecutionInfo
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.core.lease import Holder
from steadyroll.kube.errors import Unreachable

_OPEN = (
    WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_RUNNING,
    WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_PAUSED,
)


async def holder_status(temporal: Client, holder: Holder, own_run: str | None) -> Literal["open", "closed", "unknown"]:
    async def describe(run_id: str) -> WorkflowExecutionInfo:
        execution = WorkflowExecution(workflow_id=holder.workflow_id, run_id=run_id)
        request = DescribeWorkflowExecutionRequest(namespace=holder.temporal_namespace, execution=execution)
        return (await temporal.workflow_service.describe_workflow_execution(request)).workflow_execution_info

    try:
        # The run itself must be known here: another Temporal may have a workflow of the same ID.
        async with asyncio.timeout(5):
            named, latest = await describe(holder.run_id), await describe("")
    except (RPCError, TimeoutError) as error:
        final = (RPCStatusCode.NOT_FOUND, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.INVALID_ARGUMENT)
        if isinstance(error, RPCError) and error.status in final:
            return "unknown"
        raise Unreachable(f"Temporal does not say whether workflow {holder.workflow_id} still runs") from None
    # Continue-as-new and reset keep the first run's ID. A new workflow under the same ID does not.
    goes_on = latest.first_run_id == named.first_run_id and latest.execution.run_id != own_run
    return "open" if goes_on and latest.status in _OPEN else "closed"


async def is_open(temporal: Client, workflow_id: str) -> bool:
    execution = WorkflowExecution(workflow_id=workflow_id)
    request = DescribeWorkflowExecutionRequest(namespace=temporal.namespace, execution=execution)
    try:
        async with asyncio.timeout(5):
            described = await temporal.workflow_service.describe_workflow_execution(request)
    except (RPCError, TimeoutError) as error:
        return not (isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND)
    return described.workflow_execution_info.status in _OPEN
