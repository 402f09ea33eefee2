"""`start`, and the commands that are a `start` with one more field."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

from steadyroll.cli.cluster import as_the_caller, kubernetes, sighting_of, uid_of
from steadyroll.cli.failure import Code
from steadyroll.cli.follow import TICK, Follower, Look, leaving
from steadyroll.cli.options import Following, Place
from steadyroll.cli.place import command_for, connect, duration_of
from steadyroll.cli.screen import Screen
from steadyroll.cli.text import say
from steadyroll.client import (
    InputError,
    NotFoundError,
    NoWorkerError,
    Progress,
    Rollout,
    Spec,
    UnreachableError,
    WorkerDeploymentSpec,
)
from steadyroll.model.fleet_spec import Restart
from steadyroll.model.reasons import Reason


async def restart(
    spec: Spec, place: Place, following: Following, roles: Sequence[str] | None, build_ids: Sequence[str] | None
) -> Code:
    """A WorkerDeployment's rollout stays open, so it takes a restart as a signal."""
    named = {"roles": roles or None, "buildIds": build_ids or None}
    if isinstance(spec, WorkerDeploymentSpec):
        with suppress(NotFoundError):
            if not (await (await connect(place)).find(spec.target)).closed_at:
                return await start(spec, place, following, Restart.of(named))
        if roles or build_ids:
            raise InputError(f"To restart chosen versions, {spec.target} needs an open rollout. Start one first.")
    elif roles or build_ids:
        raise InputError("--only-role and --only-build-id do not apply to a StatefulSet.")
    return await start(type(spec).parse({**spec.model_dump(mode="json"), "restart": True}), place, following)


async def start(spec: Spec, place: Place, following: Following, versions: Restart | None = None) -> Code:
    if following.timeout is not None:
        duration_of("--timeout", following.timeout)
    rollouts, target = await connect(place), spec.target
    async with AsyncExitStack() as stack:
        look: Look | None = None
        try:
            api = await stack.enter_async_context(kubernetes(place, target.namespace))
            with as_the_caller(target.namespace):
                uid = await uid_of(api, target)
            spec = spec.but(uid=uid) if uid and not spec.uid else spec
            look = partial(sighting_of, api, target)
        except UnreachableError as error:
            # Whoever names a cluster means that one, and without the UID the worker may roll another.
            if place.kubeconfig or place.context:
                raise
            say(f"{error} Going on without checking that the worker serves the same cluster.")

        rollout = await rollouts.start(spec)
        verb = "Started" if rollout.started_here else "Attached to"
        say(f"{verb} the rollout of {target} (workflow {rollout.workflow_id}).")
        async with leaving(target, place, following.timeout):
            try:
                if versions:
                    progress = await rollout.restart(roles=versions.roles, build_ids=versions.build_ids)
                    if progress.reason == Reason.BAD_SIGNAL:
                        raise InputError(progress.message)
                with Screen(following.output) as screen:
                    follower = Follower(screen, place, following.strict)
                    if not following.detach:
                        # A rollout that began after the command did has seen every change from before it.
                        return await follower.follow(rollout, None if rollout.started_here else look)
                    screen.show(target, progress := await _first_plan(rollout, follower))
                    return (follower.verdict(progress) if progress.phase.closed else None) or Code.OK
            except NoWorkerError as error:
                cancel = command_for("cancel", target, place)
                raise NoWorkerError(f"{error} The rollout goes on with the next worker, unless: {cancel}") from None


async def _first_plan(rollout: Rollout, follower: Follower) -> Progress:
    """It is the first plan that refuses bad input."""
    deadline = time.monotonic() + follower.patience.total_seconds()
    while (progress := await rollout.progress()).reason == Reason.STARTING and time.monotonic() < deadline:
        await asyncio.sleep(TICK / 5)
    return progress
