"""How soon a WorkerDeployment's limits stick, and what resting costs.

Ten times, a new version is created and then its strategy is reset. Each time runs from before that request until a
read, repeated every 5 ms, shows the limit; the slowest counts. Then a version of 10 pods is watched at rest for 70 s.
The worker's writes are counted at a proxy, and both they and the history's growth are extrapolated to an hour. Last,
the version is scaled every second for 20 s, as by an autoscaler.
"""

import asyncio
import time

from bench.figure import Figure
from bench.rig import rig
from steadyroll.core.rest import QUIET_AFTER
from tests.support.proxy import FaultProxy
from tests.support.worker_deployments import Orders

TRIES = 10
IDLE_SECONDS = 70
SCALINGS = 20


async def run(sandbox):
    async with rig(sandbox) as bench, FaultProxy(bench.cluster.kubeconfig) as proxy:
        await bench.start_worker(kubeconfig=proxy.kubeconfig)
        orders = await Orders.create(bench.cluster, {"v1": 10})
        rollout = await orders.start(bench.temporal, bench.task_queue)

        async def seconds_to_stick(change, build_id):
            await rollout.until(phase="Enforcing")
            began = time.monotonic()
            await change(build_id)
            await orders.limited(build_id, 1, interval=0.005)
            return time.monotonic() - began

        covered, undone = [], []
        for number in range(TRIES):
            covered.append(await seconds_to_stick(orders.add_version, f"new{number}"))
            undone.append(await seconds_to_stick(orders.drift, f"new{number}"))
        yield Figure(f"a new version is covered, slowest of {TRIES}", max(covered), "s", at_most=1)
        yield Figure(f"drift is undone, slowest of {TRIES}", max(undone), "s", at_most=1)

        async def events():
            return (await rollout.handle.describe()).history_length

        await rollout.until(phase="Enforcing")
        # The wait starts once more when it comes to rest.
        await asyncio.sleep(QUIET_AFTER.total_seconds() + 10)
        history, writes = await events(), len(proxy.writes)
        await asyncio.sleep(IDLE_SECONDS)
        hourly, how = 3600 / IDLE_SECONDS, f"an idle hour, from {IDLE_SECONDS} s"
        yield Figure(f"writes to Kubernetes in {how}", (len(proxy.writes) - writes) * hourly, "writes", at_most=0)
        yield Figure(f"history events in {how}", (await events() - history) * hourly, "events", at_most=99)

        history, writes = await events(), len(proxy.writes)
        for number in range(SCALINGS):
            await orders.patch("v1", {"replicas": 11 + number % 5})
            await asyncio.sleep(1)
        yield Figure(f"writes to Kubernetes for {SCALINGS} scalings", len(proxy.writes) - writes, "writes", at_most=0)
        yield Figure(f"history events for {SCALINGS} scalings", await events() - history, "events", at_most=24)
