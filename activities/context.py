"""An activity's link to Temporal: who it works for, what time it is there, and whether it is still wanted."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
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
from steadyroll.core.rest import HEARTBEAT_TIMEOUT, HEARTBEAT_TIMEOUT_AT_REST, heartbeat_interval
from steadyroll.core.steps import Done
from steadyroll.kube.errors import Stale
from steadyroll.model.reasons import Reason


class ActivityContext:
    """One run of an activity."""

    def __init__(self, clients: Clients, namespace: str) -> None:
        self._info, self._began = activity.info(), time.monotonic()
        self.clients, self.namespace = clients, namespace
        self.heartbeat_timeout = self._info.heartbeat_timeout or HEARTBEAT_TIMEOUT
        self.at_rest = self.heartbeat_timeout >= HEARTBEAT_TIMEOUT_AT_REST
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
        """Heartbeats for as long as the activity runs, so that a dead worker is noticed."""
        context = ActivityContext(self.clients, namespace)
        # The wait before a write may have run on a worker with other settings.
        if writes and (refused := context.not_served()):
            raise ApplicationError(refused.message, non_retryable=True)

        async with heartbeating(self.clients):
            yield context


@asynccontextmanager
async def heartbeating(clients: Clients) -> AsyncIterator[None]:
    """Only a heartbeat tells an activity that it is cancelled, which at rest could take a minute.

    Another activity of the same workflow is a sign of that, so it brings the heartbeat forward.
    """
    info, hurry = activity.info(), asyncio.Event()
    timeout, workflow_id = info.heartbeat_timeout or HEARTBEAT_TIMEOUT, info.workflow_id or ""
    if former := clients.resting.get(workflow_id):
        former.set()
    if timeout >= HEARTBEAT_TIMEOUT_AT_REST:
        clients.resting[workflow_id] = hurry

    async def beat() -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(heartbeat_interval(timeout).total_seconds()):
                    await hurry.wait()
            hurry.clear()
            activity.heartbeat()

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()
        if clients.resting.get(workflow_id) is hurry:
            del clients.resting[workflow_id]
