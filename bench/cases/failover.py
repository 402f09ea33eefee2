"""From SIGKILL of one of two workers to the rollout's next step.

The rollout waits for a replacement that is kept unready. Temporal names the worker that holds this wait, that worker is
killed, and the replacement is let turn Ready at once. The time runs from just before the kill until an independent
watch sees the next pod removed. The dead worker is started again between rounds, and the kills fall at different points
of the second between two heartbeats.
"""

import asyncio
import statistics
import time

from bench.figure import Figure
from bench.rig import removal_of, rig
from steadyroll.sandbox.behaviour import STATE
from tests.support.waiting import until


async def run(sandbox, rounds=5):
    async with rig(sandbox) as made:
        cluster = made.cluster
        await asyncio.gather(cluster.make_set("cache", rounds + 1), made.start_worker(), made.start_worker())
        unready = {"spec": {"template": {"metadata": {"annotations": {STATE: "unready"}}}}}
        await cluster.patch("statefulsets", "cache", unready)
        rollout, times = await made.roll(), []
        for ordinal in range(rounds, 0, -1):
            await rollout.until(reason="WaitingForPod", inFlight=[f"cache-{ordinal}"], updated=rounds + 1 - ordinal)
            await asyncio.sleep(2 + ordinal / rounds)
            holder = await until(lambda: _holder(rollout, made.workers))
            killed = time.monotonic()
            holder.kill()
            await cluster.heal_pod(f"cache-{ordinal}")
            times.append(await removal_of(cluster, f"cache-{ordinal - 1}") - killed)
            await holder.start()

    yield Figure(f"From SIGKILL to the next removal, median of {rounds}", statistics.median(times), "s")
    yield Figure(f"From SIGKILL to the next removal, slowest of {rounds}", max(times), "s", at_most=15)


async def _holder(rollout, workers):
    """The worker that runs the rollout's one activity. The SDK names a worker PID@HOST."""
    pending = (await rollout.handle.describe()).raw_description.pending_activities
    pids = [each.last_worker_identity.partition("@")[0] for each in pending]
    return next((worker for worker in workers if pids == [str(worker.process.pid)]), None)
