"""`wait`: until the cluster's present template is rolled out.

A rollout's word counts only if it is about the revision that the cluster holds now. With no such rollout, the pods
themselves decide.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from steadyroll.activities.kube.api import Api
from steadyroll.cli.cluster import kubernetes, lease_over, related_to, sighting_of
from steadyroll.cli.failure import Code, Failure
from steadyroll.cli.finding import judged
from steadyroll.cli.follow import GOOD, Follower
from steadyroll.cli.options import Ending, Place
from steadyroll.cli.place import command_for, connect, duration_of, target_of
from steadyroll.cli.text import about, say, when
from steadyroll.cli.verdict import DISPLACED, Sighting
from steadyroll.client import InputError, NotFoundError, Phase, Progress, Rollout, Rollouts, Target, UnreachableError
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import Tuning
from steadyroll.plan.say import listed

_TICK = 1


async def wait(name: str, place: Place, ending: Ending, start_timeout: str) -> Code:
    target, grace = target_of(name, place), duration_of("--start-timeout", start_timeout)
    follower = Follower(place, ending)

    async def body() -> Code:
        rollouts = await connect(place)
        async with kubernetes(place, target.namespace) as api:
            return await _wait(api, rollouts, target, follower, grace)

    return await follower.run(target, body)


async def _wait(api: Api, rollouts: Rollouts, target: Target, follower: Follower, grace: timedelta) -> Code:
    look, search = (
        partial(sighting_of, api, target),
        _Search(api, rollouts, await related_to(api, target), follower.place),
    )
    screen, alone_since = follower.screen, time.monotonic()
    rollout = await follower.patiently("Temporal", search.latest)
    # What had ended before the command began is no news.
    earlier = rollout.closed_at if rollout else None
    while True:
        if rollout and not rollout.closed_at:
            screen.notice("")
            began = time.monotonic()
            code = await follower.follow(rollout, look)
            alone_since += time.monotonic() - began
            if follower.progress and follower.progress.reason in DISPLACED:
                rollout = await follower.patiently("Temporal", search.latest)
                continue
            if code not in GOOD:
                return code
        # In this order, so that the pods are seen after whatever a closed rollout did to them.
        last = await follower.patiently("Temporal", rollout.progress) if rollout else None
        sighting = await follower.patiently("Kubernetes", look)
        if rollout and last and sighting.is_subject_of(last) and _decides(last, sighting):
            verdict = follower.verdict(last)
            ended = f"The last rollout ended {when(earlier)}." if earlier and rollout.closed_at == earlier else ""
            if ended:
                say(f"{_nothing_to_roll(target, sighting)} {ended}" if verdict in GOOD else ended)
            if not ended or verdict not in GOOD or follower.ending.output == "json":
                follower.show(rollout, last)
            if verdict is not None:
                return verdict
        elif target.kind != "workerdeployment" and sighting.revisions and _is_settled(sighting):
            say(_at_rest(target, sighting) if follower.rollout else _nothing_to_roll(target, sighting))
            return Code.SKIPS if sighting.skipped and follower.ending.strict else Code.OK
        else:
            screen.notice(_waiting_for(target, sighting, follower.place, grace, time.monotonic() - alone_since))
        await asyncio.sleep(_TICK)
        rollout = await follower.patiently("Temporal", search.latest)


def _nothing_to_roll(target: Target, sighting: Sighting) -> str:
    return "Nothing to roll." + f" {_at_rest(target, sighting)}" * (target.kind != "workerdeployment")


def _at_rest(target: Target, sighting: Sighting) -> str:
    outdated = (*sighting.outdated, *sighting.skipped)
    down = [pod for pod in (*sighting.down, *sighting.excused) if pod not in outdated]
    but = [f"{listed(pods)}, left {state}" for pods, state in ((outdated, "outdated"), (down, "unavailable")) if pods]
    return f"Every pod of {target} is updated and available{', but for ' * bool(but)}{', and '.join(but)}."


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


@dataclass
class _Search:
    api: Api
    rollouts: Rollouts
    # The target first.
    related: list[Target]
    place: Place
    _said: str = ""

    async def latest(self) -> Rollout | None:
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
        if not goes and not other.only_warns_a_reader(self.place):
            raise InputError(other.told("run" if other.proven else "if it is yours, run", "wait", self.place))
        if other.fact != self._said and not (other.rollout and other.rollout.closed_at):
            say(other.fact)
        self._said = other.fact
        return other.rollout if goes else last
