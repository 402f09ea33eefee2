"""The commands that talk to one rollout through Temporal alone."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from steadyroll.cli.display import one_line
from steadyroll.cli.failure import Code, Failure
from steadyroll.cli.follow import Follower, leaving
from steadyroll.cli.inputs import fields_of, flag_for, parse_flags, words
from steadyroll.cli.options import Place, Tuning
from steadyroll.cli.place import command_for, connect, duration_of, target_of
from steadyroll.cli.screen import Screen, print_once
from steadyroll.cli.text import say
from steadyroll.cli.verdict import verdict
from steadyroll.client import InputError, NoWorkerError, Phase, Progress, Rollout, Rollouts, Target
from steadyroll.model import spec
from steadyroll.model.fleet_spec import FleetLimits
from steadyroll.model.names import pod_names
from steadyroll.model.reasons import Reason
from steadyroll.model.signals import Maintenance


async def _find(target: str, place: Place, *, to_steer: bool = True) -> Rollout:
    """A set's last rollout may have ended while its group's rollout removes its pods."""
    wanted = target_of(target, place)
    rollouts = await connect(place)
    rollout = await rollouts.find(wanted)
    if rollout.closed_at and (group := await _group_rolling(rollouts, wanted)):
        message = f"The last rollout of {wanted} has ended, but that of {group} is open and covers it."
        if to_steer:
            raise InputError(f"{message} Nothing was sent: name {group} instead.")
        say(f"{message} See: {command_for('status', group, place)}")
    return rollout


async def _group_rolling(rollouts: Rollouts, target: Target) -> Target | None:
    if target.kind == "statefulset":
        # Without a worker nothing is removed, and a closed rollout can still be shown.
        with suppress(NoWorkerError):
            for group in await rollouts.list(target.namespace):
                if group.target.kind == "group":
                    progress = await group.progress()
                    if not progress.phase.closed and any(each.name == target.name for each in progress.sets):
                        return group.target
    return None


def _report(rollout: Rollout, progress: Progress) -> Code:
    print(f"{rollout.target}: {one_line(progress)}")
    return Code.OK


async def _patiently(steering: Awaitable[Progress], until: str, rollout: Rollout, place: Place) -> Progress:
    notice = f"Waiting until {until}. See: {command_for('status', rollout.target, place)}"
    timer = asyncio.get_running_loop().call_later(5, say, notice)
    try:
        return await steering
    finally:
        timer.cancel()


async def status(target: str, place: Place, *, watch: bool, strict: bool, output: str) -> Code:
    rollout = await _find(target, place, to_steer=False)
    if watch:
        async with leaving(rollout.target, place, None):
            with Screen(output) as screen:
                return await Follower(screen, place, strict).follow(rollout, until_closed=True)
    print_once(rollout.target, progress := await rollout.progress(), output)
    patience = duration_of("--request-timeout", place.request_timeout)
    return verdict(progress, datetime.now(UTC), strict=strict, patience=patience) or Code.OK


async def pause(target: str, place: Place, reason: str) -> Code:
    rollout = await _find(target, place)
    _report(rollout, progress := await _patiently(rollout.pause(reason), "the rollout has stopped", rollout, place))
    if progress.phase is not Phase.PAUSED and not progress.phase.closed:
        raise Failure(Code.FAILED, "The rollout is not paused: someone resumed or cancelled it meanwhile.")
    return Code.OK


async def resume(target: str, place: Place, reason: str) -> Code:
    rollout = await _find(target, place)
    _report(rollout, progress := await rollout.resume(reason))
    return Code.FAILED if progress.reason == Reason.PAUSED_BY_ANNOTATION else Code.OK


async def configure(target: str, place: Place, tuning: Tuning) -> Code:
    fleet = target_of(target, place).kind == "workerdeployment"
    model = FleetLimits if fleet else spec.Tuning
    changes = parse_flags(model, "a WorkerDeployment" if fleet else "a StatefulSet", fields_of(tuning))
    if not changes.given():
        raise InputError(f"Give any of {', '.join(map(flag_for, model.model_fields))}.")
    rollout = await _find(target, place)
    progress = await rollout.configure(**changes.model_dump(mode="json"))
    # Limits can be wrong together with those that the rollout has already.
    if progress.reason == Reason.BAD_SIGNAL and fleet and "configure" in progress.message:
        raise InputError(progress.message)
    return _report(rollout, progress)


async def add_maintenance(target: str, pods: Sequence[str], place: Place, duration: str | None, reason: str) -> Code:
    length = None if duration is None else duration_of("--duration", duration)
    asked = Maintenance.of(words(pods))
    rollout = await _find(target, place)
    marking = rollout.add_maintenance(*asked.pods, duration=length, reason=reason)
    _report(rollout, progress := await _patiently(marking, "the rollout has let go of these pods", rollout, place))
    # While the cluster cannot be read, the progress is from before the signal, and says nothing of these pods.
    seen = {pod for each in progress.maintenance for pod in each.pods}
    if late := [pod for pod in _names(rollout, asked) if pod in seen and pod not in progress.skipped]:
        say(f"Already replaced, or not outdated: {', '.join(late[:10])}.")
    say(f"In maintenance for this rollout: {', '.join(_names(rollout, asked)[:10])}.")
    return Code.OK


async def remove_maintenance(target: str, pods: Sequence[str], place: Place) -> Code:
    asked = Maintenance.of(words(pods))
    rollout = await _find(target, place)
    _report(rollout, progress := await rollout.remove_maintenance(*asked.pods))
    for each in progress.maintenance:
        if still := [pod for pod in _names(rollout, asked) if pod in each.pods]:
            raise Failure(Code.FAILED, f"{still[0]} stays in maintenance, because of {each.source}. Lift it there.")
    return Code.OK


def _names(rollout: Rollout, asked: Maintenance) -> tuple[str, ...]:
    return pod_names(asked.pods, rollout.target.name if rollout.target.kind == "statefulset" else None)


async def cancel(target: str, place: Place) -> Code:
    rollout = await _find(target, place)
    if rollout.closed_at:
        say("The rollout had ended already.")
    _report(rollout, progress := await _patiently(rollout.cancel(), "the rollout has tidied up", rollout, place))
    for warning in progress.warnings:
        say(f"Warning: {warning}")
    return Code.OK
