"""Maintenance that ends by itself, spends the budget, or is overtaken by events."""


async def test_maintenance_with_a_duration_ends_by_itself(cluster, roll):
    await cluster.make_set("cache", 1)
    run = await roll(restart=True, maintenance=[0], waitForMaintenance=True)
    await run.signal("add_maintenance", {"pods": [0], "duration": "1h", "reason": "disk swap"})
    [shown] = (await run.until(phase="Deferred", pendingSignals=0))["maintenance"]
    assert (shown["pods"], shown["reason"]) == (["cache-0"], "disk swap")

    marked = await cluster.mark()
    await run.signal("add_maintenance", {"pods": [0], "duration": "2s"})
    await run.ends("Completed")
    [removal] = (await cluster.audit()).removals
    assert removal.event.at >= marked + 2


async def test_a_down_pod_in_maintenance_can_be_made_to_spend_the_budget(cluster, roll):
    await cluster.make_set("cache", 3, annotations={"steadyroll/maintenance": "0"})
    await cluster.drain("cache-0")
    run = await roll(restart=True, maintenanceSpendsBudget=True)
    await run.until("maintenanceSpendsBudget", phase="Blocked")
    assert (await cluster.audit()).removed == []
    await run.signal("configure", {"maxUnavailable": 2})
    await run.ends("CompletedWithSkips", skipped=["cache-0"])
    (await cluster.audit()).assert_max_unavailable(2)


async def test_a_maintenance_pod_that_returns_on_the_new_revision_counts_as_updated(cluster, roll):
    await cluster.make_set("cache", 2, strategy="RollingUpdate")
    run = await roll(images={"main": "app:v2"}, maintenance=[0])
    await run.until(phase="Deferred")
    await cluster.delete("pods", "cache-0")
    await cluster.wait_pod("cache-0", image="app:v2")
    await run.ends("Completed", skipped=[], replaced=1)
    assert (await cluster.strategy())["type"] == "RollingUpdate"
    await cluster.wait_ready(image="app:v2")
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]


async def test_with_every_pod_in_maintenance_nothing_is_removed(cluster, roll):
    await cluster.make_set("cache", 2)
    run = await roll(images={"main": "app:v2"}, maintenance=[0, 1])
    await run.ends("CompletedWithSkips", skipped=["cache-0", "cache-1"])
    assert (await cluster.audit()).removed == []
