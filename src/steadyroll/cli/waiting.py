"""`wait`: until the cluster's present template is rolled out.

A rollout's word counts only if it is about the revision that the cluster holds now. With no such rollout, the pods
themselves decide.
"""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta
from functools import partial

from steadyroll.activities.kube.api import Api
from steadyroll.cli.cluster import kubernetes, sets_of, sighting_of, uid_of
from steadyroll.cli.failure import Code, Failure
from steadyroll.cli.follow import GOOD, Follower, leaving
from steadyroll.cli.options import Ending, Place
from steadyroll.cli.place import command_for, connect, duration_of, target_of
from steadyroll.cli.screen import Screen
from steadyroll.cli.text import about, say
from steadyroll.cli.verdict import Sighting
from steadyroll.client import NotFoundError, Phase, Progress, Rollout, Rollouts, Target
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import Tuning
from steadyroll.plan.say import listed

_TICK = 1


async def wait(name: str, place: Place, ending: Ending, start_timeout: str) -> Code:
    target, grace = target_of(name, place), duration_of("--start-timeout", start_timeout)
    async with leaving(target, place, ending.timeout):
        rollouts = await connect(place)
        async with kubernetes(place, target.namespace) as api:
            with Screen(ending.output) as screen:
                return await _wait(api, rollouts, target, Follower(screen, place, ending.strict), grace)


async def _wait(api: Api, rollouts: Rollouts, target: Target, follower: Follower, grace: timedelta) -> Code:
    look, related = partial(sighting_of, api, target), await _related(api, target)
    screen, alone_since = follower.screen, time.monotonic()
    while True:
        # In this order, so that the pods are seen after whatever a closed rollout did to them.
        rollout = await follower.patiently("Temporal", partial(_latest, rollouts, related))
        if rollout and not rollout.closed_at:
            screen.notice("")
            began = time.monotonic()
            if (code := await follower.follow(rollout, look)) not in GOOD:
                return code
            alone_since += time.monotonic() - began
        last = await follower.patiently("Temporal", rollout.progress) if rollout else None
        sighting = await follower.patiently("Kubernetes", look)
        if rollout and last and sighting.is_subject_of(last) and _decides(last, sighting):
            screen.show(rollout.target, last)
            if (verdict := follower.verdict(last)) is not None:
                return verdict
        elif target.kind != "workerdeployment" and sighting.revisions and _is_settled(sighting):
            skips = f", but for {listed(sighting.skipped)}, left outdated" if sighting.skipped else ""
            say(f"Every pod of {target} is updated and available{skips}.")
            return Code.SKIPS if sighting.skipped and follower.strict else Code.OK
        else:
            screen.notice(_waiting_for(target, sighting, follower.place, grace, time.monotonic() - alone_since))
        await asyncio.sleep(_TICK)


def _is_settled(sighting: Sighting) -> bool:
    return sighting.observed and not sighting.outdated and not sighting.down


def _decides(last: Progress, sighting: Sighting) -> bool:
    """Whether a progress about the present revision still describes the pods."""
    if last.versions or last.phase is Phase.ROLLED_BACK:
        return True
    if last.phase in (Phase.FAILED, Phase.CANCELLED, Phase.STALLED):
        return not _is_settled(sighting)
    marked = {pod for each in last.maintenance for pod in each.pods}
    covers = sighting.revisions.keys() <= {each.name for each in last.sets}
    done = marked.issuperset((*sighting.outdated, *sighting.down)) and set(last.skipped) <= {
        *sighting.outdated,
        *sighting.skipped,
    }
    return covers and done and last.reason != Reason.RELEASED


def _waiting_for(target: Target, sighting: Sighting, place: Place, grace: timedelta, waited: float) -> str:
    """Raises once it has waited too long."""
    if sighting.observed and sighting.down and not sighting.outdated:
        if waited > (limit := Tuning().ready_timeout).total_seconds():
            raise Failure(Code.FAILED, f"After {about(limit)}, these are still not available: {listed(sighting.down)}.")
        return f"No pod of {target} is outdated. Waiting until these are available: {listed(sighting.down)}."
    if waited < grace.total_seconds():
        return f"Waiting up to {about(grace)} for a rollout of {target} to start."
    outdated = f" ({listed(sighting.outdated)} outdated)" if sighting.outdated else ""
    raise Failure(
        Code.FAILED,
        f"No rollout of {target} has started on task queue {place.task_queue} in {about(grace)}{outdated}. "
        f"Label it steadyroll/auto for a watching worker, or run: {command_for('start', target, place)}",
    )


async def _related(api: Api, target: Target) -> list[Target]:
    """A set may be rolled with its group, and a group one set at a time."""
    if target.kind == "workerdeployment":
        await uid_of(api, target)
        return [target]
    sets = await sets_of(api, target)
    if target.kind == "group":
        return [target, *(target.but(kind="statefulset", name=sts.name) for sts in sets)]
    return [target, *(target.but(kind="group", name=sts.group) for sts in sets if sts.group)]


async def _latest(rollouts: Rollouts, targets: list[Target]) -> Rollout | None:
    found = []
    for target in targets:
        with suppress(NotFoundError):
            found.append(await rollouts.find(target))
    return max(found, key=lambda each: (not each.closed_at, each.closed_at or each.started_at), default=None)
