"""A zone at a time beside Kubernetes' one pod at a time: 30 pods in 3 zones, 5 s to boot, 0.2 s to stop, no delay.

The zones are read from the nodes. Both are timed from just before the request that changes the image until an
independent watch sees the last pod Ready, and that watch also counts the zones with a pod down. One run each.
"""

from bench.figure import Figure
from bench.rig import change_image, last_ready, rig
from steadyroll.sandbox.behaviour import ZONE_LABEL

PODS = 30
SHAPE = {"boot": 5, "stop": 0.2, "zones": "a,b,c"}


async def run(sandbox):
    async with rig(sandbox) as bench:
        cluster = bench.cluster
        await bench.start_worker()
        await cluster.make_set("native", PODS, strategy="RollingUpdate", **SHAPE)
        await cluster.make_set("steadyroll", PODS, **SHAPE)

        began = await change_image(cluster, "native", "app:v2")
        native = await last_ready(cluster, "native", "app:v2", PODS) - began

        began = await change_image(cluster, "steadyroll", "app:v2")
        rollout = await bench.roll(name="steadyroll", zoneLabel=ZONE_LABEL, maxUnavailable="100%")
        ours = await last_ready(cluster, "steadyroll", "app:v2", PODS) - began
        await rollout.ends("Completed", replaced=PODS)
        removals = (await cluster.audit()).only("steadyroll").by_zone(cluster.nodes()).removals
    down = [{each.event.owner, *(pod.owner for pod in each.others if pod.state != "ready")} for each in removals]
    yield Figure(f"Kubernetes' RollingUpdate, {PODS} pods", native, "s")
    yield Figure("steadyroll, a zone at a time", ours, "s")
    yield Figure("steadyroll against RollingUpdate", ours / native, "x", 0.2)
    yield Figure("most zones down at once", max(map(len, down)), "zones", 1)
