"""How long commands take, as whole processes: the median of 7 runs after one to warm up.

`status` asks a paused rollout of 10 pods, under its usual workflow ID. `plan` plays a restart of the same set.
"""

import statistics
import time

from bench.figure import Figure
from bench.rig import STEADYROLL, rig

RUNS = 7


async def median_seconds(cluster, *args):
    times = []
    for _ in range(1 + RUNS):
        began = time.perf_counter()
        await cluster.run(STEADYROLL, *args)
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


async def run(sandbox):
    async with rig(sandbox) as made:
        cluster, queue = made.cluster, made.task_queue
        await made.start_worker()
        await cluster.make_set("cache", 10)
        rollout = await made.roll(id=made.usual_id("cache"), restart=True, paused=True)
        await rollout.until(phase="Paused", total=10)
        yield Figure("steadyroll --help", await median_seconds(cluster, "--help"), "s", at_most=0.3)
        status = await median_seconds(cluster, "status", "sts/cache", "--task-queue", queue)
        yield Figure("steadyroll status", status, "s", at_most=1)
        yield Figure("steadyroll plan", await median_seconds(cluster, "plan", "sts/cache", "--restart"), "s")
