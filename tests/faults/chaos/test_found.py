"""Each of these is the shortest form of a way in which faults once broke a promise."""

import asyncio

import pytest

from steadyroll.sandbox.samples import create_sample
from tests.faults.chaos.patience import insist
from tests.faults.chaos.person import QUERY_TIMEOUT
from tests.support.replay import new_replayer
from tests.support.rollouts import start
from tests.support.waiting import until


@pytest.fixture
async def roll(cluster, temporal, proxy, start_worker):
    worker = await start_worker(kubeconfig=proxy.kubeconfig)
    return lambda **spec: start(cluster, temporal, worker.task_queue, **spec)


async def test_a_new_successor_is_not_paused_while_the_former_removal_may_land(cluster, proxy, roll):
    await cluster.make_set("cache", 2)
    removal = proxy.hold("POST", "/eviction")
    first = await roll(images={"main": "app:v2"})
    await removal.hit()
    await first.handle.terminate()

    lease = proxy.hold("GET", "/leases/", times=100)
    second = await roll()
    await second.signal("pause")
    assert (await second.progress())["phase"] != "Paused"

    lease.lift()
    removal.lift()
    await second.until(phase="Paused", updated=1)


async def test_a_delete_that_landed_counts_whatever_is_answered_to_its_repeat(cluster, proxy, roll):
    """The HTTP client may send a DELETE again by itself when the connection drops."""
    await cluster.make_set("cache", 2)
    proxy.drop_reply("DELETE", "/pods/cache-1")
    first, repeat = proxy.hold("DELETE", "/pods/cache-1"), proxy.hold("DELETE", "/pods/cache-1")
    rollout = await roll(images={"main": "app:v2"}, removal="delete", delay="1h")
    await first.hit()
    first.lift()
    await cluster.wait_pod("cache-1", image="app:v2")
    proxy.answer("DELETE", "/pods/cache-1", 429, "Too many requests, please try again later.")
    repeat.lift()

    async def decided():
        return (await rollout.progress())["reason"] == "Delay" or len((await cluster.audit()).removed) > 1

    await until(decided, show=rollout.progress)
    assert (await cluster.audit()).removed == ["cache-1"]


async def test_a_successor_is_not_paused_while_the_former_restart_may_land(cluster, proxy, roll):
    await create_sample(cluster.api, cluster.namespace, versions={"v2": 1}, target=None)
    limits = {"maxUnavailable": 0, "maxSurge": 1}
    await cluster.patch("deployments", "orders-v2", {"spec": {"strategy": {"rollingUpdate": limits}}})
    await until(lambda: any(event.state == "ready" for event in cluster.recorder.events))
    spec = {"workflow": "WorkerDeploymentRollout", "name": "orders", "maxUnavailablePerVersion": 0}
    restart = proxy.hold("PATCH", "/deployments/")
    first = await roll(**spec, restart=True)
    assert b"restartedAt" in (await restart.hit()).body
    await first.handle.terminate()

    second = await roll(**spec, paused=True)

    async def decided():
        return (progress := await second.progress())["reason"] != "Starting" and progress

    assert (await until(decided))["reason"] == "RemovalPending"
    restart.lift()
    await second.until(phase="Paused")


async def test_a_query_between_two_signals_after_a_crash_leaves_a_history_that_replays(cluster, temporal, start_worker):
    """The query and the workflow task each wait 1 s for the dead worker, so the other worker gets the query first."""
    await cluster.make_set("cache", 1)
    first = await start_worker()
    rollout = await start(cluster, temporal, first.task_queue, paused=True, restart=True)
    await rollout.until(phase="Paused")
    await start_worker()
    first.kill()

    # The server may hand the query to a poll of the dying worker, and then it is never answered.
    query = asyncio.create_task(insist(lambda: rollout.handle.query("progress", rpc_timeout=QUERY_TIMEOUT)))
    # The server does not show that a query is waiting. On a slow machine the order may differ, which is harmless.
    await asyncio.sleep(0.5)
    await rollout.signal("pause")
    await query
    await rollout.signal("resume")
    await rollout.ends("Completed")

    replayer = new_replayer()
    await replayer.replay_workflow(await rollout.handle.fetch_history())


async def test_a_successor_says_that_its_images_are_gone_if_the_former_rollback_lands_late(cluster, proxy, roll):
    await cluster.make_set("cache", 2)
    removal = proxy.hold("POST", "/eviction")
    first = await roll(images={"main": "app:crash"}, onStall="rollback", readyTimeout="3s")
    await removal.hit()
    # The images are written by now, so the next patch is the rollback.
    rollback = proxy.hold("PATCH", "/statefulsets/")
    removal.lift()
    await rollback.hit()
    await first.handle.terminate()

    second = await roll(images={"main": "app:crash"})
    await second.until(reason="WaitingForPod")
    rollback.lift()
    await second.ends("Completed", "The template of cache was changed, and no longer has the images that were given.")
    assert (await cluster.audit()).removed == ["cache-1", "cache-1"]
