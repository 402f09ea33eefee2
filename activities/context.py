"""An activity's link to Temporal: who it works for, what time it is there, and whether it is still wanted."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from steadyroll.backends.clients import Clients
from steadyroll.backends.lookups import LookupCache
from steadyroll.core.lease import Holder
from steadyroll.core.messages import done
from steadyroll.core.steps import Done
from steadyroll.kube.errors import Stale
from steadyroll.model.reasons import Reason


class ActivityContext:
    """One run of an activity."""

    def __init__(self, clients: Clients, namespace: str) -> None:
        self._info, self._began = activity.info(), time.monotonic()
        self.clients, self.namespace = clients, namespace
        self.me = Holder(
            temporal_namespace=self._info.namespace,
            workflow_id=self._info.workflow_id or "",
            run_id=self._info.workflow_run_id or "",
        )
        self.lookups = LookupCache(
            clients.api,
            namespace,
            clients.prometheus,
            activity.client(),
            self.me.run_id,
            clients.hook_task_queues,
            clients.shared_lookups,
        )

    def not_served(self) -> Done | None:
        if self.clients.serves(self.namespace):
            return None
        served = ", ".join(sorted(self.clients.namespaces))
        message = f"The worker does not serve namespace {self.namespace}, only {served}. See its --namespaces."
        return done(Reason.NAMESPACE_NOT_SERVED, message)

    def now(self) -> datetime:
        """A lower bound of Temporal's clock, whatever this machine's clock says."""
        return self._info.started_time + timedelta(seconds=time.monotonic() - self._began)

    def check_deadline(self, deadline: datetime) -> None:
        """Call it right before a request: the workflow counts from the deadline until when that may land."""
        if self.now() > deadline:
            raise Stale("the attempt ran past its deadline; the worker or the API server is slow")

    async def confirm(self) -> None:
        """Raises unless Temporal still waits for this activity.

        A worker that was frozen before it began has no other way to know, and nor has one whose workflow was
        terminated. An ordinary heartbeat would tell it only later.
        """
        try:
            async with asyncio.timeout(5):
                await activity.client().get_async_activity_handle(task_token=self._info.task_token).heartbeat()
        except (RPCError, AsyncActivityCancelledError, TimeoutError):
            raise Stale("Temporal did not confirm that the step is still wanted") from None


@dataclass(frozen=True)
class BaseActivity:
    clients: Clients

    @asynccontextmanager
    async def context(self, namespace: str, *, writes: bool = False) -> AsyncIterator[ActivityContext]:
        """Heartbeats for as long as the activity runs, so that a dead worker is noticed and a cancellation arrives."""
        context = ActivityContext(self.clients, namespace)
        # The wait before a write may have run on a worker with other settings.
        if writes and (refused := context.not_served()):
            raise ApplicationError(refused.message, non_retryable=True)

        async def beat(every: float) -> None:
            while True:
                await asyncio.sleep(every)
                activity.heartbeat()

        timeout = activity.info().heartbeat_timeout or timedelta(seconds=10)
        beating = asyncio.create_task(beat(timeout.total_seconds() / 3))
        try:
            yield context
        finally:
            beating.cancel()
