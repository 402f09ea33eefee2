"""`wait`: until the cluster's present template is rolled out.

A rollout's progress counts only if it is about the revision that the cluster holds now. With no such rollout, the pods
themselves decide.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from steadyroll.cli.cluster import cluster_state_of, kubernetes, lease_over, related_to
from steadyroll.cli.connection import command_for, connect, duration_of, target_of
from steadyroll.cli.exit_codes import DISPLACED, ClusterState
from steadyroll.cli.failure import ExitCode, Failure
from steadyroll.cli.finding import judged
from steadyroll.cli.follow import GOOD, Follower, between_reads
from steadyroll.cli.options import ConnectionOptions, Ending
from steadyroll.cli.text import about, print_message, when
from steadyroll.client import InputError, NotFoundError, Phase, Progress, Rollout, Rollouts, Target, UnreachableError
from steadyroll.core.messages import listed
from steadyroll.kube.api import Api
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import Tuning

_TICK = 1


async def wait(name: str, connection: ConnectionOptions, ending: Ending, start_timeout: str) -> ExitCode:
    target, grace = target_of(name, connection), duration_of("--start-timeout", start_timeout)
    follower = Follower(connection, ending)

    async def body() -> ExitCode:
        rollouts = await connect(connection)
        async with kubernetes(connection, target.namespace) as api:
            return await _wait(api, rollouts, target, follower, grace)

    return await follower.run(target, body)


async def _wait(api: Api, rollouts: Rollouts, target: Target, follower: Follower, grace: timedelta) -> ExitCode:
    read_cluster, search = (
        partial(cluster_state_of, api, target),
        _Search(api, rollouts, await related_to(api, target), follower.connection),
    )
    screen, alone_since = follower.screen, time.monotonic()
    rollout = await follower.retrying("Temporal", search.latest)
    # A rollout that had ended before the command began is not the one that it waits for.
    earlier = rollout.closed_at if rollout else None
    while True:
        if rollout and not rollout.closed_at:
            screen.notice("")
            began = time.monotonic()
            code = await follower.follow(rollout, read_cluster)
            alone_since += time.monotonic() - began
            if follower.progress and follower.progress.reason in DISPLACED:
                rollout = await follower.retrying("Temporal", search.latest)
                continue
            if code not in GOOD:
                return code
        # In this order, so that the pods are seen after whatever a closed rollout did to them.
        last = await follower.progress_of(rollout) if rollout else None
        cluster_state = await follower.retrying("Kubernetes", read_cluster)
        if rollout and last and cluster_state.is_subject_of(last) and _decides(last, cluster_state):
            exit_code_of = follower.exit_code_of(last)
            ended = f"The last rollout ended {when(earlier)}." if earlier and rollout.closed_at == earlier else ""
            if ended:
                print_message(f"{_nothing_to_roll(target, cluster_state)} {ended}" if exit_code_of in GOOD else ended)
            if not ended or exit_code_of not in GOOD or follower.ending.output == "json":
                follower.show(rollout, last)
            if exit_code_of is not None:
                return exit_code_of
        elif target.kind != "workerdeployment" and cluster_state.revisions and _is_settled(cluster_state):
            print_message(
                _at_rest(target, cluster_state) if follower.rollout else _nothing_to_roll(target, cluster_state)
            )
            return ExitCode.SKIPS if cluster_state.skipped and follower.ending.strict else ExitCode.OK
        else:
            screen.notice(
                _waiting_for(target, cluster_state, follower.connection, grace, time.monotonic() - alone_since)
            )
        seen, due = rollout, time.monotonic() + between_reads(time.monotonic() - alone_since)
        while rollout is seen and time.monotonic() < due:
            await asyncio.sleep(_TICK)
            rollout = await follower.retrying("Temporal", search.latest)


def _nothing_to_roll(target: Target, cluster_state: ClusterState) -> str:
    return "Nothing to roll." + f" {_at_rest(target, cluster_state)}" * (target.kind != "workerdeployment")


def _at_rest(target: Target, cluster_state: ClusterState) -> str:
    outdated = (*cluster_state.outdated, *cluster_state.skipped)
    down = [pod for pod in (*cluster_state.down, *cluster_state.excused) if pod not in outdated]
    but = [f"{listed(pods)}, left {state}" for pods, state in ((outdated, "outdated"), (down, "unavailable")) if pods]
    return f"Every pod of {target} is updated and available{', but for ' * bool(but)}{', and '.join(but)}."


def _is_settled(cluster_state: ClusterState) -> bool:
    return cluster_state.observed and not cluster_state.outdated and not cluster_state.down


def _decides(last: Progress, cluster_state: ClusterState) -> bool:
    """Whether a progress about the present revision still describes the pods."""
    if last.versions or last.phase is Phase.ROLLED_BACK:
        return True
    if last.phase in (Phase.FAILED, Phase.CANCELLED, Phase.STALLED):
        return not _is_settled(cluster_state)
    in_maintenance = {pod for each in last.maintenance for pod in each.pods}
    covers = cluster_state.revisions.keys() <= {each.name for each in last.sets}
    done = in_maintenance.issuperset((*cluster_state.outdated, *cluster_state.down)) and set(last.skipped) <= {
        *cluster_state.outdated,
        *cluster_state.skipped,
    }
    return covers and done and last.reason != Reason.RELEASED


def _waiting_for(
    target: Target, cluster_state: ClusterState, connection: ConnectionOptions, grace: timedelta, waited: float
) -> str:
    """Raises once it has waited too long."""
    if cluster_state.observed and cluster_state.down and not cluster_state.outdated:
        if waited > (limit := Tuning().ready_timeout).total_seconds():
            raise Failure(
                ExitCode.FAILED, f"After {about(limit)}, these are still not available: {listed(cluster_state.down)}."
            )
        return f"No pod of {target} is outdated. Waiting until these are available: {listed(cluster_state.down)}."
    if waited < grace.total_seconds():
        return f"Waiting up to {about(grace)} for a rollout of {target} to start."
    outdated = f" ({listed(cluster_state.outdated)} outdated)" if cluster_state.outdated else ""
    raise Failure(
        ExitCode.FAILED,
        f"No rollout of {target} has started on task queue {connection.task_queue} in {about(grace)}{outdated}. "
        f"Label it steadyroll/auto for a watching worker, or run: {command_for('start', target, connection)}",
    )


@dataclass
class _Search:
    api: Api
    rollouts: Rollouts
    # The target first.
    related: list[Target]
    connection: ConnectionOptions
    _said: str = ""
    _last: Rollout | None = None

    async def latest(self) -> Rollout | None:
        """The same object while it is the same rollout, since that remembers its last answer."""
        if (found := await self._find()) != self._last:
            self._last = found
        return self._last

    async def _find(self) -> Rollout | None:
        """The command is about the caller's cluster and only reads, so it goes where that cluster's Lease points."""
        found = []
        for target in self.related:
            with suppress(NotFoundError):
                found.append(await self.rollouts.find(target))
        last = max(found, key=lambda each: (not each.closed_at, each.closed_at or each.started_at), default=None)
        if last and not last.closed_at:
            return last
        lease = None
        with suppress(UnreachableError):
            lease = await lease_over(self.api, self.related)
        if not (other := await judged(self.rollouts, self.related, lease, last)):
            return last
        goes = other.rollout and other.proven and other.rollout.target in self.related and not other.temporal_namespace
        if not goes and not other.only_warns_a_reader(self.connection):
            raise InputError(other.told("run" if other.proven else "if it is yours, run", "wait", self.connection))
        if other.fact != self._said and not (other.rollout and other.rollout.closed_at):
            print_message(other.fact)
        self._said = other.fact
        return other.rollout if goes else last
