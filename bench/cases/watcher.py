"""A worker with `--watch`, in a namespace of 200 labelled sets of one pod each.

Idle cost is the worker's CPU time over 70 s, which includes one new list of the silent watches. The reaction is from
just before the patch of a template to the first pod event of its removal, as an independent watch receives it: for
five sets in turn, among the idle ones.
"""

import asyncio
import statistics
import time

from bench.figure import Figure
from bench.rig import percent_of_a_core, rig
from tests.support.manifests import statefulset
from tests.support.recorder import image_of, state_of
from tests.support.waiting import until

SETS = 200
IDLE_SECONDS = 70
CHANGES = 5


async def run(sandbox):
    async with rig(sandbox) as bench:
        cluster, names = bench.cluster, [f"set{number}" for number in range(SETS)]
        for name in names:
            await cluster.api.create(
                cluster.path("statefulsets"), statefulset(name, 1, labels={"steadyroll/auto": "true"})
            )
        await until(lambda: [state_of(pod) for pod in cluster.recorder.pods.values()] == ["ready"] * SETS)
        worker = await bench.start_worker("--watch", cluster.namespace)
        # Each set's Lease is read once at the start.
        await asyncio.sleep(5)
        yield Figure(f"watching {SETS} idle sets", await percent_of_a_core(worker, IDLE_SECONDS), "% core", at_most=2)
        started = await bench.temporal.count_workflows(f"TaskQueue = '{bench.task_queue}'")
        yield Figure("workflows started for them", started.count, "", at_most=0)

        seconds = [await _reaction(cluster, name) for name in names[:CHANGES]]
        yield Figure("template change to first removal, median", statistics.median(seconds), "s", at_most=1)
        yield Figure(f"template change to first removal, slowest of {CHANGES}", max(seconds), "s", at_most=1)


async def _reaction(cluster, name):
    began = time.monotonic()
    await cluster.set_image(name, "app:v2")
    # The recorder is asked first, since polling the API server would slow what is measured.
    await until(lambda: (pod := cluster.recorder.pods.get(f"{name}-0")) and image_of(pod) == "app:v2")
    await cluster.wait_ready(name, image="app:v2")
    return (await cluster.audit()).only(name).removals[0].event.at - began
