"""200 open rollouts on one worker: its memory and CPU, and how soon `pause` takes effect.

Each rollout has a set of two pods, has replaced one, and is in a delay of an hour. Memory is the worker's highest
resident size from the first start to the last pause. CPU is over two minutes, after the last has waited for one. Twenty
are then paused, one after another, each timed from just before the signal until the query `progress`, sent again and
again, says `Paused` with no pending signal.
"""

import asyncio
import statistics
import time

from bench.figure import Figure
from bench.rig import emptied, memory_mib, percent_of_a_core, rig
from tests.support.waiting import until

PAUSES = 20
AT_ONCE = 10


async def run(sandbox, rollouts=200):
    async with rig(sandbox) as made:
        worker, limit, sizes = await made.start_worker(), asyncio.Semaphore(AT_ONCE), []

        async def open_one(name):
            async with limit:
                await made.cluster.make_set(name, 2)
                rollout = await made.roll(name=name, images={"main": "app:v2"}, delay="1h")
                await rollout.until(reason="Delay", updated=1, available=2)
                sizes.append(memory_mib(worker))
                return rollout

        opened = await asyncio.gather(*(open_one(f"set{number}") for number in range(rollouts)))
        await asyncio.sleep(60)
        load = await percent_of_a_core(worker, 120)
        pauses = []
        for rollout in opened[:: max(rollouts // PAUSES, 1)]:
            pauses.append(await _time_pause(rollout))
            sizes.append(memory_mib(worker))
    await emptied(made.cluster)

    yield Figure(f"{rollouts} open rollouts, worker memory", max(sizes), "MiB", at_most=250)
    yield Figure(f"{rollouts} open rollouts, worker CPU at rest", load, "% core", at_most=3 * rollouts / 200)
    yield Figure(f"From pause to Paused, median of {len(pauses)}", statistics.median(pauses), "s")
    yield Figure(f"From pause to Paused, slowest of {len(pauses)}", max(pauses), "s", at_most=1)


async def _time_pause(rollout):
    async def paused():
        progress = await rollout.progress()
        return progress["phase"] == "Paused" and not progress["pendingSignals"]

    began = time.monotonic()
    await rollout.signal("pause")
    await until(paused, interval=0.005, show=rollout.progress)
    return time.monotonic() - began
