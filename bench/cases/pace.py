"""steadyroll beside Kubernetes' own RollingUpdate: 10 pods, one at a time, 1 s to boot, 0.2 s to stop, no delay.

Both are timed from just before the request that changes the image until an independent watch sees the last pod Ready.
For steadyroll that includes starting the workflow, right after the request. The two take turns, and each figure is the
median of 3. The gap is from the watch seeing a replacement Ready to its seeing the next removal. Memory is the worker's
resident size after the last round.
"""

import time
from statistics import median

from bench.figure import Figure
from bench.rig import memory_mib, rig
from tests.support.recorder import state_of
from tests.support.waiting import until

PODS, ROUNDS = 10, 3
SHAPE = {"boot": 1, "stop": 0.2}


async def last_ready(cluster, name: str, image: str, count: int) -> float:
    """When `count` pods of the set were Ready on `image`. It reads the record, so the wait loads no server."""

    def done() -> bool:
        pods = [pod for pod in cluster.recorder.pods.values() if pod["metadata"]["labels"]["app"] == name]
        return sum(state_of(pod) == "ready" and pod["spec"]["containers"][0]["image"] == image for pod in pods) == count

    await until(done, 180, interval=0.2)
    return max(event.at for event in cluster.recorder.events if event.owner == name and event.state == "ready")


async def run(sandbox):
    totals = {"native": [], "steadyroll": []}
    gaps = {name: [] for name in totals}
    async with rig(sandbox) as bench:
        cluster, worker = bench.cluster, await bench.start_worker()
        await cluster.make_set("native", PODS, strategy="RollingUpdate", **SHAPE)
        await cluster.make_set("steadyroll", PODS, **SHAPE)
        for number in range(ROUNDS):
            image = f"app:v{number + 2}"
            patch = {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": image}]}}}}
            for name in totals:
                mark, began = await cluster.mark(), time.monotonic()
                await cluster.api.patch(cluster.path("statefulsets", name), patch, strategic=True)
                rollout = await bench.roll(name=name) if name == "steadyroll" else None
                totals[name].append(await last_ready(cluster, name, image, PODS) - began)
                if rollout:
                    await rollout.ends("Completed")
                audit = (await cluster.audit()).only(name).since(mark)
                audit.assert_budget(1)
                gaps[name] += [each.event.at - max(other.at for other in each.others) for each in audit.removals[1:]]
        memory = memory_mib(worker)

    for name, label in (("native", "Kubernetes' RollingUpdate"), ("steadyroll", "steadyroll")):
        yield Figure(f"{label}, {PODS} pods", median(totals[name]), "s")
        yield Figure(f"{label}, from Ready to the next removal", 1000 * median(gaps[name]), "ms")
    yield Figure("steadyroll against RollingUpdate", median(totals["steadyroll"]) / median(totals["native"]), "x", 1.06)
    yield Figure("worker memory", memory, "MiB", 200)
