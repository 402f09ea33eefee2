"""Queues and sends notifications.

Each is a workflow of its own, whose ID is the notification's key. Temporal refuses a second start of that ID, and
retries the sending. So workers need not agree on anything, and a rollout's history gains nothing.
"""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import WorkflowExecutionStatus
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory, WorkflowAlreadyStartedError
from temporalio.service import RPCError

from steadyroll.core.notification import (
    NOTIFICATION_WORKFLOW,
    QUEUE_NOTIFICATION,
    RETRY_FOR,
    SEND_NOTIFICATION,
    Delivery,
    Due,
    Notification,
    Topic,
    notifications_due,
    topic_of,
)
from steadyroll.core.rest import HEARTBEAT_TIMEOUT_AT_REST
from steadyroll.core.status import RolloutStatus
from steadyroll.telemetry.receivers import Receiver

MAX_SENDS = 32
# Temporal keeps a closed workflow for a day at least. After that, nothing says that a message has been sent.
_IS_NEWS = timedelta(hours=23)
# A rollout's close, or a worker's exit, waits for Temporal no longer than this.
_TIMEOUT = 3.0
_PAUSES = (1, 5, 30, 60, 300, 0)
_REMEMBERED = 20_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NotifySettings:
    receivers: Sequence[Receiver]
    topics: Collection[Topic]
    blocked_for: timedelta
    # Adds the commands to type, which only the command line knows.
    describe: Callable[[str, RolloutStatus], Notification]


class Notifier:
    """An async context manager. Without settings it does nothing."""

    def __init__(self, task_queue: str, settings: NotifySettings | None) -> None:
        self._rollouts_queue, self._settings = task_queue, settings
        # Only workers that have receivers poll it.
        self.task_queue = f"{task_queue}/notifications"
        self._queued: dict[str, asyncio.Task[None]] = {}
        # The loop's own threads also look up the API server's name, so a slow receiver must not fill them.
        self._threads = ThreadPoolExecutor(MAX_SENDS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._queued:
            for late in (await asyncio.wait(self._queued.values(), timeout=_TIMEOUT))[1]:
                late.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def following(self, status: RolloutStatus) -> Iterator[None]:
        """Around an activity that waits with this status."""
        now, timers = activity.info().started_time, []
        for due in self._due(status, now):
            # The workflow's clock may be a little ahead of the activity's.
            if due.at <= max(now, status.since, status.stalled_at or now):
                self._queue_due(due)
            else:
                timers.append(asyncio.create_task(self._queue_after(due.at - now, due)))
        try:
            yield
        finally:
            for timer in timers:
                timer.cancel()

    async def closed(self, status: RolloutStatus) -> None:
        for due in self._due(status, status.since):
            await asyncio.wait([self._queue_due(due)], timeout=_TIMEOUT)

    @activity.defn(name=QUEUE_NOTIFICATION)
    async def queue_notification(self, notification: Notification) -> None:
        if self._wants(notification):
            await self._start(notification)

    @activity.defn(name=SEND_NOTIFICATION)
    async def send_notification(self, delivery: Delivery) -> None:
        assert self._settings
        notification, receivers = delivery.notification, self._settings.receivers
        if delivery.receiver >= len(receivers):
            raise ApplicationError("This worker's file has fewer addresses.", category=ApplicationErrorCategory.BENIGN)
        receiver = receivers[delivery.receiver]
        place = f" in {notification.namespace}" if notification.namespace else ""
        what = f"{notification.phase} of {notification.target}{place} to line {receiver.line} of --notify-file"
        if not (failure := await receiver.send(notification, self._rollouts_queue, self._threads)):
            log.info("Sent the notification %s.", what)
            return
        if activity.info().attempt == 1 or not failure.retry:
            then = "It is tried again for an hour." if failure.retry else "It is not tried again."
            log.warning("Cannot send the notification %s: %s. %s", what, failure.why, then)
        raise ApplicationError(failure.why, non_retryable=not failure.retry, category=ApplicationErrorCategory.BENIGN)

    def _wants(self, about: Notification | RolloutStatus) -> bool:
        return bool(self._settings and topic_of(about.phase, about.reason, about.message) in self._settings.topics)

    def _due(self, status: RolloutStatus, now: datetime) -> list[Due]:
        found = notifications_due(status, self._settings.blocked_for) if self._settings else []
        return [due for due in found if self._wants(due.status) and now < due.at + _IS_NEWS]

    async def _queue_after(self, delay: timedelta, due: Due) -> None:
        await asyncio.sleep(delay.total_seconds())
        if not await _was_dropped_at_rest():
            self._queue_due(due)

    def _queue_due(self, due: Due) -> asyncio.Task[None]:
        """The task outlives the activity. Remembering it only spares requests."""
        if due.key not in self._queued:
            self._queued[due.key] = asyncio.create_task(self._keep_starting(due))
            if len(self._queued) > _REMEMBERED:
                del self._queued[next(iter(self._queued))]
        return self._queued[due.key]

    async def _keep_starting(self, due: Due) -> None:
        assert self._settings
        for pause in _PAUSES:
            try:
                await self._start(self._settings.describe(due.key, due.status))
                return
            except Exception as error:
                if pause == _PAUSES[0]:
                    log.warning("Cannot queue a notification about %s: %s", due.status.target, error)
            await asyncio.sleep(pause)
        # The rollout's next activity tries again.
        self._queued.pop(due.key, None)

    async def _start(self, notification: Notification) -> None:
        assert self._settings
        with suppress(WorkflowAlreadyStartedError):
            await activity.client().start_workflow(
                NOTIFICATION_WORKFLOW,
                args=[notification, len(self._settings.receivers)],
                id=f"{self.task_queue}/{notification.key}",
                task_queue=self.task_queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                execution_timeout=2 * RETRY_FOR,
            )


async def _was_dropped_at_rest() -> bool:
    """Only its next heartbeat, up to a minute away, tells a wait that its rollout has moved on or was terminated."""
    info = activity.info()
    if not info.heartbeat_timeout or info.heartbeat_timeout < HEARTBEAT_TIMEOUT_AT_REST:
        return False
    handle = activity.client().get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
    try:
        run = await handle.describe(rpc_timeout=timedelta(seconds=_TIMEOUT))
    except RPCError:
        return False
    wanted = (info.activity_id, PendingActivityState.PENDING_ACTIVITY_STATE_STARTED)
    pending = [(each.activity_id, each.state) for each in run.raw_description.pending_activities]
    return run.status is not WorkflowExecutionStatus.RUNNING or wanted not in pending
