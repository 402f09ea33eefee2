"""steadyroll beside Kubernetes' own RollingUpdate: 10 pods, one at a time, 1 s to boot, 0.2 s to stop, no delay.

If `rollout-operator` is on PATH, Grafana's operator takes part too: with its default settings, and with a reconcile
interval of 100 ms in place of 5 s. It needs Linux and `unshare`, since it listens on every interface. It runs only
during its own turns, each of which starts half an interval after a reconcile.

All are timed from just before the request that changes the image until an independent watch sees the last pod Ready.
For steadyroll that includes starting the workflow, right after the request. They take turns, and each figure is the
median of 3. The gap is from the watch seeing a replacement Ready to its seeing the next removal. Memory is the resident
size after the last round.
"""

import asyncio
import shutil
from collections import defaultdict
from contextlib import asynccontextmanager
from statistics import median
from urllib.parse import urlsplit

import psutil

from bench.figure import Figure
from bench.isolated import isolated
from bench.rig import change_image, last_ready, memory_mib, rig
from steadyroll.sandbox.api import Access
from steadyroll.sandbox.process import temporary_folder
from tests.support.zone_budgets import define_zone_budgets

PODS, ROUNDS = 10, 3
SHAPE = {"boot": 1, "stop": 0.2}
# By the name of the set that each rolls.
TITLES = {
    "native": "Kubernetes' RollingUpdate",
    "steadyroll": "steadyroll",
    "operator": "rollout-operator",
    "quick-operator": "rollout-operator at 100 ms",
}
INTERVALS = {"operator": 5, "quick-operator": 0.1}


async def run(sandbox):
    if not (program := shutil.which("rollout-operator")):
        print("  rollout-operator is not on PATH, so it is left out.", flush=True)
    operators = INTERVALS if program else {}
    totals, gaps, most_down, memory = defaultdict(list), defaultdict(list), defaultdict(int), {}
    async with rig(sandbox) as bench:
        cluster, worker = bench.cluster, await bench.start_worker()

        async def turn(name, image):
            mark, began = await cluster.mark(), await change_image(cluster, name, image)
            rollout = await bench.roll(name=name) if name == "steadyroll" else None
            totals[name].append(await last_ready(cluster, name, image, PODS) - began)
            if rollout:
                await rollout.ends("Completed")
            audit = (await cluster.audit()).only(name).since(mark)
            gaps[name] += [each.event.at - max(other.at for other in each.others) for each in audit.removals[1:]]
            return audit

        await cluster.make_set("native", PODS, strategy="RollingUpdate", **SHAPE)
        await cluster.make_set("steadyroll", PODS, **SHAPE)
        for name in operators:
            await cluster.make_set(name, PODS, labels={"rollout-group": name}, pod_labels={"name": name}, **SHAPE)
        for number in range(ROUNDS):
            image = f"app:v{number + 2}"
            for name in ("native", "steadyroll"):
                (await turn(name, image)).assert_max_unavailable(1)
            for name, interval in operators.items():
                async with _operator(program, cluster, interval) as child:
                    most_down[name] = max(most_down[name], (await turn(name, image)).peak_unavailable(name))
                    memory[name] = psutil.Process(child.pid).memory_info().rss / 2**20
        memory["steadyroll"] = memory_mib(worker)

    for name, seconds in totals.items():
        yield Figure(f"{TITLES[name]}, {PODS} pods", median(seconds), "s")
        yield Figure(f"{TITLES[name]}, from Ready to the next removal", 1000 * median(gaps[name]), "ms")
    yield Figure("steadyroll against RollingUpdate", median(totals["steadyroll"]) / median(totals["native"]), "x", 1.05)
    yield Figure("worker memory", memory["steadyroll"], "MiB", 200)
    for name in operators:
        yield Figure(f"{TITLES[name]} against RollingUpdate", median(totals[name]) / median(totals["native"]), "x")
        yield Figure(f"{TITLES[name]}, most pods down at once", most_down[name], "pods")
        yield Figure(f"{TITLES[name]}, memory", memory[name], "MiB")


@asynccontextmanager
async def _operator(program, cluster, interval):
    # It does not start without this kind.
    await define_zone_budgets(cluster)
    server = Access.read(cluster.kubeconfig).server
    where = {"api-url": server, "config-file": cluster.kubeconfig, "namespace": cluster.namespace}
    command = [program, *(f"-kubernetes.{flag}={value}" for flag, value in where.items())]
    command.append(f"-reconcile.interval={interval}s")
    with temporary_folder() as folder:
        async with isolated(command, urlsplit(server).port, folder) as child:

            async def has_reconciled():
                return "reconcile done" in child.log.read_text()

            await child.wait_until(has_reconciled)
            await asyncio.sleep(interval / 2)
            yield child
