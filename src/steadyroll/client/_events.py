"""Fetches the events of a workflow's runs, with their payloads decoded."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from temporalio.api.common.v1 import Payload, WorkflowExecution
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import (
    GetWorkflowExecutionHistoryRequest,
    GetWorkflowExecutionHistoryReverseRequest,
)
from temporalio.converter import (
    ActivitySerializationContext,
    PayloadCodec,
    SerializationContext,
    WithSerializationContext,
    WorkflowSerializationContext,
)
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.client._queue import Queue

# Enough events to hold a rollout's last decision.
_TAIL = 60
# For each call of a codec, which may be a server with a limit on a request's size.
_PAYLOADS_AT_ONCE = 100


@dataclass(frozen=True)
class Events:
    """Of the runs under one workflow ID. A run that Temporal no longer keeps has none."""

    queue: Queue
    workflow_id: str

    async def first(self, run_id: str) -> HistoryEvent | None:
        """Not decoded."""
        return next(iter((await self._page(run_id, size=1))[0]), None)

    async def all(self, run_id: str) -> list[HistoryEvent]:
        events, token = await self._page(run_id)
        while token:
            more, token = await self._page(run_id, token=token)
            events += more
        return await self.decoded(events)

    async def last(self, run_id: str) -> list[HistoryEvent]:
        """Not decoded."""
        request = GetWorkflowExecutionHistoryReverseRequest(
            namespace=self.queue.temporal.namespace, execution=self._execution(run_id), maximum_page_size=_TAIL
        )
        async with self.queue.asking():
            try:
                reply = await self.queue.temporal.workflow_service.get_workflow_execution_history_reverse(
                    request, retry=True
                )
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    raise
                return []
        return list(reply.history.events)[:_TAIL][::-1]

    async def decoded(self, events: list[HistoryEvent]) -> list[HistoryEvent]:
        """In place. The first event must be a start."""
        codec = self.queue.temporal.data_converter.payload_codec
        if codec is None or not events:
            return events
        by_codec: dict[int, tuple[PayloadCodec, list[Payload]]] = {}
        for context, payloads in self._payloads(events):
            own = codec.with_context(context) if isinstance(codec, WithSerializationContext) else codec
            by_codec.setdefault(id(own), (own, []))[1].extend(payloads)
        for own, payloads in by_codec.values():
            for at in range(0, len(payloads), _PAYLOADS_AT_ONCE):
                batch = payloads[at : at + _PAYLOADS_AT_ONCE]
                async with self.queue.asking():
                    for payload, plain in zip(batch, await own.decode(batch), strict=True):
                        payload.CopyFrom(plain)
        return events

    def _payloads(self, events: Sequence[HistoryEvent]) -> Iterator[tuple[SerializationContext, Iterable[Payload]]]:
        """A codec may have a key for each workflow or activity, so it gets the context that the worker gave it."""
        namespace = self.queue.temporal.namespace
        own = WorkflowSerializationContext(namespace=namespace, workflow_id=self.workflow_id)
        started = events[0].workflow_execution_started_event_attributes
        contexts: dict[int, SerializationContext] = {}
        for event in events:
            name = event.WhichOneof("attributes") or ""
            fields = getattr(event, name, None)
            context: SerializationContext | None = own
            if name == "activity_task_scheduled_event_attributes":
                scheduled = event.activity_task_scheduled_event_attributes
                context = contexts[event.event_id] = ActivitySerializationContext(
                    namespace=namespace,
                    workflow_id=self.workflow_id,
                    workflow_type=started.workflow_type.name,
                    activity_id=scheduled.activity_id,
                    activity_type=scheduled.activity_type.name,
                    activity_task_queue=scheduled.task_queue.name,
                    is_local=False,
                )
            elif name == "start_child_workflow_execution_initiated_event_attributes":
                child = event.start_child_workflow_execution_initiated_event_attributes.workflow_id
                context = contexts[event.event_id] = WorkflowSerializationContext(namespace, child)
            elif name == "activity_task_completed_event_attributes":
                context = contexts.get(event.activity_task_completed_event_attributes.scheduled_event_id)
            elif name.startswith("child_workflow_execution_"):
                context = contexts.get(getattr(fields, "initiated_event_id", 0))
            elif not name.startswith("workflow_execution_") or "continued_as_new" in name:
                continue
            if context:
                yield context, _payloads_in(fields)

    async def _page(self, run_id: str, *, size: int = 0, token: bytes = b"") -> tuple[list[HistoryEvent], bytes]:
        request = GetWorkflowExecutionHistoryRequest(
            namespace=self.queue.temporal.namespace,
            execution=self._execution(run_id),
            maximum_page_size=size,
            next_page_token=token,
        )
        async with self.queue.asking():
            try:
                reply = await self.queue.temporal.workflow_service.get_workflow_execution_history(request, retry=True)
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    raise
                return [], b""
        return list(reply.history.events), reply.next_page_token

    def _execution(self, run_id: str) -> WorkflowExecution:
        return WorkflowExecution(workflow_id=self.workflow_id, run_id=run_id)


def _payloads_in(attributes: object) -> Iterator[Payload]:
    for field in ("input", "result"):
        if payloads := getattr(attributes, field, None):
            yield from payloads.payloads
    if memo := getattr(attributes, "memo", None):
        yield from memo.fields.values()
    if failure := getattr(attributes, "failure", None):
        yield from failure.application_failure_info.details.payloads
