"""Follows a rollout until it has an exit code."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar

from steadyroll.cli.connection import command_for, duration_of
from steadyroll.cli.display import drawn_as
from steadyroll.cli.exit_codes import ClusterState, exit_code_of
from steadyroll.cli.failure import ExitCode, Failure
from steadyroll.cli.options import ConnectionOptions, Ending
from steadyroll.cli.screen import Screen
from steadyroll.cli.text import about, print_message
from steadyroll.cli.wording import with_ways
from steadyroll.client import Phase, Progress, Rollout, Target, UnreachableError
from steadyroll.client._answer import WHILE_FOLLOWING
from steadyroll.core.rest import HEARTBEAT_TIMEOUT_AT_REST, QUIET_AFTER
from steadyroll.model.progress import PodState
from steadyroll.model.reasons import Reason

T = TypeVar("T")

ReadCluster = Callable[[], Awaitable[ClusterState]]

TICK = 0.25
# Seconds without a change, after which Temporal is asked half as often.
_AT_REST = 10
GOOD = (ExitCode.OK, ExitCode.SKIPS)


@dataclass
class Follower:
    connection: ConnectionOptions
    ending: Ending
    # What is being followed, and what it said last.
    rollout: Rollout | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        self.screen = Screen(self.ending.output)
        # Enough for a worker to restart.
        self.retry_for: timedelta = 4 * duration_of("--request-timeout", self.connection.request_timeout)
        self._answered: set[str] = set()

    async def retrying(self, source: str, ask: Callable[[], Awaitable[T]]) -> T:
        """Tries again for a while, if the source has answered before."""
        began, failed = time.monotonic(), False
        while True:
            try:
                answer = await ask()
            except UnreachableError as error:
                if source not in self._answered or time.monotonic() - began > self.retry_for.total_seconds():
                    raise
                self.screen.notice(f"{error} Trying again for up to {about(self.retry_for)}.")
                failed = True
                await asyncio.sleep(1)
            else:
                if failed:
                    self.screen.notice("")
                self._answered.add(source)
                return answer

    async def progress_of(self, rollout: Rollout) -> Progress:
        """It costs a query only after a change, and once a minute."""
        return await self.retrying("Temporal", partial(rollout.progress, max_age=WHILE_FOLLOWING))

    def exit_code_of(self, progress: Progress) -> ExitCode | None:
        return exit_code_of(progress, datetime.now(UTC), strict=self.ending.strict, timeout=self.retry_for)

    def show(self, rollout: Rollout, progress: Progress) -> None:
        self.rollout, self.progress = rollout, progress
        self.screen.show(rollout.target, progress, replace(self.connection, task_queue=rollout.task_queue))

    async def run(self, target: Target, body: Callable[[], Awaitable[ExitCode]]) -> ExitCode:
        """However the command ends, the rollout does not. If that is still open, the last line says so."""
        limit = duration_of("--timeout", self.ending.timeout) if self.ending.timeout is not None else None
        try:
            with self.screen:
                async with asyncio.timeout(limit.total_seconds() if limit else None):
                    code = await body()
        except TimeoutError:
            late = f"{target} is not done after {self.ending.timeout} (--timeout)."
            raise Failure(ExitCode.TIMEOUT, self._left_open(late)) from None
        except asyncio.CancelledError:
            raise Failure(ExitCode.INTERRUPTED, self._left_open("Detached.")) from None
        except UnreachableError as error:
            cancel = self._way("cancel")
            still = f"{error} The rollout is still open, and goes on when it can."
            raise (type(error)(with_ways(still, cancel)) if cancel else error) from None
        phase = self.progress and self.progress.phase
        if (cancel := self._way("cancel")) and phase in (Phase.BLOCKED, Phase.STALLED, Phase.DEFERRED):
            once = "its pods leave maintenance" if phase is Phase.DEFERRED else "the cause is gone"
            print_message(with_ways(f"The rollout is still open, and goes on by itself once {once}.", cancel))
        return code

    def _left_open(self, cause: str) -> str:
        paused = self.progress is not None and self.progress.phase is Phase.PAUSED
        if not (ways := [way for verb in ("resume" if paused else "pause", "cancel") if (way := self._way(verb))]):
            return cause
        if self.progress and self.progress.reason in (Reason.PAUSED_BY_ANNOTATION, Reason.AWAITING_APPROVAL):
            del ways[0]
        return with_ways(f"{cause} The rollout is still open, and {'is paused' if paused else 'goes on'}.", *ways)

    def _way(self, verb: str) -> str | None:
        """None unless the rollout was open when it was last heard of."""
        if not self.rollout or self.rollout.closed_at or (self.progress and self.progress.phase.closed):
            return None
        connection = replace(self.connection, task_queue=self.rollout.task_queue)
        return f"to {verb} it: {command_for(verb, self.rollout.target, connection)}"

    async def follow(
        self, rollout: Rollout, read_cluster: ReadCluster | None = None, *, until_closed: bool = False
    ) -> ExitCode:
        """With `read_cluster`, an idle open rollout counts only if it has seen what the cluster holds now."""
        self.rollout, self.progress, current_at = rollout, None, time.monotonic()
        changed_at = current_at
        while True:
            if (progress := await self.progress_of(rollout)) != self.progress:
                changed_at = time.monotonic()
            code = None if progress.pending_signals else self.exit_code_of(progress)
            if until_closed and not progress.phase.closed:
                code = None
            if code is not None and read_cluster and not progress.phase.closed and (progress.sets or progress.versions):
                cluster_state = await self.retrying("Kubernetes", read_cluster)
                if not cluster_state.is_subject_of(progress) or (code in GOOD and _left_out(cluster_state, progress)):
                    patience = self.retry_for + _failover_of(progress)
                    if time.monotonic() - current_at > patience.total_seconds():
                        raise UnreachableError(
                            f"The rollout of {rollout.target} has not noticed the latest change in "
                            f"{about(patience)}. Check that the worker reaches the same cluster as you do."
                        )
                    await asyncio.sleep(between_reads(time.monotonic() - current_at))
                    continue
            current_at = time.monotonic()
            self.show(rollout, progress)
            # Whoever starts the next rollout at once must not attach to this one.
            if code is not None and (rollout.closed_at or not progress.phase.closed):
                return code
            at_rest = time.monotonic() - changed_at > _AT_REST
            await asyncio.sleep(2 * TICK if at_rest else TICK if code is None else TICK / 5)


def between_reads(waited: float) -> float:
    """Seconds until the cluster is read again. Each read lists pods, so a long wait reads less often."""
    return min(max(waited / 5, 1), 5)


def _failover_of(progress: Progress) -> timedelta:
    """How much later a rollout may notice a change, if it is at rest and its worker has died."""
    may_rest = progress.since and datetime.now(UTC) - progress.since >= QUIET_AFTER
    return HEARTBEAT_TIMEOUT_AT_REST if may_rest else timedelta(0)


def _left_out(cluster_state: ClusterState, progress: Progress) -> bool:
    """Whether pods are outdated that the rollout has yet to notice, as when their maintenance was just lifted."""
    own = {pod for each in progress.maintenance if each.source == "rollout" for pod in each.pods}
    # It leaves out on purpose the pods that `only` does not name.
    own |= set(drawn_as(PodState.OUTDATED, progress))
    covered = {each.name for each in progress.sets}
    return any(pod.rpartition("-")[0] in covered and pod not in own for pod in cluster_state.outdated)
