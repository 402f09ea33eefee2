"""Replays a history against today's workflows."""

from dataclasses import replace

from temporalio.worker import Interceptor, Replayer, WorkflowInboundInterceptor, WorkflowOutboundInterceptor

from steadyroll.workflows.catalog import RUNNER, WORKFLOWS
from steadyroll.workflows.payloads import DATA_CONVERTER


def new_replayer(task_queue=None):
    """The SDK makes up a task queue. A rollout that was started with its memo needs its own, which the memo names."""
    interceptors = [_on(task_queue)] if task_queue else []
    return Replayer(
        workflows=WORKFLOWS, workflow_runner=RUNNER, data_converter=DATA_CONVERTER, interceptors=interceptors
    )


def _on(task_queue):
    class Outbound(WorkflowOutboundInterceptor):
        def info(self):
            return replace(super().info(), task_queue=task_queue)

    class Inbound(WorkflowInboundInterceptor):
        def init(self, outbound):
            super().init(Outbound(outbound))

    class OnTaskQueue(Interceptor):
        def workflow_interceptor_class(self, _):
            return Inbound

    return OnTaskQueue()
