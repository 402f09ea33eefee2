"""Works around a fault of Temporal's SDK (seen in 1.38) that can leave a history which does not replay.

To answer a query, a worker replays all events, also those whose workflow task has not completed. It cannot send the
commands that result, yet it keeps the workflow in its cache. If a signal arrives before the task does, that workflow
sees the events one after the other, while every replay sees them together. This is likely just after a worker has died.
"""

from collections.abc import Callable
from dataclasses import dataclass

from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.bridge.proto.workflow_completion import WorkflowActivationCompletion
from temporalio.worker import Worker, WorkflowInstance, WorkflowInstanceDetails
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner


@dataclass(frozen=True, kw_only=True)
class EvictingRunner(SandboxedWorkflowRunner):
    """Evicts a workflow from the cache once it has answered such a query."""

    # The worker is made after its runner.
    worker: Callable[[], Worker]

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        instance = super().create_instance(det)
        activate = instance.activate
        replayed_to: int | None = None

        def activate_and_evict(act: WorkflowActivation) -> WorkflowActivationCompletion:
            nonlocal replayed_to
            if not any(job.HasField("query_workflow") for job in act.jobs):
                replayed_to = act.history_length if act.is_replaying else None
            elif act.history_length == replayed_to:
                # No WorkflowTaskCompleted follows the last replayed events. The SDK has no public way to evict.
                self.worker()._bridge_worker.request_workflow_eviction(act.run_id)
            return activate(act)

        instance.activate = activate_and_evict  # type: ignore[method-assign]
        return instance
