"""Runs schedules in waves. The schedules of a wave start together, and all feel its faults of processes."""

import asyncio
import math
import re

from tests.faults.chaos.patience import soon
from tests.faults.chaos.play import Play

# What no fault may cause in a worker.
_BUGS = re.compile(r"^.*(Planning failed|Watching \S+ failed|Failed activation).*(\n.*){0,40}", re.MULTILINE)


async def run_waves(stage, waves, report):
    """Calls `report(play, wave)` as each ends, and returns what went wrong in the workers themselves.

    The next wave does not wait for the few schedules that sit out an unanswered removal.
    """
    running, problems = set(), []

    async def run(play, wave, curtain):
        try:
            await play.run(curtain)
        finally:
            report(play, wave)
            running.remove(play)

    async with asyncio.TaskGroup() as tasks:
        for wave in waves:
            await soon(lambda: len(running) <= len(waves[0].schedules) // 2, math.inf)
            plays, curtain = [Play(stage, schedule) for schedule in wave.schedules], asyncio.Event()
            running.update(plays)
            for play in plays:
                tasks.create_task(run(play, wave, curtain))
            for play in plays:
                await play.is_set_up.wait()
            curtain.set()
            for blow in wave.blows:
                problems += await stage.revive()
                await stage.deal(blow, lambda: running)
    problems += await stage.revive()
    logged = (_BUGS.search(worker.log) for worker in stage.workers.values())
    return problems + [f"A worker logged:\n{found[0]}" for found in logged if found]
