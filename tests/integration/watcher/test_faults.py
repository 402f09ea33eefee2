"""The watcher outlives what fails around it, and loses no change."""

import asyncio

from steadyroll.model.target import Target
from steadyroll.sandbox.temporal import TemporalServer
from steadyroll.watcher.decide import LatestRun
from steadyroll.watcher.runs import Runs
from tests.integration.watcher.watching import AUTO
from tests.support.waiting import until


async def test_no_change_is_lost_to_a_crash_before_the_start_or_to_an_outage(cluster, watching, proxy):
    worker, _ = await asyncio.gather(
        watching.worker(kubeconfig=proxy.kubeconfig), cluster.make_set(replicas=1, labels=AUTO)
    )
    ticket = proxy.hold("POST", "/leases")
    await cluster.set_image("cache", "app:v2")
    await ticket.hit()
    worker.kill()
    ticket.lift()
    await until(lambda: cluster.get("leases", "steadyroll-statefulset-cache"))
    await watching.assert_runs(0)
    await worker.start()
    await cluster.wait_ready("cache", image="app:v2")
    await watching.settled()

    outage = proxy.refuse()
    await until(lambda: "Cannot watch the StatefulSets" in worker.log)
    await cluster.set_image("cache", "app:v3")
    outage.lift()
    await cluster.wait_ready("cache", image="app:v3")
    await watching.assert_runs(2)


async def test_a_change_made_while_temporal_is_down_is_rolled_once_it_is_back(cluster, watching):
    async with TemporalServer.start() as server:
        worker, _ = await asyncio.gather(
            watching.worker(env={"TEMPORAL_ADDRESS": server.address}), cluster.make_set(replicas=1, labels=AUTO)
        )
        server.process.kill()
        await cluster.set_image("cache", "app:v2")
        await until(lambda: "Cannot watch statefulset/cache" in worker.log)
        await server.restart()
        await cluster.wait_ready("cache", image="app:v2")


async def test_a_second_start_with_one_ticket_is_void_even_after_the_first_has_closed(cluster, temporal, watching):
    runs, target = (
        Runs(temporal, watching.task_queue),
        Target(namespace=cluster.namespace, kind="statefulset", name="cache"),
    )
    assert await runs.start("StatefulSetRollout", target, {}, "first")
    assert not await runs.start("StatefulSetRollout", target, {}, "second")
    await (await watching.latest()).handle.cancel()
    assert await runs.latest(target) == LatestRun(open=True, ticket="first", cancelling=True)
    await (await watching.latest()).handle.terminate()

    await runs.start("StatefulSetRollout", target, {}, "first")
    assert not (await runs.latest(target)).open
    await watching.assert_runs(1)
