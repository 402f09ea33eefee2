"""Asks Temporal about the targets of a `WaveRollout`, and returns when the parent has something to learn.

Queries and heartbeats add nothing to a history, but Temporal Cloud bills them. So a child is queried only when a
describe shows that it has changed. Pod counts go into the heartbeat, where the client reads them.
"""

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from pydantic_core import to_json
from temporalio import activity
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError

from steadyroll.activities.context import BaseActivity
from steadyroll.client import NoWorkerError, Phase, Rollout, Target, UnreachableError
from steadyroll.client._queue import Queue
from steadyroll.client._readiness import WHILE_WATCHING, obstacle, open_rollouts
from steadyroll.core.rest import HEARTBEAT_TIMEOUT, heartbeat_interval
from steadyroll.core.windows import unknown_zone
from steadyroll.model.reasons import Reason
from steadyroll.waves.activity_types import SILENT, WATCH_TARGETS, Seen, Watched, WatchInput, digest
from steadyroll.waves.state import Status

log = logging.getLogger(__name__)

# Long enough for a worker to restart.
_NO_ANSWER = timedelta(seconds=10)
_AT_ONCE = 50
_SLOWEST_POLL = 5.0
_MOST_BYTES = 400_000


@activity.defn(name=WATCH_TARGETS)
class WatchTargets(BaseActivity):
    async def __call__(self, request: WatchInput) -> Seen:
        watch = _Watch(request)
        children = [watch.follow(each) for each in request.targets if each.run_id]
        unstarted = [each for each in request.targets if not each.run_id]
        tasks = [asyncio.create_task(job) for job in (*children, watch.check(unstarted), watch.await_ends())]
        try:
            return await watch.result(tasks)
        finally:
            for task in tasks:
                task.cancel()


class _Watch:
    def __init__(self, request: WatchInput) -> None:
        self._request, self._temporal = request, activity.client()
        self._began, self._limit = time.monotonic(), asyncio.Semaphore(_AT_ONCE)
        self._changed = asyncio.Event()
        self._all_ended = False
        self._reported: set[str] = set()
        self._news: dict[int, Status | None] = {}
        self._counts: dict[int, tuple[int, int]] = {}

    @property
    def _age(self) -> float:
        return time.monotonic() - self._began

    async def result(self, tasks: Sequence[asyncio.Task[None]]) -> Seen:
        """At once when all that were asked have answered. Other changes are gathered: each return costs events."""
        targets, beat_at, sent = self._request.targets, 0.0, dict(self._counts)
        asked = {each.row for each in targets if each.is_awaited}
        every = heartbeat_interval(activity.info().heartbeat_timeout or HEARTBEAT_TIMEOUT).total_seconds()
        while True:
            if activity.is_worker_shutdown():
                raise ApplicationError("The worker is stopping.", category=ApplicationErrorCategory.BENIGN)
            for task in filter(asyncio.Task.done, tasks):
                task.result()
            gathered = self._age > 0.2 + len(targets) / 100 + self._request.quiet
            answered = asked and asked <= self._news.keys()
            if answered or (gathered and (self._news or self._all_ended)):
                return Seen(statuses=_fitting(self._news))
            if self._age > beat_at + (every if sent == self._counts else 1):
                beat_at, sent = self._age, dict(self._counts)
                activity.heartbeat(sent)
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), 0.25)

    async def follow(self, watched: Watched) -> None:
        queue, target = self._parts(watched)
        child = Rollout(queue, target, watched.workflow_id, watched.run_id, watched.run_id, datetime.now(UTC))
        if not watched.asked:
            await self._rest(watched)
        while True:
            with self._reporting():
                await self._ask(watched, child)
            await self._rest(watched)

    async def _ask(self, watched: Watched, child: Rollout) -> None:
        try:
            async with self._limit:
                progress = await child.progress(max_age=WHILE_WATCHING)
        except NoWorkerError:
            return self._note(watched, None)
        if progress.phase is Phase.CANCELLED and progress.since is None:
            # The client says this by itself when no worker tells it more.
            return self._note(watched, None)
        self._counts[watched.row] = (progress.updated, progress.total)
        status = Status.of(progress)
        if progress.phase.closed or child.closed_at:
            # Any other end reaches the parent as the child's result.
            if watched.ending and child.closed_at and (progress.phase is Phase.CANCELLED or not progress.phase.closed):
                self._note(watched, status.but(phase=Phase.CANCELLED))
        elif watched.ending:
            if watched.known == SILENT:
                self._note(watched, status)
        elif not progress.pending_signals or (watched.pausing and progress.phase is Phase.PAUSED):
            self._note(watched, status)
        return None

    async def await_ends(self) -> None:
        """Without this the watch would hear its cancellation seconds later, and add events to the next wait."""
        if any(each.ending or not each.run_id for each in self._request.targets):
            return
        with suppress(RPCError):
            for each in self._request.targets:
                with suppress(WorkflowFailureError):
                    await self._temporal.get_workflow_handle(each.workflow_id, run_id=each.run_id).result()
            self._all_ended = True
            self._changed.set()

    async def check(self, targets: Sequence[Watched]) -> None:
        """Whether each has a worker, and no open rollout."""
        groups: dict[str, Rollout] = {}
        while targets:
            with self._reporting():
                listed = await open_rollouts(self._parts(targets[0])[0], (each.workflow_id for each in targets), groups)
                await asyncio.gather(*(self._check(each, listed) for each in targets))
            await self._rest(None)

    async def _check(self, watched: Watched, listed: Mapping[str, str]) -> None:
        if problem := unknown_zone(watched.windows):
            return self._note(watched, Status(phase=Phase.BLOCKED, reason=Reason.INVALID_INPUT, message=problem))
        with self._reporting():
            try:
                async with self._limit:
                    busy = await obstacle(self._parts(watched)[0], watched.workflow_id, listed)
            except NoWorkerError:
                return self._note(watched, None)
            self._note(
                watched, Status(phase=Phase.BLOCKED, reason=Reason.TARGET_BUSY, message=busy) if busy else Status()
            )
        return None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Temporal is busy or away, and the next round asks again. But it may also refuse this worker for good."""
        try:
            yield
        except UnreachableError as error:
            if str(error) not in self._reported:
                self._reported.add(str(error))
                log.warning("Cannot ask about the targets of %s: %s", activity.info().workflow_id, error)

    def _note(self, watched: Watched, status: Status | None) -> None:
        if digest(status) != watched.known or (watched.asked and status):
            self._news[watched.row] = status
            self._changed.set()
        else:
            self._news.pop(watched.row, None)

    async def _rest(self, watched: Watched | None) -> None:
        """A long wait asks less often, and so does one for many targets."""
        urgent = watched is not None and watched.asked and watched.row not in self._news
        fastest = max(0.1, len(self._request.targets) / 200) if urgent else max(1, len(self._request.targets) / 20)
        await asyncio.sleep(max(fastest, min(self._age / 10, _SLOWEST_POLL)))

    def _parts(self, watched: Watched) -> tuple[Queue, Target]:
        queue, namespace, kind, name = watched.workflow_id.rsplit("/", 3)
        target = Target.model_validate({"namespace": namespace, "kind": kind, "name": name})
        return Queue(self._temporal, queue, _NO_ANSWER), target


def _fitting(news: Mapping[int, Status | None]) -> dict[int, Status | None]:
    """As many as fit into a payload. The next watch finds the rest again."""
    sizes = accumulate((len(to_json(status)) for status in news.values()), initial=0)
    return {row: news[row] for row, before in zip(news, sizes, strict=False) if before < _MOST_BYTES}
