"""Runs schedules in batches. The schedules of a batch start together, and all feel its faults of processes."""

import asyncio
import math
from contextlib import AsyncExitStack

from tests.faults.chaos.patience import soon
from tests.faults.chaos.play import Play


async def run_batches(stage, batches, report):
    """Calls `report(play, batch)` as each ends, and returns what went wrong in the workers themselves.

    The next batch does not wait for the few schedules that sit out an unanswered removal. So one that begins on the
    released workers has a stage of its own.
    """
    running, problems = set(), []
    size = max(len(batch.schedules) for batch in batches)

    async def run(play, batch, curtain):
        try:
            await play.run(curtain)
        finally:
            report(play, batch)
            running.remove(play)

    async def close(own, stack, playing):
        await asyncio.wait(playing)
        problems.extend([*await own.revive(), *own.logged_bugs()])
        await stack.aclose()

    async with AsyncExitStack() as stages, asyncio.TaskGroup() as tasks:
        for batch in batches:
            await soon(lambda: len(running) <= size // 2, math.inf)
            stack = await stages.enter_async_context(AsyncExitStack())
            own = await stack.enter_async_context(stage.of_the_release()) if batch.upgrades else stage
            plays, curtain = [Play(own, schedule) for schedule in batch.schedules], asyncio.Event()
            running.update(plays)
            playing = [tasks.create_task(run(play, batch, curtain)) for play in plays]
            for play in plays:
                await play.is_set_up.wait()
            curtain.set()
            if batch.upgrades:
                await soon(lambda: 2 * sum(play.is_midway for play in plays) >= len(plays), 30)  # noqa: B023
                await own.upgrade()
            for blow in batch.blows:
                problems += await own.revive()
                await own.deal(blow, lambda: running)
            if batch.upgrades:
                tasks.create_task(close(own, stack, playing))
    return [*problems, *await stage.revive(), *stage.logged_bugs()]
