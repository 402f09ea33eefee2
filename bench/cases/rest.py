"""What one rollout costs while it waits, by the API server's and Temporal's own counters.

A set of 3 pods is rolled with a delay of an hour, in a namespace with 1,000 pods of 10 other sets. `steadyroll wait`
follows it. Pod lists, also those of `wait`, are counted from just before the start for 70 s. Heartbeats and queries are
counted for the two minutes after that. Then a signal lifts the delay: its effect is the next removal, as an independent
watch sees it. The close is Temporal's own time for it.
"""

import asyncio
import time
from datetime import UTC, datetime

from bench.counters import HEARTBEATS, QUERIES, actions, pod_list_bytes
from bench.figure import Figure
from bench.rig import emptied, last_ready, removal_of, rig

OTHER_SETS, PODS_EACH = 10, 100
FIRST_SECONDS, MINUTES = 70, 2


async def run(sandbox):
    async with rig(sandbox) as made:
        cluster = made.cluster
        for number in range(OTHER_SETS):
            await cluster.make_set(f"other{number}", PODS_EACH, wait=False)
            await last_ready(cluster, f"other{number}", "app:v1", PODS_EACH)
        await cluster.make_set("cache", 3)
        await made.start_worker()
        await cluster.set_image("cache", "app:v2")

        listed = await pod_list_bytes(sandbox)
        rollout = await made.roll(id=made.usual_id("cache"), delay="1h")
        waiting = asyncio.create_task(made.steadyroll("wait", "sts/cache"))
        await asyncio.sleep(FIRST_SECONDS)
        listed, before = await pod_list_bytes(sandbox) - listed, await actions(sandbox)
        await asyncio.sleep(60 * MINUTES)
        spent = await actions(sandbox) - before

        signalled = time.monotonic()
        await rollout.signal("configure", {"delay": "0s"})
        effect = await removal_of(cluster, "cache-1") - signalled
        await waiting
        exited = datetime.now(UTC)
        closed = (await rollout.handle.describe()).close_time
    await emptied(cluster)

    yield Figure(f"Pod lists in {FIRST_SECONDS} s, beside {OTHER_SETS * PODS_EACH} other pods", listed / 1e6, "MB", 1)
    yield Figure("Heartbeats a minute at rest", spent[HEARTBEATS] / MINUTES, "", 1.5)
    yield Figure("Queries a minute from wait at rest", spent[QUERIES] / MINUTES, "", 3)
    yield Figure("All Actions a minute at rest, with wait", spent.total() / MINUTES, "")
    yield Figure("From a signal at rest to the next removal", effect, "s", 1)
    yield Figure("From the close to the exit of wait", (exited - closed).total_seconds(), "s", 1)
