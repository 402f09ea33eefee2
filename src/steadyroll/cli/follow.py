"""Follows a rollout until there is a verdict on it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from steadyroll.cli.failure import Code, Failure
from steadyroll.cli.options import Place
from steadyroll.cli.place import command_for, duration_of
from steadyroll.cli.screen import Screen
from steadyroll.cli.text import about
from steadyroll.cli.verdict import Sighting, verdict
from steadyroll.client import Progress, Rollout, Target, UnreachableError

T = TypeVar("T")

Look = Callable[[], Awaitable[Sighting]]

TICK = 0.25
GOOD = (Code.OK, Code.SKIPS)


@dataclass
class Follower:
    screen: Screen
    place: Place
    strict: bool = False

    def __post_init__(self) -> None:
        # Enough for a worker to restart.
        self.patience: timedelta = 4 * duration_of("--request-timeout", self.place.request_timeout)
        self._answered: set[str] = set()

    async def patiently(self, source: str, ask: Callable[[], Awaitable[T]]) -> T:
        """A source that has answered before may be away for a while."""
        began, failed = time.monotonic(), False
        while True:
            try:
                answer = await ask()
            except UnreachableError as error:
                if source not in self._answered or time.monotonic() - began > self.patience.total_seconds():
                    raise
                self.screen.notice(f"{error} Trying again for up to {about(self.patience)}.")
                failed = True
                await asyncio.sleep(1)
            else:
                if failed:
                    self.screen.notice("")
                self._answered.add(source)
                return answer

    def verdict(self, progress: Progress) -> Code | None:
        return verdict(progress, datetime.now(UTC), strict=self.strict, patience=self.patience)

    async def follow(self, rollout: Rollout, look: Look | None = None, *, until_closed: bool = False) -> Code:
        """With `look`, an open rollout that is at rest counts only if it has seen what the cluster holds now."""
        current_at = time.monotonic()
        while True:
            progress = await self.patiently("Temporal", rollout.progress)
            code = None if progress.pending_signals else self.verdict(progress)
            if until_closed and not progress.phase.closed:
                code = None
            if code is not None and look and not progress.phase.closed and (progress.sets or progress.versions):
                sighting = await self.patiently("Kubernetes", look)
                if not sighting.is_subject_of(progress) or (code in GOOD and _left_out(sighting, progress)):
                    if time.monotonic() - current_at > self.patience.total_seconds():
                        raise UnreachableError(
                            f"The rollout of {rollout.target} has not noticed the latest change in "
                            f"{about(self.patience)}. Check that the worker reaches the same cluster as you do."
                        )
                    await asyncio.sleep(TICK)
                    continue
            current_at = time.monotonic()
            self.screen.show(rollout.target, progress)
            # Whoever starts the next rollout at once must not attach to this one.
            if code is not None and (rollout.closed_at or not progress.phase.closed):
                return code
            await asyncio.sleep(TICK if code is None else TICK / 5)


def _left_out(sighting: Sighting, progress: Progress) -> bool:
    """Whether pods are outdated that the rollout has yet to notice, as when their maintenance was just lifted."""
    own = {pod for each in progress.maintenance if each.source == "rollout" for pod in each.pods}
    covered = {each.name for each in progress.sets}
    return any(pod.rpartition("-")[0] in covered and pod not in own for pod in sighting.outdated)


@asynccontextmanager
async def leaving(target: Target, place: Place, timeout: str | None) -> AsyncIterator[None]:
    """Ctrl-C and `--timeout` end the command, never the rollout."""
    limit = duration_of("--timeout", timeout) if timeout is not None else None
    way = f"To pause it: {command_for('pause', target, place)}"
    try:
        async with asyncio.timeout(limit.total_seconds() if limit else None):
            yield
    except TimeoutError:
        message = f"{target} is not done after {timeout} (--timeout). An open rollout goes on. {way}"
        raise Failure(Code.TIMEOUT, message) from None
    except asyncio.CancelledError:
        raise Failure(Code.INTERRUPTED, f"Detached. The rollout goes on. {way}") from None
