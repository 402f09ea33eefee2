"""`start`, `plan` and `wait` for a rollout in waves. None of them reads a cluster."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rich.text import Text

from steadyroll.cli.connection import command_for, connect, duration_of, target_of
from steadyroll.cli.failure import ExitCode
from steadyroll.cli.follow import TICK, Follower
from steadyroll.cli.options import ConnectionOptions, Ending, Following
from steadyroll.cli.screen import print_json, stdout_console
from steadyroll.cli.text import columns, plain, print_message, when
from steadyroll.cli.wave_table import wave_table, wave_title
from steadyroll.cli.wording import reworded, with_ways
from steadyroll.client import ConflictError, InputError, NoWorkerError, Rollout, UnreachableError, WaveSpec
from steadyroll.client._readiness import obstacle, open_rollouts
from steadyroll.history.payloads import in_words
from steadyroll.model.progress import WaveProgress
from steadyroll.model.reasons import Reason

_AT_ONCE = 50
_IN_OTHER_COLUMNS = ("namespace", "name", "group")


async def start(spec: WaveSpec, connection: ConnectionOptions, following: Following, reason: str) -> ExitCode:
    if following.timeout is not None:
        duration_of("--timeout", following.timeout)
    rollouts = await connect(connection)
    try:
        rollout = await rollouts.start(spec, reason=reason)
    except ConflictError as error:
        follow, cancel = command_for("wait", spec.target, connection), command_for("cancel", spec.target, connection)
        ways = (f"to follow it: {follow}", f"to cancel it: {cancel}") if error.fields else ()
        raise InputError(with_ways(str(error), *ways)) from None
    except NoWorkerError as error:
        raise NoWorkerError(f"{error} Any cluster's worker can run the waves: give it with --task-queue.") from None
    verb = "Started" if rollout.started_here else "Attached to"
    print_message(f"{verb} the rollout of {rollout.target}, on task queue {rollout.task_queue}.")
    return await _follow(rollout, connection, following, detach=following.detach)


async def wait(target: str, connection: ConnectionOptions, ending: Ending) -> ExitCode:
    rollout = await (await connect(connection)).find(target_of(target, connection))
    if rollout.closed_at:
        print_message(f"No rollout of {rollout.target} is open. The last one ended {when(rollout.closed_at)}.")
    return await _follow(rollout, connection, ending, detach=False)


async def _follow(rollout: Rollout, connection: ConnectionOptions, ending: Ending, *, detach: bool) -> ExitCode:
    async def until_checked() -> ExitCode:
        follower.rollout = rollout
        while (progress := await follower.progress_of(rollout)).reason == Reason.STARTING:
            await asyncio.sleep(TICK)
        follower.show(rollout, progress)
        return (follower.exit_code_of(progress) if progress.phase.closed else None) or ExitCode.OK

    follower = Follower(connection, ending)
    code = await follower.run(rollout.target, until_checked if detach else lambda: follower.follow(rollout))
    # A log has had a line for each change, and none of them says what went wrong in a target.
    if code and follower.progress and follower.progress.waves and follower.screen.prints_lines:
        for line in wave_table(reworded(follower.progress, rollout.target, connection)):
            follower.screen.print(line)
    return code


async def show_plan(spec: WaveSpec, connection: ConnectionOptions, output: str) -> ExitCode:
    waves = spec.rollouts()
    targets = [(queue, each.target.workflow_id(queue)) for wave in waves for queue, each in wave]
    try:
        found, warnings = await _problems(targets, connection), []
    except UnreachableError as error:
        found, warnings = {}, [f"Workers and open rollouts were not checked. {error}"]
    rows = [
        [
            {
                "taskQueue": queue,
                "namespace": each.namespace,
                "target": str(each.target),
                "input": each.model_dump(mode="json"),
                "problem": found.get(each.target.workflow_id(queue)),
            }
            for queue, each in wave
        ]
        for wave in waves
    ]
    settings = {"onFailure": spec.on_failure, "allowSkips": spec.allow_skips}
    heads = [WaveProgress(approve=wave.approve, soak=wave.soak, targets=()) for wave in spec.waves]
    if output == "json":
        listed = [head.model_dump(mode="json") | {"targets": row} for head, row in zip(heads, rows, strict=True)]
        print_json({"target": str(spec.target), **settings, "waves": listed, "warnings": warnings})
        return ExitCode.FAILED if found else ExitCode.OK
    lines = [
        Text.assemble((str(spec.target), "bold"), f"  onFailure {spec.on_failure}", ", allowSkips" * spec.allow_skips)
    ]
    for number, (head, wave) in enumerate(zip(heads, waves, strict=True), 1):
        cells = [
            (queue, each.namespace, str(each.target), _settings(each.model_dump(mode="json"))) for queue, each in wave
        ]
        lines += [Text(), wave_title(number, head)]
        for (queue, each), line in zip(wave, columns([tuple(map(plain, row)) for row in cells]), strict=True):
            problem = found.get(each.target.workflow_id(queue))
            lines += [Text(f"  {line}"), *([Text(f"    {plain(problem)}", "red")] if problem else [])]
    verdict = "It would fail, and start nothing." if found else "No cluster was read: for its pods, plan each target."
    for text in (*lines, Text(), Text(verdict), *(Text(f"Warning: {plain(each)}", "yellow") for each in warnings)):
        stdout_console().print(text, soft_wrap=True)
    return ExitCode.FAILED if found else ExitCode.OK


def _settings(given: dict[str, Any]) -> str:
    usual = given["waitForMaintenance"] is False and "waitForMaintenance"
    return in_words({key: value for key, value in given.items() if key not in (*_IN_OTHER_COLUMNS, usual)})


async def _problems(targets: Sequence[tuple[str, str]], connection: ConnectionOptions) -> dict[str, str]:
    """By workflow ID, what the check before the first wave would find."""
    own = (await connect(connection))._queue
    listed, limit = await open_rollouts(own, (each for _, each in targets)), asyncio.Semaphore(_AT_ONCE)

    async def problem(queue: str, workflow_id: str) -> tuple[str, str | None]:
        async with limit:
            try:
                return workflow_id, await obstacle(replace(own, name=queue), workflow_id, listed)
            except NoWorkerError as error:
                return workflow_id, str(error)

    return {key: value for key, value in await asyncio.gather(*(problem(*each) for each in targets)) if value}
