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

from steadyroll.activities.context import Errand
from steadyroll.activities.kube.errors import Denied, KubeError
from steadyroll.activities.kube.watch import Mirror
from steadyroll.model.exchange import BaseDecision, Shown
from steadyroll.model.ledger import Memory
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.model.steps import Done, Hold, Sleep
from steadyroll.plan.say import done, hold

D = TypeVar("D", bound=BaseDecision)

# Waits get only so many of the worker's slots, so that a removal always finds one.
MAX_WAITS = 4000
# How long a watch may be silent before its objects are listed again: while pods roll, and otherwise.
SILENCE_WHILE_ROLLING = 10.0
SILENCE_AT_REST = 60.0
# Timeouts are noticed, and mere counts are published, this often.
_TICK = 1.0
# A wait that has lasted this long, and in which no pod is being replaced, looks only this often, or when it is woken.
_SLOW_TICK = 5.0

log = logging.getLogger(__name__)
_waits: list[object] = []


class Lookout(Protocol[D]):
    """One rollout's eyes on the cluster."""

    changed: asyncio.Event

    @property
    def mirrors(self) -> Sequence[Mirror[Any]]:
        """The watches without which a plan must read afresh."""

    async def decide(self, now: datetime, *, fresh: bool) -> D: ...

    def decide_blind(self, problem: Hold | Done, now: datetime) -> D: ...

    def needs_fresh(self, decision: D) -> bool: ...


async def wait_for_news(errand: Errand, lookout: Lookout[D], shown: Shown, ledger: Memory) -> D:
    began = time.monotonic()

    def is_news(decision: D) -> bool:
        step = decision.step
        if not isinstance(step, Hold | Sleep):
            return True
        latest = Shown.of(decision.progress, step.until if isinstance(step, Sleep) else None)
        if latest.but(digest=shown.digest) != shown:
            return True
        return time.monotonic() - began >= _TICK and (latest != shown or decision.ledger != ledger)

    with _slot(), _woken_by_shutdown(lookout.changed):
        while True:
            if activity.is_worker_shutdown():
                raise ApplicationError("The worker is stopping.", category=ApplicationErrorCategory.BENIGN)
            lookout.changed.clear()
            for mirror in lookout.mirrors:
                mirror.list_again_if_silent(SILENCE_WHILE_ROLLING if shown.phase is Phase.ROLLING else SILENCE_AT_REST)
            planning = time.monotonic()
            fresh = not all(mirror.live for mirror in lookout.mirrors)
            decision = await _decide(errand, lookout, shown, fresh=fresh)
            if is_news(decision) and not fresh and lookout.needs_fresh(decision):
                decision = await _decide(errand, lookout, shown, fresh=True)
            if is_news(decision):
                return decision.but(keeps_timer=isinstance(decision.step, Sleep) and decision.step.until == shown.alarm)
            # A big set changes faster than it is planned. This keeps planning to a third of the time.
            await asyncio.sleep(min(2 * (time.monotonic() - planning), _TICK))
            with suppress(TimeoutError):
                await asyncio.wait_for(lookout.changed.wait(), _patience(decision, shown, errand.now(), began))


def not_served(errand: Errand) -> Done:
    served = ", ".join(sorted(errand.reach.namespaces))
    message = f"The worker does not serve namespace {errand.namespace}, only {served}. See its --namespaces."
    return done(Reason.NAMESPACE_NOT_SERVED, message)


async def _decide(errand: Errand, lookout: Lookout[D], shown: Shown, *, fresh: bool) -> D:
    # Taken before the read, so that what is read is from after `now`. Only the workflow's timer ends a sleep.
    now = min(errand.now(), shown.alarm - timedelta(microseconds=1)) if shown.alarm else errand.now()
    try:
        for mirror in lookout.mirrors:
            if isinstance(mirror.error, Denied):
                raise mirror.error.with_traceback(None)
        return await lookout.decide(now, fresh=fresh)
    except Denied as error:
        problem = hold(Reason.MISSING_RIGHT, str(error))
    except KubeError as error:
        problem = hold(Reason.UNREACHABLE, f"{str(error).rstrip('.')}. An open rollout goes on once it can be read.")
    except Exception as error:
        # A retry by Temporal would be silent, and would keep cancel from working.
        if shown.reason != Reason.INTERNAL_ERROR:
            log.exception("Planning failed")
        problem = hold(Reason.INTERNAL_ERROR, f"Planning failed with {type(error).__name__}. See the worker's log.")
    return lookout.decide_blind(problem, now)


def _patience(decision: BaseDecision, shown: Shown, now: datetime, began: float) -> float:
    age = time.monotonic() - began
    tick = _TICK if shown.is_busy or age < _SLOW_TICK else _SLOW_TICK
    waits = [tick - age % tick]
    if isinstance(decision.step, Hold) and decision.step.retry_at:
        waits.append(max((decision.step.retry_at - now).total_seconds(), 0.01))
    return min(waits)


@contextmanager
def _woken_by_shutdown(changed: asyncio.Event) -> Iterator[None]:
    stopping = asyncio.create_task(activity.wait_for_worker_shutdown())
    stopping.add_done_callback(lambda _: changed.set())
    try:
        yield
    finally:
        stopping.cancel()


@contextmanager
def _slot() -> Iterator[None]:
    if len(_waits) >= MAX_WAITS:
        raise ApplicationError(f"This worker already waits for {MAX_WAITS} rollouts. Add a worker.")
    _waits.append(None)
    try:
        yield
    finally:
        _waits.pop()
