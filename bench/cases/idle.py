"""What a worker costs while nothing rolls.

The worker runs as the chart starts it, with JSON logs and `--listen`. It first completes a rollout of 3 pods, so that
everything is loaded. Its probes and metrics are then read as often as the chart asks, for a minute. Memory is the
resident set at the end, and CPU is user and system time over that minute.
"""

import asyncio
import itertools

from bench.figure import Figure
from bench.rig import memory_mib, percent_of_a_core, rig
from tests.support.port import Port

SECONDS = 60


async def probe(port):
    for second in itertools.count(step=5):
        for path, period in (("/readyz", 5), ("/livez", 10), ("/metrics", 30)):
            if second % period == 0:
                assert (await port.get(path))[0] == 200
        await asyncio.sleep(5)


async def run(sandbox):
    async with rig(sandbox) as made:
        port = Port()
        await made.cluster.make_set("cache", 3)
        worker = await made.start_worker(port.flag, "--log-format=json", f"--survey={made.cluster.namespace}")
        await (await made.roll(restart=True)).ends("Completed")
        async with asyncio.TaskGroup() as tasks:
            probing = tasks.create_task(probe(port))
            cpu = await percent_of_a_core(worker, SECONDS)
            probing.cancel()
        yield Figure("Memory of an idle worker", memory_mib(worker), "MiB", at_most=150)
        yield Figure("CPU of an idle worker", cpu, "% core", at_most=1)
