"""A task queue: who polls it, and how long an answer may take."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecution
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.client._caller import default_caller, with_identity
from steadyroll.client._errors import NoWorkerError, UnreachableError
from steadyroll.temporal_codec import WAY_OUT, CodecError
from steadyroll.temporal_settings import described, proxy_failure

# Seconds between two tries.
POLL = 0.05
# A worker's long poll lasts a minute, and Temporal lists it for some minutes after it has died.
_POLLED_LATELY = timedelta(seconds=90)


@dataclass(frozen=True)
class Queue:
    temporal: Client
    name: str
    timeout: timedelta
    # Who starts and steers, if not the default.
    by: str = ""

    @property
    def sender(self) -> Client:
        """Temporal records its identity with each start, signal and cancellation."""
        return with_identity(self.temporal, self.by or default_caller(self.temporal))

    @property
    def address(self) -> str:
        config = self.temporal.service_client.config
        return described(config.target_host, config.http_connect_proxy_config)

    @asynccontextmanager
    async def asking(self) -> AsyncIterator[None]:
        """Limits the time, and turns a failure of Temporal into `UnreachableError`."""
        try:
            async with asyncio.timeout(self.timeout.total_seconds()):
                with decoding():
                    yield
        except (RPCError, TimeoutError) as error:
            raise no_temporal(self.address, error) from error

    async def describe(self, workflow_id: str, run_id: str | None = None) -> WorkflowExecution | None:
        """None if Temporal has no such workflow. It may be on any task queue."""
        async with self.asking():
            try:
                return await self.temporal.get_workflow_handle(workflow_id, run_id=run_id).describe()
            except RPCError as error:
                if error.status is RPCStatusCode.NOT_FOUND and not _is_about_namespace(error):
                    return None
                raise

    async def polls(self) -> dict[str, datetime]:
        """By worker, its last poll, if that was lately; or `NoWorkerError`. One that is starting gets a moment."""
        request = DescribeTaskQueueRequest(
            namespace=self.temporal.namespace,
            task_queue=TaskQueue(name=self.name),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        deadline = time.monotonic() + self.timeout.total_seconds() / 5
        while True:
            async with self.asking():
                pollers = (await self.temporal.workflow_service.describe_task_queue(request)).pollers
            since = datetime.now(UTC) - _POLLED_LATELY
            if polls := {
                each.identity: at for each in pollers if (at := each.last_access_time.ToDatetime(UTC)) > since
            }:
                return polls
            if time.monotonic() > deadline:
                raise self.no_worker()
            await asyncio.sleep(4 * POLL)

    def no_worker(self) -> NoWorkerError:
        return NoWorkerError(
            f"No worker answers on task queue {self.name}. Start one with 'steadyroll worker', "
            "or name the right task queue."
        )


def literal(text: str) -> str:
    """For the query of a listing."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _is_about_namespace(error: RPCError) -> bool:
    return any(each.type_url.endswith("NamespaceNotFoundFailure") for each in error.grpc_status.details)


@contextmanager
def decoding() -> Iterator[None]:
    """Turns a codec that fails, or is missing, into `UnreachableError`."""
    try:
        yield
    except CodecError as error:
        raise UnreachableError(f"{error}.") from error
    except KeyError as error:
        if "Unknown payload encoding" not in str(error):
            raise
        raise needs_codec() from error


def needs_codec() -> UnreachableError:
    return UnreachableError(f"A rollout's payloads need the codec that its worker has. {WAY_OUT}.")


def no_temporal(address: str, error: Exception) -> UnreachableError:
    away = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED)
    if isinstance(error, RPCError) and error.status not in away:
        said = error.message.rstrip(".")
        return UnreachableError(f"Temporal at {address} says: {said}. Check TEMPORAL_NAMESPACE and the credentials.")
    if "proxy" in address.split() and (why := proxy_failure(str(error))):
        return UnreachableError(f"Temporal at {address} does not answer: {why}.")
    text = str(error).lower()
    if any(word in text for word in ("certificate", "tls", "unauthenticated", "permission")):
        return UnreachableError(f"Temporal at {address} refuses the connection ({error}). Check the TLS settings.")
    return UnreachableError(
        f"Temporal at {address} does not answer. Set TEMPORAL_ADDRESS, or run 'steadyroll worker --local'."
    )
