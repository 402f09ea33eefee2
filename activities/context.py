"""An activity's link to Temporal: who it works for, what time it is there, and whether it is still wanted."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.service import RPCError

from steadyroll.activities.answers import Answers
from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.errors import Stale
from steadyroll.activities.kube.watch import Watches
from steadyroll.activities.prometheus import Prometheus
from steadyroll.model.lease import Holder


@dataclass(frozen=True)
class Reach:
    """What a worker can reach. It comes from the worker's own settings, never from input."""

    api: Api
    watches: Watches
    # Empty means any namespace in which it has rights.
    namespaces: frozenset[str] = frozenset()
    prometheus: Prometheus | None = None

    def serves(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces


class Errand:
    """One run of an activity."""

    def __init__(self, reach: Reach, namespace: str) -> None:
        self._info, self._began = activity.info(), time.monotonic()
        self.reach, self.namespace = reach, namespace
        self.me = Holder(
            temporal_namespace=self._info.namespace,
            workflow_id=self._info.workflow_id or "",
            run_id=self._info.workflow_run_id or "",
        )
        self.answers = Answers(reach.api, namespace, reach.prometheus, activity.client(), self.me.run_id)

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


@asynccontextmanager
async def errand(reach: Reach, namespace: str) -> AsyncIterator[Errand]:
    """Heartbeats for as long as the activity runs, so that a dead worker is noticed and a cancellation arrives."""

    async def beat(every: float) -> None:
        while True:
            await asyncio.sleep(every)
            activity.heartbeat()

    timeout = activity.info().heartbeat_timeout or timedelta(seconds=10)
    beating = asyncio.create_task(beat(timeout.total_seconds() / 3))
    try:
        yield Errand(reach, namespace)
    finally:
        beating.cancel()
