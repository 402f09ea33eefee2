"""Replacements that do not come back, and pods that are broken already."""

from asyncio import gather

from tests.integration.statefulset.test_quotas import make_quota


async def test_a_quota_stalls_the_rollout_with_the_controllers_reason_across_a_restart(cluster, start_worker, roll_own):
    worker, _ = await gather(start_worker(), cluster.make_set("cache", 3))
    await cluster.hold_stop("cache-2")
    run = await roll_own(images={"main": "app:v2"}, readyTimeout="1s")
    await cluster.wait_pod("cache-2", "terminating")
    await make_quota(cluster, "few", {"pods": "2"})
    await cluster.let_stop("cache-2")
    assert "cache-2" in (await run.until("exceeded quota", phase="Stalled"))["message"]
    await worker.restart()
    await run.signal("resume")  # makes the new worker plan
    await run.until("exceeded quota", phase="Stalled", pendingSignals=0)
    assert (await cluster.audit()).removed == ["cache-2"]


async def test_a_crash_loop_is_repaired_by_a_revert_or_by_the_fix_after_a_bad_fix(cluster, roll):
    async def case(name, *images):
        await cluster.make_set(name, 2)
        await cluster.set_image(name, "app:crash")
        run = await roll(name=name)
        for before, image in zip(["app:crash", *images], images, strict=False):
            await cluster.wait_pod(f"{name}-1", "unready", image=before)
            await cluster.set_image(name, image)
        await run.ends("Completed")
        await cluster.wait_ready(name, image=images[-1])
        return (await cluster.audit()).only(name).removed

    reverted, fixed = await gather(case("reverted", "app:v1"), case("fixed", "app:missing", "app:v2"))
    assert reverted == ["reverted-1"] * 2
    assert fixed == ["fixed-1"] * 3 + ["fixed-0"]


async def test_an_unready_pod_that_may_be_catching_up_is_named_and_waited_for(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.break_pod("cache-0", "unready")
    run = await roll(images={"main": "app:v2"})
    await run.until("cache-0", phase="Blocked", reason="PodUnavailable")
    assert (await cluster.audit()).removed == []
    await run.signal("configure", {"readyTimeout": "1s"})
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["cache-0", "cache-1"]


async def test_a_pod_whose_claim_is_being_deleted_stays(cluster, roll):
    await cluster.make_set("cache", 2, claims=["data"])
    await cluster.delete("persistentvolumeclaims", "data-cache-1")
    run = await roll(restart=True)
    await run.until("data-cache-1", phase="Blocked", reason="ClaimAtRisk")
    await run.signal("add_maintenance", 1)
    await run.ends("CompletedWithSkips")
    assert (await cluster.audit()).removed == ["cache-0"]
    assert await cluster.get("persistentvolumeclaims", "data-cache-1")


async def test_a_set_that_was_orphaned_and_given_another_claim_loses_at_most_one_pod(cluster, roll):
    await cluster.make_set("cache", 3, claims=["data"], policy="OrderedReady")
    await cluster.kubectl("delete", "statefulset", "cache", "--cascade=orphan")
    await cluster.make_set("cache", 3, claims=["data", "logs"], policy="OrderedReady", wait=False)
    run = await roll(readyTimeout="1s")
    await run.until("The controller says", phase="Stalled")
    assert (await cluster.audit()).removed == ["cache-2"]
