"""The Lease: one rollout at a time, and what a successor takes over."""

from asyncio import gather

import pytest
from temporalio.client import Client

from steadyroll.sandbox.temporal import TemporalServer
from tests.support.rollouts import Run, start
from tests.support.waiting import until


async def test_a_second_rollout_fails_and_names_the_first(cluster, roll):
    await cluster.make_set("cache", 2)
    first = await roll(restart=True, delay="1h")
    await first.until(reason="Delay")
    for second in await gather(roll(restart=True), roll(restart=True, stealLease=True)):
        await second.ends("Failed", first.handle.id, reason="LeaseHeld")
    await first.until(reason="Delay")
    assert (await cluster.audit()).removed == ["cache-1"]


async def test_of_rollouts_that_start_together_one_wins(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:v2")
    runs = await gather(*(roll(delay="1h") for _ in range(3)))

    async def reasons():
        assert sorted([(await run.progress())["reason"] for run in runs]) == ["Delay", "LeaseHeld", "LeaseHeld"]
        return True

    await until(reasons)
    assert (await cluster.audit()).removed == ["cache-1"]


@pytest.mark.parametrize("how", ["terminate", "reset"])
async def test_a_successor_counts_the_removed_pod_and_gives_it_the_whole_delay(cluster, temporal, roll, how):
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:v2", hold_boot=True)
    first = await roll(delay="2s")
    await cluster.wait_pod("cache-1", "unready")
    if how == "terminate":
        await first.handle.terminate()
        second = await roll(delay="2s")
    else:
        await cluster.temporal("workflow", "reset", "-w", first.handle.id, "-t", "FirstWorkflowTask", "--reason", how)
        second = Run(temporal.get_workflow_handle(first.handle.id))
    await second.until(reason="WaitingForPod", inFlight=["cache-1"])
    await cluster.let_boot("cache-1")
    await cluster.let_boot("cache-0")
    await second.ends("Completed")

    audit = await cluster.audit()
    assert audit.removed == ["cache-1", "cache-0"]
    audit.assert_delay(2)


@pytest.fixture
async def other_temporal():
    async with TemporalServer.start() as server:
        yield server.address


async def test_only_steal_lease_displaces_a_holder_on_another_temporal(
    cluster, roll, other_temporal, start_worker, task_queue
):
    await gather(cluster.make_set("cache", 2), start_worker(env={"TEMPORAL_ADDRESS": other_temporal}))
    await cluster.set_image("cache", "app:v2")
    holder = await start(cluster, await Client.connect(other_temporal), task_queue, delay="1h")
    await holder.until(reason="Delay")

    await (await roll()).ends("Failed", "stealLease", reason="LeaseHeld")
    thief = await roll(stealLease=True, delay="1h")
    await thief.until("cache-1", reason="Delay")
    await holder.signal("configure", {"delay": 0})
    await holder.ends("Failed", thief.handle.id, reason="LeaseLost")
    assert (await cluster.audit()).removed == ["cache-1"]
