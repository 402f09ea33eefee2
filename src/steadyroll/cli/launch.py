"""`start`, and the commands that are a `start` with one more field."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

from steadyroll.cli.cluster import as_the_caller, cluster_state_of, kubernetes, left_on_delete, uid_of
from steadyroll.cli.connection import command_for, connect, duration_of
from steadyroll.cli.exit_codes import DISPLACED
from steadyroll.cli.failure import ExitCode, Failure
from steadyroll.cli.finding import other_than
from steadyroll.cli.follow import TICK, Follower, ReadCluster
from steadyroll.cli.options import ConnectionOptions, Following
from steadyroll.cli.text import about, print_message, when
from steadyroll.cli.wording import conflict, with_ways
from steadyroll.client import (
    ConflictError,
    InputError,
    NotFoundError,
    NoWorkerError,
    Progress,
    Rollout,
    Rollouts,
    Spec,
    Target,
    UnreachableError,
    WorkerDeploymentSpec,
)
from steadyroll.client._input import is_too_old_for
from steadyroll.model.progress import RestartState
from steadyroll.model.reasons import Reason
from steadyroll.model.worker_deployment_spec import Restart

Begin = Callable[[Rollouts, Spec], Awaitable[Rollout]]


async def start(spec: Spec, connection: ConnectionOptions, following: Following, reason: str = "") -> ExitCode:
    async def begin(rollouts: Rollouts, spec: Spec) -> Rollout:
        rollout = await rollouts.start(spec, reason=reason)
        announce(rollout, "Attached to", reason)
        if spec.restart and not rollout.started_here:
            asked = (await rollout.progress()).restarted_at
            since = when(asked) if asked else f"{when(rollout.started_at)}, or earlier"
            again = f"to restart every pod from now: {command_for('restart', spec.target, connection)}"
            print_message(with_ways(f"Its restart was asked for {since}. Pods replaced since then stay.", again))
        return rollout

    return await launch(spec, connection, following, begin)


async def restart(
    spec: Spec,
    connection: ConnectionOptions,
    following: Following,
    roles: Sequence[str] | None,
    build_ids: Sequence[str] | None,
    reason: str = "",
) -> ExitCode:
    """An open rollout takes it as a signal, since attaching would spare the pods that it has replaced already."""
    if (roles or build_ids) and not isinstance(spec, WorkerDeploymentSpec):
        raise InputError("--only-role and --only-build-id do not apply to a StatefulSet.")
    chosen = Restart.of({"roles": roles or None, "buildIds": build_ids or None}) if roles or build_ids else None

    async def begin(rollouts: Rollouts, spec: Spec) -> Rollout:
        if chosen:
            rollout = await _restart_versions(rollouts, spec, chosen, connection, reason)
        else:
            rollout = await rollouts.restart(spec, reason=reason)
        announce(rollout, "Sent the restart to")
        return rollout

    return await launch(spec, connection, following, begin, restarts=True)


async def _restart_versions(
    rollouts: Rollouts, spec: Spec, chosen: Restart, connection: ConnectionOptions, reason: str
) -> Rollout:
    with suppress(NotFoundError):
        if not (await rollouts.find(spec.target)).closed_at:
            rollout = await rollouts.start(spec)
            versions = (await rollout.progress()).versions
            if versions and not any(
                each.role in chosen.roles or each.build_id in chosen.build_ids for each in versions
            ):
                known = ", ".join(f"{each.build_id} ({each.role or 'no role'})" for each in versions[:10])
                raise InputError(f"{spec.target} has no such version, so nothing was restarted. It has {known}.")
            await rollout.restart(roles=chosen.roles, build_ids=chosen.build_ids, reason=reason)
            return rollout
    way = with_ways("Start one first.", f"run: {command_for('start', spec.target, connection)}")
    way = await _in_the_way(rollouts, spec.target, connection) or way
    raise InputError(f"To restart chosen versions, {spec.target} needs an open rollout on this task queue. {way}")


def announce(rollout: Rollout, otherwise: str, reason: str = "") -> None:
    """`reason` is one that only a new rollout would record."""
    verb = "Started" if rollout.started_here else otherwise
    unused = " It keeps the reason that it was started with." * bool(reason and not rollout.started_here)
    print_message(f"{verb} the rollout of {rollout.target} (workflow {rollout.workflow_id}).{unused}")


async def launch(
    spec: Spec, connection: ConnectionOptions, following: Following, begin: Begin, *, restarts: bool = False
) -> ExitCode:
    if following.timeout is not None:
        duration_of("--timeout", following.timeout)
    rollouts, target = await connect(connection), spec.target
    async with AsyncExitStack() as stack:
        read_cluster: ReadCluster | None = None
        try:
            api = await stack.enter_async_context(kubernetes(connection, target.namespace))
            with as_the_caller(target.namespace):
                uid = await uid_of(api, target)
                for warning in await left_on_delete(api, spec):
                    print_message(f"Warning: {warning}")
            spec = spec.but(uid=uid) if uid and not spec.uid else spec
            read_cluster = partial(cluster_state_of, api, target)
        except UnreachableError as error:
            # Whoever names a cluster means that one, and without the UID the worker may roll another.
            if connection.kubeconfig or connection.context:
                raise
            print_message(f"{error} Going on without checking that the worker serves the same cluster.")

        try:
            rollout = await begin(rollouts, spec)
        except ConflictError as error:
            raise InputError(conflict(error, spec.model_dump(mode="json"), target, connection)) from None
        except NoWorkerError as error:
            raise NoWorkerError(f"{error} {await _in_the_way(rollouts, target, connection)}".rstrip()) from None

        async def follow() -> ExitCode:
            if not following.detach:
                # A rollout that began after the command did has seen every change from before it.
                return await follower.follow(rollout, None if rollout.started_here else read_cluster)
            progress = await _first_plan(rollout, follower)
            return (follower.exit_code_of(progress) if progress.phase.closed else None) or ExitCode.OK

        follower = Follower(connection, following)
        code = await follower.run(target, follow)
    if restarts and code is ExitCode.OK and not following.detach and _restarted_no_version(follower.progress):
        raise Failure(ExitCode.FAILED, f"No version of {target} was restarted. The warnings above say why.")
    last = follower.progress
    if last and last.reason == Reason.INVALID_INPUT and is_too_old_for(spec, last):
        print_message("The worker is too old for this input. Upgrade it to 0.2.0 or later.")
    if last and last.reason in DISPLACED and (way := await _in_the_way(rollouts, target, connection)):
        print_message(way)
    return code


def _restarted_no_version(progress: Progress | None) -> bool:
    if progress is None or progress.sets:
        return False
    return all(each.restart != RestartState.RESTARTED for each in progress.versions)


async def _in_the_way(rollouts: Rollouts, target: Target, connection: ConnectionOptions) -> str:
    """Names an open rollout that the command did not lead to, if there is one."""
    other = await other_than(rollouts, target, connection, None)
    if not other or not other.rollout or other.rollout.closed_at:
        return ""
    ways = (
        f"to follow it: {other.command('status', connection, '--watch')}",
        f"to cancel it: {other.command('cancel', connection)}",
    )
    return with_ways(other.fact, *ways[: 1 + other.proven])


async def _first_plan(rollout: Rollout, follower: Follower) -> Progress:
    """It is the first plan that refuses bad input."""
    follower.rollout, deadline = rollout, time.monotonic() + follower.retry_for.total_seconds()
    while (progress := await follower.progress_of(rollout)).reason == Reason.STARTING:
        if time.monotonic() > deadline:
            raise NoWorkerError(f"The worker has not checked the input in {about(follower.retry_for)}. See its log.")
        await asyncio.sleep(TICK / 5)
    follower.show(rollout, progress)
    return progress
