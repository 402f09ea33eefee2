"""A policy that the last release began gains `minReadySeconds` on today's worker."""

import json
import sys
from asyncio import gather

from tests.integration.test_compatibility import CLI, installed, release  # noqa: F401
from tests.support.waiting import until
from tests.support.worker_deployments import Orders


async def test_todays_worker_sets_min_ready_seconds_and_it_outlasts_the_policy(
    cluster,
    temporal,
    task_queue,
    start_worker,
    release,  # noqa: F811
):
    released, orders = await gather(
        start_worker(root=release, env=installed(release)), Orders.create(cluster, {"v1": 2})
    )
    await cluster.api.patch(orders.path, {"spec": {"minReadySeconds": 1}})

    async def released_cli(command, *args):
        where = ["workerdeployment/orders", "-n", cluster.namespace, "--task-queue", task_queue]
        return (await cluster.run(sys.executable, "-c", CLI, command, *where, *args, env=installed(release))).stdout

    async def min_ready():
        return (await orders.deployment("v1"))["spec"].get("minReadySeconds")

    await released_cli("start", "--max-unavailable-per-version", "1")
    assert await min_ready() is None
    await released.terminate()

    await start_worker()
    assert await until(min_ready) == 1
    assert json.loads((await released_cli("wait", "-o", "json")).splitlines()[-1])["phase"] == "Enforcing"
    await released_cli("cancel")
    assert await min_ready() == 1
    assert (await cluster.audit()).removed == []
