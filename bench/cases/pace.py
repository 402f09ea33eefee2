"""steadyroll beside Kubernetes' own RollingUpdate: 10 pods, one at a time, 1 s to boot, 0.2 s to stop, no delay.

Both are timed from just before the request that changes the image until an independent watch sees the last pod Ready.
For steadyroll that includes starting the workflow, right after the request. The two take turns, and each figure is the
median of 3. The gap is from the watch seeing a replacement Ready to its seeing the next removal. Memory is the worker's
resident size after the last round.
"""

from statistics import median

from bench.figure import Figure
from bench.rig import change_image, last_ready, memory_mib, rig

PODS, ROUNDS = 10, 3
SHAPE = {"boot": 1, "stop": 0.2}


async def run(sandbox):
    totals = {"native": [], "steadyroll": []}
    gaps = {name: [] for name in totals}
    async with rig(sandbox) as bench:
        cluster, worker = bench.cluster, await bench.start_worker()
        await cluster.make_set("native", PODS, strategy="RollingUpdate", **SHAPE)
        await cluster.make_set("steadyroll", PODS, **SHAPE)
        for number in range(ROUNDS):
            image = f"app:v{number + 2}"
            for name in totals:
                mark, began = await cluster.mark(), await change_image(cluster, name, image)
                rollout = await bench.roll(name=name) if name == "steadyroll" else None
                totals[name].append(await last_ready(cluster, name, image, PODS) - began)
                if rollout:
                    await rollout.ends("Completed")
                audit = (await cluster.audit()).only(name).since(mark)
                audit.assert_max_unavailable(1)
                gaps[name] += [each.event.at - max(other.at for other in each.others) for each in audit.removals[1:]]
        memory = memory_mib(worker)

    for name, label in (("native", "Kubernetes' RollingUpdate"), ("steadyroll", "steadyroll")):
        yield Figure(f"{label}, {PODS} pods", median(totals[name]), "s")
        yield Figure(f"{label}, from Ready to the next removal", 1000 * median(gaps[name]), "ms")
    yield Figure("steadyroll against RollingUpdate", median(totals["steadyroll"]) / median(totals["native"]), "x", 1.06)
    yield Figure("worker memory", memory, "MiB", 200)
