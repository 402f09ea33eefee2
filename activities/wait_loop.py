"""The long wait of every kind of rollout: plan at each change, and return when there is something to do or to say."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, Protocol, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from steadyroll.activities.context import ActivityContext
from steadyroll.core.activity_types import BaseDecision, PublishedStatus
from steadyroll.core.ledger import BaseLedger
from steadyroll.core.messages import hold
from steadyroll.core.rest import QUIET_AFTER, heartbeat_timeout_when_quiet
from steadyroll.core.steps import Done, Hold, Sleep
from steadyroll.kube.errors import Denied, KubeError
from steadyroll.kube.informer import SILENCE_AT_REST, SILENCE_WHILE_ROLLING, Informer
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason

D = TypeVar("D", bound=BaseDecision)

# Waits get only so many of the worker's slots, so that a removal always finds one.
MAX_WAITS = 4000
# Timeouts are noticed, and mere counts are published, this often.
_TICK = 1.0
# A wait that has lasted this long, and in which no pod is being replaced, plans only this often, or at a change.
_SLOW_TICK = 5.0
# Likewise at rest, unless it is blocked: what a person then mends, such as a permission, is often not watched.
_TICK_AT_REST = 30.0
# Likewise if it waits for a timer or is paused. These plans are most of what a rollout at rest costs the worker.
_TICK_WHILE_IDLE = 60.0

log = logging.getLogger(__name__)
_waits: list[object] = []


class SnapshotSource(Protocol[D]):
    """Plans one rollout from a snapshot of the cluster."""

    changed: asyncio.Event

    @property
    def informers(self) -> Sequence[Informer[Any]]:
        """The watches without which a plan must read afresh."""

    async def decide(self, now: datetime, *, fresh: bool) -> D: ...

    def decide_unreachable(self, problem: Hold | Done, now: datetime) -> D: ...

    def needs_fresh(self, decision: D) -> bool: ...


async def wait_for_decision(
    context: ActivityContext, source: SnapshotSource[D], published: PublishedStatus, ledger: BaseLedger
) -> D:
    began = time.monotonic()

    def is_new(decision: D) -> bool:
        step = decision.step
        if not isinstance(step, Hold | Sleep):
            return True
        latest = PublishedStatus.of(decision.progress, step.until if isinstance(step, Sleep) else None)
        if latest.but(digest=published.digest) != published:
            return True
        age = time.monotonic() - began
        is_quiet = age >= QUIET_AFTER.total_seconds()
        # Only a new activity can have a longer heartbeat timeout.
        if is_quiet and context.heartbeat_timeout < heartbeat_timeout_when_quiet(decision):
            return True
        return age >= _TICK and (latest != published or decision.ledger != ledger)

    rolls = published.phase is Phase.ROLLING and not context.at_rest
    with _count_wait(), _woken_by_shutdown(source.changed):
        while True:
            if activity.is_worker_shutdown():
                raise ApplicationError("The worker is stopping.", category=ApplicationErrorCategory.BENIGN)
            source.changed.clear()
            for informer in source.informers:
                informer.relist_if_silent(SILENCE_WHILE_ROLLING if rolls else SILENCE_AT_REST)
            planning = time.monotonic()
            fresh = not all(informer.synced for informer in source.informers)
            decision = await _decide(context, source, published, fresh=fresh)
            if is_new(decision) and not fresh and source.needs_fresh(decision):
                decision = await _decide(context, source, published, fresh=True)
            if is_new(decision):
                return decision.but(
                    keeps_timer=isinstance(decision.step, Sleep) and decision.step.until == published.timer_at
                )
            # A big set changes faster than it is planned. This keeps planning to a third of the time.
            await asyncio.sleep(min(2 * (time.monotonic() - planning), _TICK))
            tick = _until_tick(time.monotonic() - began, published, at_rest=context.at_rest)
            with suppress(TimeoutError):
                async with asyncio.timeout(min([tick, *_until_due(decision, context.now())])):
                    await source.changed.wait()


async def _decide(context: ActivityContext, source: SnapshotSource[D], published: PublishedStatus, *, fresh: bool) -> D:
    # Taken before the read, so that what is read is from after `now`. Only the workflow's timer ends a sleep.
    now = min(context.now(), published.timer_at - timedelta(microseconds=1)) if published.timer_at else context.now()
    try:
        for informer in source.informers:
            if isinstance(informer.error, Denied):
                raise informer.error.with_traceback(None)
        return await source.decide(now, fresh=fresh)
    except Denied as error:
        problem = hold(Reason.MISSING_RIGHT, str(error))
    except KubeError as error:
        problem = hold(Reason.UNREACHABLE, f"{str(error).rstrip('.')}. An open rollout goes on once it can be read.")
    except Exception as error:
        # A retry by Temporal would be silent, and would keep cancel from working.
        if published.reason != Reason.INTERNAL_ERROR:
            log.exception("Planning failed")
        problem = hold(Reason.INTERNAL_ERROR, f"Planning failed with {type(error).__name__}. See the worker's log.")
    return source.decide_unreachable(problem, now)


def _until_tick(age: float, published: PublishedStatus, *, at_rest: bool) -> float:
    if not at_rest or age < _TICK:
        tick = _TICK if published.is_busy or age < _SLOW_TICK else _SLOW_TICK
    elif published.phase is Phase.BLOCKED:
        tick = _SLOW_TICK
    elif published.timer_at or published.phase is Phase.PAUSED:
        tick = _TICK_WHILE_IDLE
    else:
        tick = _TICK_AT_REST
    return tick - age % tick


def _until_due(decision: BaseDecision, now: datetime) -> list[float]:
    """The times at which the plan is known to change."""
    due = [each.until for each in decision.progress.maintenance if each.until and each.until > now]
    if isinstance(decision.step, Hold) and decision.step.retry_at:
        due.append(decision.step.retry_at)
    return [max((at - now).total_seconds(), 0.01) for at in due]


@contextmanager
def _woken_by_shutdown(changed: asyncio.Event) -> Iterator[None]:
    stopping = asyncio.create_task(activity.wait_for_worker_shutdown())
    stopping.add_done_callback(lambda _: changed.set())
    try:
        yield
    finally:
        stopping.cancel()


@contextmanager
def _count_wait() -> Iterator[None]:
    if len(_waits) >= MAX_WAITS:
        raise ApplicationError(f"This worker already waits for {MAX_WAITS} rollouts. Add a worker.")
    _waits.append(None)
    try:
        yield
    finally:
        _waits.pop()
