"""The Actions of one whole rollout, by Temporal's own counter. Temporal Cloud bills by them.

It rolls 3 pods that take 20 s to boot, with a delay of a minute. `steadyroll wait` follows it from start to end.
"""

from bench.counters import HEARTBEATS, QUERIES, actions
from bench.figure import Figure
from bench.rig import rig

PODS = 3


async def run(sandbox):
    async with rig(sandbox) as made:
        await made.cluster.make_set("cache", PODS, boot=20)
        await made.start_worker()
        await made.cluster.set_image("cache", "app:v2")
        before = await actions(sandbox)
        await made.roll(id=made.usual_id("cache"), delay="1m")
        await made.steadyroll("wait", "sts/cache")
        spent = await actions(sandbox) - before

    yield Figure(f"Actions to roll {PODS} pods", spent.total(), "")
    yield Figure("of which heartbeats", spent[HEARTBEATS], "")
    yield Figure("of which queries", spent[QUERIES], "")
