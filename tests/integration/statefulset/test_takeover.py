"""RollingUpdate sets are taken over, rolled around their maintenance, and handed back."""

from asyncio import gather
from itertools import product

import pytest

from tests.support.waiting import until

ORIGINAL = "steadyroll/original-strategy"


async def assert_handed_back(cluster, before):
    """The set has the strategy that it had `before`, and nothing is left for Kubernetes to roll."""
    after = await cluster.wait_ready(before["metadata"]["name"])
    assert after["spec"]["updateStrategy"] == before["spec"]["updateStrategy"]
    assert ORIGINAL not in after["metadata"].get("annotations", {})
    assert "steadyroll" not in await cluster.managers(after["metadata"]["name"])
    return after


async def stuck_set(cluster, name="cache"):
    before = await cluster.make_set(name, 5, strategy="RollingUpdate", policy="OrderedReady", claims=["data"])
    await cluster.drain(f"{name}-1")
    # Its status comes from the same pass that would have removed a pod.
    status = (await cluster.set_image(name, "app:v2"))["status"]
    assert status.get("updatedReplicas", 0) == 0
    assert (await cluster.audit()).removed == [], "Kubernetes alone is stuck"
    return before


async def test_an_update_that_is_stuck_behind_a_drained_node_is_deferred_and_then_finished(cluster, roll):
    before = await stuck_set(cluster)
    claims = await cluster.claims()
    run = await roll(maintenance=[1])
    await run.until(phase="Deferred", updated=4, skipped=["cache-1"])
    assert (await cluster.audit()).removed == ["cache-4", "cache-3", "cache-2", "cache-0"]

    await cluster.undrain("cache-1")
    await run.until(phase="Deferred", available=5)
    assert (await cluster.images())["cache-1"] == "app:v1", "healing restarts nothing"
    await run.signal("remove_maintenance", 1)
    await run.ends("Completed", updated=5)

    status = (await assert_handed_back(cluster, before))["status"]
    assert status["currentRevision"] == status["updateRevision"]
    audit = await cluster.audit()
    assert audit.removed == ["cache-4", "cache-3", "cache-2", "cache-0", "cache-1"]
    audit.without("cache-1").assert_max_unavailable(1)
    assert await cluster.claims() == claims


async def test_without_waiting_for_maintenance_a_later_rollout_hands_the_set_back(cluster, roll):
    before = await stuck_set(cluster)
    result = await (await roll(maintenance=[1], waitForMaintenance=False)).ends("CompletedWithSkips", updated=4)
    assert any("left on OnDelete" in warning for warning in result["warnings"])
    await cluster.undrain("cache-1")
    await cluster.wait_ready()

    await (await roll(release=True)).ends("Failed", "cache-1", reason="ReleaseRefused")
    assert await cluster.strategy() == {"type": "OnDelete"}
    await (await roll()).ends("Completed", replaced=1)
    await assert_handed_back(cluster, before)
    assert (await cluster.audit()).removed == ["cache-4", "cache-3", "cache-2", "cache-0", "cache-1"]


@pytest.mark.parametrize("strategy", ["OnDelete", "RollingUpdate"])
async def test_every_policy_with_the_lowest_a_middle_and_the_highest_pod_down(cluster, roll, strategy):
    async def case(policy, down):
        name = f"{policy.lower()}-{down}-down"
        before = await cluster.make_set(name, 3, strategy=strategy, policy=policy, claims=["data"])
        marked, others = f"{name}-{down}", [f"{name}-{ordinal}" for ordinal in (2, 1, 0) if ordinal != down]
        await cluster.drain(marked)
        run = await roll(name=name, images={"main": "app:v2"}, maintenance=[down], waitForMaintenance=True)
        await run.until(phase="Deferred", skipped=[marked])
        assert await cluster.images(name) == dict.fromkeys(others, "app:v2") | {marked: "app:v1"}

        await cluster.undrain(marked)
        await cluster.wait_pod(marked)
        await run.signal("remove_maintenance", down)
        await run.ends("Completed")
        await assert_handed_back(cluster, before)
        audit = (await cluster.audit()).only(name)
        assert audit.removed == [*others, marked]
        audit.without(marked).assert_max_unavailable(1)

    await gather(*(case(*row) for row in product(["Parallel", "OrderedReady"], [0, 1, 2])))
    assert len(await cluster.claims()) == 18


async def test_a_partition_counts_from_the_first_ordinal_and_is_handed_back(cluster, roll):
    options = {"strategy": "RollingUpdate", "partition": 1, "max_unavailable": 2, "start": 9}
    before = await cluster.make_set("cache", 3, **options)
    await (await roll(images={"main": "app:v2"})).ends("CompletedWithSkips", skipped=["cache-9"])
    status = (await assert_handed_back(cluster, before))["status"]
    assert status["currentRevision"] == before["status"]["currentRevision"]
    assert sorted((await cluster.audit()).removed) == ["cache-10", "cache-11"]


async def test_a_broken_pod_that_kubernetes_waits_for_after_a_revert_is_replaced_alone(cluster, roll):
    before = await cluster.make_set("cache", 3, strategy="RollingUpdate", policy="OrderedReady")
    await cluster.set_image("cache", "app:crash")
    await cluster.wait_pod("cache-2", "unready", image="app:crash")
    await cluster.set_image("cache", "app:v1")
    assert (await cluster.audit()).removed == ["cache-2"], "Kubernetes alone is stuck"
    await (await roll()).ends("Completed")
    await assert_handed_back(cluster, before)
    assert (await cluster.audit()).removed == ["cache-2", "cache-2"]


async def test_a_set_with_nothing_to_do_is_not_taken_over_and_a_stale_revision_is_advanced(cluster, roll):
    idle, _ = await gather(cluster.make_set("idle", 1, strategy="RollingUpdate"), cluster.make_set("stale", 1))
    await cluster.set_image("stale", "app:v2")
    await cluster.delete("pods", "stale-0")
    status = (await cluster.wait_ready("stale", image="app:v2"))["status"]
    assert status["currentRevision"] != status["updateRevision"]

    for name in ("idle", "stale"):
        await (await roll(name=name)).ends("Completed", reason="NothingToDo")
    assert (await cluster.get("statefulsets", "idle"))["metadata"]["generation"] == idle["metadata"]["generation"]
    assert (await cluster.get("statefulsets", "stale"))["status"]["currentRevision"] == status["updateRevision"]
    assert (await cluster.audit()).removed == ["stale-0"]


async def test_a_switch_that_gitops_reverts_is_taken_again_once(cluster, roll):
    async def revert():
        patch = {"spec": {"updateStrategy": {"type": "RollingUpdate"}}}
        await cluster.api.patch(cluster.path("statefulsets", "cache"), patch, fieldManager="gitops")

    async def taken_over():
        return await cluster.strategy() == {"type": "OnDelete"}

    await cluster.make_set("cache", 2, strategy="RollingUpdate", policy="OrderedReady")
    await cluster.drain("cache-0")
    run = await roll(images={"main": "app:v2"}, maintenance=[0])
    await run.until(phase="Deferred")
    await revert()
    await until(taken_over)
    await revert()
    result = await run.ends("Failed", "gitops", reason="ChangeReverted")
    assert "Kubernetes is now rolling" in result["message"]


async def test_release_hands_back_what_a_terminated_rollout_left(cluster, roll):
    before = await cluster.make_set("cache", 1, strategy="RollingUpdate")
    await cluster.set_image("cache", "app:v1", hold_boot=True)
    await cluster.let_boot("cache-0")
    await cluster.wait_ready()
    since = await cluster.mark()
    run = await roll(images={"main": "app:v2"})
    await cluster.wait_pod("cache-0", "unready", image="app:v2")
    await run.handle.terminate()
    await cluster.let_boot("cache-0")
    assert await cluster.strategy() == {"type": "OnDelete"}

    await (await roll(release=True)).ends("Completed", reason="Released")
    await assert_handed_back(cluster, before)
    assert (await cluster.audit()).since(since).removed == ["cache-0"]
