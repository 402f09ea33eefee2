"""Starts one child of a `WaveRollout`, and reads how it ended."""

from typing import Any

from temporalio import workflow
from temporalio.exceptions import ApplicationError, CancelledError, ChildWorkflowError

from steadyroll.model.origin import BY_MEMO, REASON_MEMO, text_of
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.target import MEMO_KEY
from steadyroll.waves.rollback import TERMINATED, undo_of
from steadyroll.waves.state import State, Status

ChildHandle = workflow.ChildWorkflowHandle[Any, Progress]


async def start_child(state: State, index: int) -> ChildHandle:
    """Under the target's usual ID, so that Temporal refuses it while another rollout is open there."""
    row, memo, parent = state.rows[index], workflow.memo(), str(state.spec.target)
    _, spec = state.spec.rollout(row.wave, row.place)
    reason = (
        f"Rollback of {parent}" if row.undo else text_of(memo.get(REASON_MEMO)) or f"Wave {row.wave + 1} of {parent}"
    )
    return await workflow.start_child_workflow(
        "StatefulSetRollout",
        undo_of(spec, row.rollout.status) if row.undo else spec.model_dump(mode="json"),
        id=row.workflow_id,
        task_queue=row.task_queue,
        result_type=Progress,
        memo={MEMO_KEY: row.workflow_id, BY_MEMO: text_of(memo.get(BY_MEMO)) or parent, REASON_MEMO: reason},
        # Terminating a child could leave a pod owed or drained.
        parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        cancellation_type=workflow.ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
        static_summary=f"{'Undo' if row.undo else 'Wave'} {row.wave + 1}",
    )


def status_at_end(child: ChildHandle) -> Status | None:
    """None if it was cancelled, which leaves no result."""
    try:
        return Status.of(child.result())
    except ChildWorkflowError as error:
        cause = error.cause
    if isinstance(cause, CancelledError):
        return None
    if not isinstance(cause, ApplicationError):
        message = "Its workflow was terminated, and could not tidy up. A later rollout or release does."
        return Status(phase=Phase.CANCELLED, reason=TERMINATED, message=message)
    unknown = Progress(phase=Phase.FAILED, reason=Reason.INTERNAL_ERROR, message=str(cause))
    return Status.of(Progress.model_validate(cause.details[0]) if cause.details else unknown)
