"""What the watcher reads from Temporal, and how it starts a rollout."""

from collections.abc import Mapping
from typing import Literal

from temporalio.api.common.v1 import Memo, Payloads, WorkflowType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import StartWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.backends.lease_holder import holder_status
from steadyroll.core.lease import Holder
from steadyroll.model.origin import BY_MEMO, REASON_MEMO
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import REFUSED_AT_START, Reason
from steadyroll.model.target import MEMO_KEY, Target
from steadyroll.temporal_codec import for_workflow
from steadyroll.watcher.decide import LatestRun
from steadyroll.watcher.origin import WATCHER

_TICKET = "ticket"


class Runs:
    def __init__(self, temporal: Client, task_queue: str) -> None:
        self._temporal, self._task_queue = temporal, task_queue

    async def status(self, holder: Holder) -> Literal["open", "closed", "unknown"]:
        return await holder_status(self._temporal, holder, None)

    async def skips(self, holder: Holder) -> Progress | None:
        """The result of a holder that has closed, if it is `CompletedWithSkips`."""
        if holder.temporal_namespace != self._temporal.namespace:
            return None
        try:
            result = await self._temporal.get_workflow_handle(holder.workflow_id, run_id=holder.run_id).result()
        except WorkflowFailureError:
            return None
        return Progress.model_validate(result) if result["phase"] == Phase.COMPLETED_WITH_SKIPS else None

    async def latest(self, target: Target) -> LatestRun | None:
        try:
            run = await self._temporal.get_workflow_handle(target.workflow_id(self._task_queue)).describe()
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return None
            raise
        failure = await self._failure(run.id, run.run_id) if run.status is WorkflowExecutionStatus.FAILED else None
        return LatestRun(
            open=run.close_time is None or run.status is WorkflowExecutionStatus.CONTINUED_AS_NEW,
            ticket=await run.memo_value(_TICKET, None),
            cancelling=run.raw_description.workflow_extended_info.cancel_requested,
            turned_away=failure is not None and failure.type == Reason.LEASE_HELD,
            refusal=failure.message if failure and failure.type in REFUSED_AT_START else None,
        )

    async def start(
        self, workflow: str, target: Target, given: Mapping[str, object], ticket: str, by: str = WATCHER, why: str = ""
    ) -> bool:
        """False if another rollout came first.

        Only the raw call takes a request ID. With it, a second worker's start is void even after the first has closed.
        """
        workflow_id = target.workflow_id(self._task_queue)
        memos = {MEMO_KEY: workflow_id, _TICKET: ticket, BY_MEMO: by, REASON_MEMO: why}
        payload, *encoded = await for_workflow(self._temporal, workflow_id).encode([given, *memos.values()])
        request = StartWorkflowExecutionRequest(
            namespace=self._temporal.namespace,
            workflow_id=workflow_id,
            workflow_type=WorkflowType(name=workflow),
            task_queue=TaskQueue(name=self._task_queue),
            input=Payloads(payloads=[payload]),
            memo=Memo(fields=dict(zip(memos, encoded, strict=True))),
            identity=self._temporal.identity,
            request_id=ticket,
        )
        try:
            await self._temporal.workflow_service.start_workflow_execution(request)
        except RPCError as error:
            if error.status == RPCStatusCode.ALREADY_EXISTS:
                return False
            raise
        return True

    async def _failure(self, workflow_id: str, run_id: str) -> ApplicationError | None:
        try:
            await self._temporal.get_workflow_handle(workflow_id, run_id=run_id).result()
        except WorkflowFailureError as failure:
            return failure.cause if isinstance(failure.cause, ApplicationError) else None
        return None
