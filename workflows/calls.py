"""Makes one call of `before`, `after` or `stepDown`, as an activity or as a child workflow. It never raises."""

import asyncio
from datetime import datetime, timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ChildWorkflowError, WorkflowAlreadyStartedError

from steadyroll.model.actions import HookInput, Workflow
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.activity_types import RUN_ACTION, RunActionInput
from steadyroll.statefulset.calls import Answer, Call


async def make_call(call: Call, namespace: str, lease_name: str, deadline: datetime) -> Answer:
    if call.workflow:
        return await _run_child(call, call.workflow, namespace)
    try:
        answer: Answer = await workflow.execute_activity(
            RUN_ACTION,
            RunActionInput(namespace=namespace, lease_name=lease_name, call=call, deadline=deadline),
            result_type=Answer,
            start_to_close_timeout=call.timeout + timedelta(minutes=1),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=RetryPolicy(maximum_attempts=1),
            summary=f"{call.hook} on {call.pod}"[:150],
        )
    except ActivityError:
        answer = Answer(passed=False, said="the worker did not report back", cut_off=True)
    if answer.cut_off:
        # The request may yet be sent, and a drain may still be running. The next call must not overtake either.
        ends = deadline + (call.timeout if call.hook == "before" else timedelta(0))
        await workflow.sleep(max(ends - workflow.now(), timedelta(milliseconds=1)), summary=f"end of {call.hook}")
    return answer


async def _run_child(call: Call, action: Workflow, namespace: str) -> Answer:
    payload = HookInput(
        namespace=namespace, set=split_pod_name(call.pod)[0], pod=call.pod, hook=call.hook, candidate=call.candidate
    )
    child_id, waits = call.child, workflow.ChildWorkflowCancellationType
    try:
        await workflow.execute_child_workflow(
            action.type,
            payload,
            id=child_id,
            task_queue=action.task_queue,
            result_type=RawValue,
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
            # Only a drain must have ended before anything follows it. Any other may have no worker to cancel it.
            cancellation_type=waits.WAIT_CANCELLATION_COMPLETED if call.hook == "before" else waits.TRY_CANCEL,
            static_summary=f"{call.hook} on {call.pod}"[:150],
        )
    except WorkflowAlreadyStartedError:
        return Answer(passed=False, said=f"an earlier workflow {child_id} is still open")
    except (ChildWorkflowError, asyncio.CancelledError):
        return Answer(passed=False, said=f"workflow {child_id} did not complete")
    return Answer(passed=True)
