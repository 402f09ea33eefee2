"""The pace with a pod down, beside that of a healthy set.

Both sets have 10 pods with a claim each, RollingUpdate and OrderedReady, 1 s to boot and 0.2 s to stop. In one, pod 1
is down and in maintenance, so steadyroll itself creates the eight above it. Each is timed from starting a rollout with
a new image until an independent watch sees the last pod Ready, divided by the pods rolled. The two take turns, and each
figure is the median of 3.
"""

import time
from asyncio import gather
from statistics import median

from bench.cases.pace import PODS, ROUNDS, SHAPE
from bench.figure import Figure
from bench.rig import last_ready, rig

MAINTENANCE = {"healthy": [], "drained": [1]}


async def run(sandbox):
    paces = {name: [] for name in MAINTENANCE}
    async with rig(sandbox) as bench:
        cluster = bench.cluster
        options = {"strategy": "RollingUpdate", "policy": "OrderedReady", "claims": ["data"], **SHAPE}
        await gather(bench.start_worker(), *(cluster.make_set(name, PODS, **options) for name in MAINTENANCE))
        await cluster.drain("drained-1")
        for number in range(ROUNDS):
            image = f"app:v{number + 2}"
            for name, down in MAINTENANCE.items():
                rolled, began = PODS - len(down), time.monotonic()
                spec = {"images": {"main": image}, "maintenance": down, "waitForMaintenance": False}
                rollout = await bench.roll(name=name, **spec)
                paces[name].append((await last_ready(cluster, name, image, rolled) - began) / rolled)
                await rollout.ends("CompletedWithSkips" if down else "Completed", replaced=rolled)
        (await cluster.audit()).without("drained-1").assert_max_unavailable(1)

    healthy, drained = median(paces["healthy"]), median(paces["drained"])
    yield Figure("healthy set, for each pod rolled", healthy, "s")
    yield Figure("one pod down, for each pod rolled", drained, "s")
    yield Figure("one pod down against healthy", drained / healthy, "x", 1.10)
