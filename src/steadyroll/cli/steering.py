"""The commands that talk to one rollout. While that is open, they need Temporal alone."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from steadyroll.cli.connection import command_for, connect, duration_of, target_of
from steadyroll.cli.display import drawn_as, one_line
from steadyroll.cli.exit_codes import DISPLACED, exit_code_of
from steadyroll.cli.failure import ExitCode, Failure
from steadyroll.cli.finding import present
from steadyroll.cli.follow import Follower
from steadyroll.cli.inputs import fields_of, flag_for, parse_flags, words
from steadyroll.cli.options import ConnectionOptions, Ending, Output, TuningFlags
from steadyroll.cli.screen import print_once
from steadyroll.cli.text import print_message, when
from steadyroll.cli.wording import reworded, with_ways
from steadyroll.client import ClosedError, InputError, NoWorkerError, Phase, Progress, Rollout, Target, Waves
from steadyroll.client._rollout import refused
from steadyroll.model import spec
from steadyroll.model.names import pod_names
from steadyroll.model.progress import PodState
from steadyroll.model.reasons import Reason
from steadyroll.model.signals import Maintenance
from steadyroll.model.worker_deployment_spec import WorkerDeploymentTuning

_ENDED_WELL = (Phase.COMPLETED, Phase.COMPLETED_WITH_SKIPS)


async def _find(target: str, connection: ConnectionOptions, verb: str, *more: str) -> Rollout:
    """`verb` and `more` repeat the command, for a message that points to another rollout."""
    wanted = target_of(target, connection)
    if wanted.kind == "waves":
        if verb not in ("status", "pause", "resume", "cancel"):
            raise InputError(f"{verb} does not take waves. Name one cluster's target, with its --task-queue.")
        return await (await connect(connection)).find(wanted)
    return await present(await connect(connection), wanted, connection, verb, *more)


def _flags(**values: str | Sequence[str] | bool | None) -> list[str]:
    found: list[str] = []
    for name, value in values.items():
        if value is True:
            found.append(flag_for(name))
        elif value:
            texts = [value] if isinstance(value, str) else value
            found += [word for text in texts for word in (flag_for(name), text)]
    return found


def _report(rollout: Rollout, progress: Progress, connection: ConnectionOptions) -> None:
    print(f"{rollout.target}: {one_line(reworded(progress, rollout.target, connection))}", flush=True)


async def _steered(
    steering: Awaitable[Progress], until: str, rollout: Rollout, connection: ConnectionOptions
) -> Progress:
    """Reports the progress after a signal. A rollout may end well because of one, but never badly."""
    try:
        progress = await _patiently(steering, until, rollout, connection)
    except ClosedError as error:
        raise ClosedError(with_ways(str(error), f"see: {command_for('status', rollout.target, connection)}")) from None
    except InputError as error:
        if str(error).endswith("then resume it."):
            raise InputError(
                with_ways(str(error), f"to go on: {command_for('resume', rollout.target, connection)}")
            ) from None
        raise
    _report(rollout, progress, connection)
    if progress.phase.closed and progress.phase not in _ENDED_WELL:
        raise _too_late(rollout, "this has no effect")
    return progress


def _too_late(rollout: Rollout, effect: str) -> Failure:
    return Failure(ExitCode.FAILED, f"The rollout of {rollout.target} has ended meanwhile, so {effect}.")


async def _patiently(
    steering: Awaitable[Progress], until: str, rollout: Rollout, connection: ConnectionOptions
) -> Progress:
    notice = f"Waiting until {until}. See: {command_for('status', rollout.target, connection)}"
    timer = asyncio.get_running_loop().call_later(5, print_message, notice)
    try:
        return await steering
    finally:
        timer.cancel()


async def status(target: str, connection: ConnectionOptions, *, watch: bool, strict: bool, output: Output) -> ExitCode:
    rollout = await _find(target, connection, "status", *["--watch"] * watch)
    if watch:
        if rollout.closed_at:
            print_message(f"No rollout of {rollout.target} is open. The last one ended {when(rollout.closed_at)}.")
        follower = Follower(connection, Ending(strict=strict, output=output))
        return await follower.run(rollout.target, lambda: follower.follow(rollout, until_closed=True))
    print_once(rollout.target, progress := await rollout.progress(), connection, output)
    timeout = duration_of("--request-timeout", connection.request_timeout)
    return exit_code_of(progress, datetime.now(UTC), strict=strict, timeout=timeout) or ExitCode.OK


async def pause(target: str, connection: ConnectionOptions, reason: str) -> ExitCode:
    rollout = await _find(target, connection, "pause", *_flags(reason=reason))
    progress = await _steered(rollout.pause(reason), "the rollout has stopped", rollout, connection)
    if progress.phase.closed:
        raise _too_late(rollout, "nothing is paused")
    if progress.phase is not Phase.PAUSED:
        raise Failure(ExitCode.FAILED, "The rollout is not paused: someone resumed or cancelled it meanwhile.")
    return ExitCode.OK


async def resume(target: str, connection: ConnectionOptions, reason: str, wave: int | None = None) -> ExitCode:
    if wave and target_of(target, connection).kind != "waves":
        raise InputError("--wave applies only to waves/NAME.")
    rollout = await _find(target, connection, "resume", *_flags(reason=reason))
    resuming = rollout.approve(wave, reason) if wave and isinstance(rollout, Waves) else rollout.resume(reason)
    progress = await _steered(resuming, "the rollout goes on", rollout, connection)
    held = progress.reason == Reason.PAUSED_BY_ANNOTATION or (progress.reason == Reason.AWAITING_APPROVAL and not wave)
    return ExitCode.FAILED if held else ExitCode.OK


async def configure(target: str, connection: ConnectionOptions, tuning: TuningFlags, reason: str = "") -> ExitCode:
    resource = target_of(target, connection).kind == "workerdeployment"
    model = WorkerDeploymentTuning if resource else spec.Tuning
    changes = parse_flags(model, "a WorkerDeployment" if resource else "a StatefulSet", fields_of(tuning))
    if not changes.given():
        raise InputError(f"Give any of {', '.join(map(flag_for, model.model_fields))}.")
    rollout = await _find(target, connection, "configure", *_flags(**vars(tuning), reason=reason))

    async def configuring() -> Progress:
        before = None
        if resource:
            with suppress(NoWorkerError):
                before = await rollout.progress()
        progress = await rollout.configure(reason=reason, **changes.model_dump(mode="json"))
        # Limits can be wrong together with those that the rollout has already. That pause outlasts their correction.
        if resource and refused("configure", progress):
            message = reworded(progress, rollout.target, connection).message
            if not before or before.message != progress.message:
                raise InputError(message)
            raise Failure(
                ExitCode.FAILED, f"Sent, but the rollout is paused by limits that it refused before. {message}"
            )
        return progress

    if (await _steered(configuring(), "the rollout has these settings", rollout, connection)).phase.closed:
        print_message("The rollout has ended, and its settings with it.")
    return ExitCode.OK


async def add_maintenance(
    target: str, pods: Sequence[str], connection: ConnectionOptions, duration: str | None, reason: str
) -> ExitCode:
    length = None if duration is None else duration_of("--duration", duration)
    asked = Maintenance.of(words(pods))
    rollout = await _find(
        target,
        connection,
        "maintenance add",
        *_as_names(target, asked, connection),
        *_flags(duration=duration, reason=reason),
    )
    adding = rollout.add_maintenance(*asked.pods, duration=length, reason=reason)
    progress = await _steered(adding, "the rollout has let go of these pods", rollout, connection)
    # While the cluster cannot be read, the progress is from before the signal, and says nothing of these pods.
    names, seen = _names(rollout.target, asked), {pod for each in progress.maintenance for pod in each.pods}
    if progress.phase.closed and (missed := [pod for pod in names if pod not in progress.skipped]):
        raise _too_late(rollout, f"it did not leave out {_some(missed)}")
    if refused("add_maintenance", progress) and not seen.issuperset(names):
        raise InputError(f"The rollout refused the request, so it is paused and does not protect {_some(names)}.")
    left_alone = {*progress.skipped, *drawn_as(PodState.MAINTENANCE, progress)}
    if late := [pod for pod in names if pod in seen and pod not in left_alone]:
        print_message(f"Already replaced, or not outdated: {_some(late)}.")
    if progress.phase.closed:
        print_message(f"The rollout has ended without {_some(names)}. A later one does not know of this maintenance.")
    else:
        print_message(f"In maintenance for this rollout: {_some(names)}.")
    return ExitCode.OK


async def remove_maintenance(
    target: str, pods: Sequence[str], connection: ConnectionOptions, reason: str = ""
) -> ExitCode:
    asked = Maintenance.of(words(pods))
    rollout = await _find(
        target, connection, "maintenance remove", *_as_names(target, asked, connection), *_flags(reason=reason)
    )
    progress = await _steered(
        rollout.remove_maintenance(*asked.pods, reason=reason), "the rollout has taken note", rollout, connection
    )
    for each in progress.maintenance:
        if not (still := [pod for pod in _names(rollout.target, asked) if pod in each.pods]):
            continue
        if each.source != "rollout":
            raise Failure(ExitCode.FAILED, f"{still[0]} stays in maintenance, because of {each.source}. Lift it there.")
        # In an open rollout this is from before the signal, as when the cluster cannot be read.
        if progress.phase.closed:
            raise _too_late(rollout, f"it does not roll {_some(still)}")
    return ExitCode.OK


def _names(target: Target, asked: Maintenance) -> tuple[str, ...]:
    return pod_names(asked.pods, target.name if target.kind == "statefulset" else None)


def _as_names(target: str, asked: Maintenance, connection: ConnectionOptions) -> Sequence[str]:
    """A group's rollout takes no ordinals."""
    try:
        return _names(target_of(target, connection), asked)
    except ValueError:
        return [str(pod) for pod in asked.pods]


def _some(pods: Sequence[str]) -> str:
    return ", ".join(pods[:10]) + f" and {len(pods) - 10} more" * (len(pods) > 10)


async def cancel(target: str, connection: ConnectionOptions, reason: str = "") -> ExitCode:
    rollout = await _find(target, connection, "cancel", *_flags(reason=reason))
    if ended := rollout.closed_at:
        print_message(f"The rollout had ended already, {when(ended)}.")
    progress = await _patiently(rollout.cancel(reason), "the rollout has tidied up", rollout, connection)
    if not ended and progress.reason in DISPLACED:
        return await cancel(target, connection, reason)
    _report(rollout, progress, connection)
    if not ended and progress.phase is not Phase.CANCELLED:
        print_message("The rollout ended by itself before the cancellation took effect.")
    for warning in reworded(progress, rollout.target, connection).warnings:
        print_message(f"Warning: {warning}")
    return ExitCode.OK
