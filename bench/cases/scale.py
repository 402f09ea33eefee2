"""A set of 1,000 pods beside Kubernetes' own RollingUpdate, and what the worker spends on it.

Pods boot in 5 s, and both drivers have a `maxUnavailable` of 10%. They run one after the other, each in a namespace of
its own. Each is timed from just before the request that changes the image until an independent watch sees the last new
pod Ready, so starting the workflow counts against steadyroll.

The same rollout also runs with a tenth of the pods, on a new worker each time. CPU time is the worker's over the
rollout. Memory is its highest resident size, sampled four times a second, less its size before the rollout.
"""

from contextlib import asynccontextmanager
from dataclasses import dataclass

from bench.figure import Figure
from bench.rig import change_image, cpu_seconds, emptied, last_ready, memory_mib, rig

BOOT = 5
WINDOW = "10%"
IMAGE = "app:v2"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    peak_mib: float
    grown_mib: float


async def run(sandbox, pods=1000):
    few = pods // 10
    native = await _native(sandbox, pods)
    large, small = await _steadyroll(sandbox, pods), await _steadyroll(sandbox, few)
    yield Figure(f"{pods} pods, RollingUpdate", native, "s")
    yield Figure(f"{pods} pods, steadyroll", large.seconds, "s")
    yield Figure(f"{pods} pods, steadyroll beside RollingUpdate", large.seconds / native, "x", at_most=1.1)
    for count, cost in ((few, small), (pods, large)):
        yield Figure(f"{count} pods, worker CPU time", cost.cpu, "s")
        yield Figure(f"{count} pods, worker memory at its peak", cost.peak_mib, "MiB")
        yield Figure(f"{count} pods, worker memory gained", cost.grown_mib, "MiB")
    yield Figure(f"CPU time, {pods} pods beside {few}", large.cpu / small.cpu, "x", at_most=pods / few)
    yield Figure(f"Memory gained, {pods} pods beside {few}", large.grown_mib / small.grown_mib, "x", at_most=pods / few)


async def _native(sandbox, pods):
    async with _ready_set(sandbox, pods, strategy="RollingUpdate", max_unavailable=WINDOW) as made:
        began = await change_image(made.cluster, "cache", IMAGE)
        return await last_ready(made.cluster, "cache", IMAGE, pods) - began


async def _steadyroll(sandbox, pods):
    async with _ready_set(sandbox, pods) as made:
        worker = await made.start_worker()
        cpu, sizes = cpu_seconds(worker), [memory_mib(worker)]
        began = await change_image(made.cluster, "cache", IMAGE)
        rollout = await made.roll(maxUnavailable=WINDOW)
        ended = await last_ready(made.cluster, "cache", IMAGE, pods, lambda: sizes.append(memory_mib(worker)))
        await rollout.ends("Completed")
        cost = Cost(ended - began, cpu_seconds(worker) - cpu, max(sizes), max(sizes) - sizes[0])
        audit = await made.cluster.audit()
        audit.assert_max_unavailable(max(pods // 10, 1))
        audit.assert_no_pod_removed_twice()
        return cost


@asynccontextmanager
async def _ready_set(sandbox, pods, **options):
    async with rig(sandbox) as made:
        await made.cluster.make_set("cache", pods, boot=BOOT, wait=False, **options)
        await last_ready(made.cluster, "cache", "app:v1", pods)
        await made.cluster.wait_ready()
        yield made
    await emptied(made.cluster)
