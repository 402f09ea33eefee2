"""Events and log lines for a rollout's start, each hold that lasts, and its end.

The first two run beside the wait, so they cost no history and hold nothing up. Each has a key that is the same on
every worker and after every retry, so none is posted twice. A failure to report never reaches the rollout.
"""

import asyncio
import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, Self

from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from steadyroll.backends.clients import Clients
from steadyroll.core.status import HEADER, REPORT_END, RolloutStatus
from steadyroll.kube.errors import Denied, KubeError
from steadyroll.kube.events import LONGEST_MESSAGE, post_event, subjects_of
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.telemetry.notifications import Notifier

# A hold that is over sooner, such as a PodDisruptionBudget's brief refusal, is not worth an Event.
LASTS = timedelta(seconds=5)
# Kubernetes forgets an Event after an hour, and a new worker must not then announce an old start.
_START_IS_NEWS = timedelta(minutes=30)
_RETRY = 30.0
# An Event keeps a rollout open, or a worker running, for no longer than this.
_TIMEOUT = 3.0
_REMEMBERED = 20_000
_BAD_NEWS = (Phase.BLOCKED, Phase.STALLED, Phase.FAILED, Phase.ROLLED_BACK, Phase.COMPLETED_WITH_SKIPS)

log = logging.getLogger(__name__)


class EventReporter(Interceptor):
    """An async context manager. It knows a rollout only while one of its activities runs on this worker."""

    def __init__(self, clients: Clients, notifier: Notifier) -> None:
        self._clients, self._notifier = clients, notifier
        self._running: dict[object, RolloutStatus] = {}
        self._posted: dict[str, None] = {}
        self._announcing: set[asyncio.Task[None]] = set()
        # Those in which a rollout has found its target.
        self.namespaces: set[str] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._announcing:
            for late in (await asyncio.wait(self._announcing, timeout=_TIMEOUT))[1]:
                late.cancel()

    @property
    def rollouts(self) -> list[RolloutStatus]:
        """The latest of each, since a wait that was dropped runs on until its next heartbeat."""
        return list({each.target: each for each in self._running.values()}.values())

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Following(next, self)

    @activity.defn(name=REPORT_END)
    async def report_end(self, status: RolloutStatus) -> None:
        end = self._announce(status, "end", f"Rollout{status.phase}", _message(status))
        await asyncio.gather(asyncio.wait([end], timeout=_TIMEOUT), self._notifier.closed(status))

    @contextmanager
    def following(self, status: RolloutStatus) -> Iterator[None]:
        now, hold, token = activity.info().started_time, None, object()
        if status.began:
            self.namespaces.add(status.target.namespace)
        is_new = status.began and now < status.began + _START_IS_NEWS
        if status.waiting and is_new and self._remember(f"{status.rollout}/seen"):
            message = f"Workflow {activity.info().workflow_id} has started on {status.target}."
            self._announce(status, "start", "RolloutStarted", message)
        if status.waiting and status.phase is not Phase.ROLLING:
            hold = asyncio.create_task(self._hold(status, now))
        self._running[token] = status
        try:
            with self._notifier.following(status):
                yield
        finally:
            del self._running[token]
            if hold:
                hold.cancel()

    def _announce(self, status: RolloutStatus, key: str, reason: str, message: str) -> asyncio.Task[None]:
        """It outlives the activity, which may be over at once."""

        async def announce() -> None:
            for pause in (1, 5, _RETRY, 0):
                if await self._post(status, key, reason, message):
                    return
                await asyncio.sleep(pause)

        task = asyncio.create_task(announce())
        self._announcing.add(task)
        task.add_done_callback(self._announcing.discard)
        return task

    async def _hold(self, status: RolloutStatus, now: datetime) -> None:
        await asyncio.sleep((status.since + LASTS - now).total_seconds())
        key = f"{status.since.isoformat()}/{status.reason}"
        while not await self._post(status, key, f"Rollout{status.phase}", _message(status)):
            await asyncio.sleep(_RETRY)

    async def _post(self, status: RolloutStatus, key: str, reason: str, message: str) -> bool:
        """False if it is worth another try."""
        target, key = status.target, f"{status.rollout}/{key}"
        if not self._clients.serves(target.namespace) or f"{key}/posted" in self._posted:
            return True
        warning = reason != "RolloutStarted" and (status.phase in _BAD_NEWS or status.reason == Reason.BAD_SIGNAL)
        about = {
            "workflow_id": activity.info().workflow_id,
            "namespace": target.namespace,
            "target": str(target),
            "phase": status.phase,
            "reason": status.reason,
        }
        if first := self._remember(key):
            level = logging.WARNING if warning else logging.INFO
            log.log(level, "%s in %s: %s: %s", target, target.namespace, reason, message, extra={"fields": about})
        try:
            for subject in await subjects_of(self._clients.api, target):
                await post_event(self._clients.api, subject, key, reason, message, warning=warning)
        except KubeError as error:
            if first:
                log.warning("Cannot post the Event %s on %s: %s", reason, target, error, extra={"fields": about})
            return isinstance(error, Denied)
        self._remember(f"{key}/posted")
        return True

    def _remember(self, key: str) -> bool:
        """Whether it is new. This only spares requests: it is an Event's name that keeps it from being repeated."""
        if key in self._posted:
            return False
        self._posted[key] = None
        if len(self._posted) > _REMEMBERED:
            del self._posted[next(iter(self._posted))]
        return True


def _message(status: RolloutStatus) -> str:
    code, target = f"{status.reason}: ", status.target
    message = code + status.message.removeprefix(code)
    if not (status.may_be_a_bad_release and status.phase in _BAD_NEWS):
        return message
    flags = ["-n", target.namespace, "--task-queue", activity.info().task_queue, "--cancel-open"]
    # A command that is cut short could reach another cluster.
    way = f" If the release is bad: steadyroll undo {target} {shlex.join(flags)}"
    return message[: LONGEST_MESSAGE - len(way)] + way if len(way) < LONGEST_MESSAGE // 2 else message


class _Following(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, reporter: EventReporter) -> None:
        super().__init__(next)
        self._reporter = reporter

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        status = None
        # A later release on the same queue may send what this one cannot read.
        with suppress(KeyError, ValueError):
            status = RolloutStatus.model_validate_json(dict(input.headers)[HEADER].data)
        if status is None:
            return await super().execute_activity(input)
        with self._reporter.following(status):
            return await super().execute_activity(input)
