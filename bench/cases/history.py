"""How long `steadyroll history` takes for a rollout of 1,000 pods, as a whole process, and how much it prints.

The rollout has a `maxUnavailable` of 1%, and its worker has gone. The time is the median of 7 runs after a warm-up.
"""

import json

from bench.cases.cli import median_seconds
from bench.figure import Figure
from bench.rig import PATIENCE, STEADYROLL, last_ready, rig
from tests.support.waiting import until


async def run(sandbox, pods=1000, window="1%"):
    async with rig(sandbox) as made:
        cluster, queue = made.cluster, made.task_queue
        await cluster.make_set("cache", pods, boot=0, wait=False)
        await last_ready(cluster, "cache", "app:v1", pods)
        worker = await made.start_worker()
        usual = f"{queue}/{cluster.namespace}/statefulset/cache"
        rollout = await made.roll(id=usual, images={"main": "app:v2"}, maxUnavailable=window)
        assert (await rollout.result(3 * PATIENCE))["phase"] == "Completed"
        worker.kill()

        command = ("history", "sts/cache", "--task-queue", queue)
        [timeline] = json.loads((await cluster.run(STEADYROLL, *command, "-o", "json")).stdout)["timelines"]
        removed = (await cluster.audit()).removed
        for kind in ("removed", "ready"):
            assert sorted(each["pod"] for each in timeline["events"] if each["kind"] == kind) == sorted(removed)
        yield Figure(f"steadyroll history, {pods} pods", await median_seconds(cluster, *command), "s", at_most=3)
        lines = (await cluster.run(STEADYROLL, *command)).stdout.splitlines()
        yield Figure(f"steadyroll history, {pods} pods, its length", len(lines), "lines", at_most=40)

    # Deleting so many pods would slow whatever is timed next.
    async def gone():
        return not await made.cluster.list("pods", limit="1")

    await until(gone, PATIENCE, interval=1)
