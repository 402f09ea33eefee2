"""Sets that an operator owns. The tests play the operator, on small definitions of VictoriaMetrics' kinds."""

from asyncio import gather

from tests.support.victoria_metrics import KINDS, acknowledge_pause, make_owned_set, make_owner


async def test_a_set_of_an_unknown_operator_is_blocked_unless_that_is_ignored(cluster, roll):
    owner = await cluster.api.create(cluster.path("configmaps"), {"metadata": {"name": "boss"}})
    await make_owned_set(cluster, "cache", 1, owner, strategy="RollingUpdate")
    blocked = await roll(images={"main": "app:v2"})
    await blocked.until("ConfigMap boss", phase="Blocked", reason="OtherDriver")
    assert (await cluster.get("statefulsets", "cache"))["metadata"]["generation"] == 1
    assert await cluster.list("leases") == []
    await blocked.handle.cancel()
    await blocked.ends("Cancelled")
    await (await roll(images={"main": "app:v2"}, ignoreOtherDriver=True)).ends("Completed", replaced=1)


async def test_storage_rolls_only_while_its_operator_is_paused_and_around_its_maintenance(cluster, roll):
    async def case(kind):
        _, field, name = KINDS[kind]
        spec = {field: {"maintenanceInsertNodeIDs": [0], "maintenanceSelectNodeIDs": [1]}}
        path, owner = await make_owner(cluster, kind, spec)
        await make_owned_set(cluster, name, 3, owner)
        await cluster.set_image(name, "app:v2")
        await (await roll(name=name, images={"main": "app:v3"})).ends("Failed", kind, reason="InvalidInput")

        run = await roll(name=name, waitForMaintenance=True)
        await run.until("spec.paused", phase="Blocked")
        # What an earlier pause leaves in the status while the operator is at work again.
        await acknowledge_pause(cluster, path)
        await cluster.api.patch(path, {"spec": {"paused": True}})
        await run.until("acknowledge", phase="Blocked")
        assert (await cluster.audit()).only(name).removed == []
        await acknowledge_pause(cluster, path)
        await run.until(phase="Deferred", skipped=[f"{name}-0", f"{name}-1"])

        await cluster.api.patch(path, {"spec": {field: {"maintenanceSelectNodeIDs": []}}})
        await acknowledge_pause(cluster, path)
        progress = await run.until(phase="Deferred", skipped=[f"{name}-0"])
        assert any("unpaused" in warning and f"{name}-0" in warning for warning in progress["warnings"])
        assert (await cluster.audit()).only(name).removed == [f"{name}-2", f"{name}-1"]

    await gather(*map(case, KINDS))


async def test_a_select_set_has_no_maintenance_and_an_unreadable_owner_blocks(cluster, roll, start_worker, roll_own):
    path, owner = await make_owner(
        cluster, "VMCluster", {"paused": True, "vmstorage": {"maintenanceSelectNodeIDs": [0]}}
    )
    await cluster.api.patch(f"{path}/status", {"status": {"updateStatus": "paused"}})
    account = await cluster.make_account(
        [{"apiGroups": ["", "apps", "coordination.k8s.io"], "resources": ["*"], "verbs": ["*"]}]
    )
    await gather(start_worker(kubeconfig=account), make_owned_set(cluster, "vmselect", 1, owner))

    denied = await roll_own(name="vmselect", restart=True)
    await denied.until("get vmclusters", phase="Blocked", reason="MissingRight")
    assert await cluster.list("leases") == []
    await denied.handle.terminate()
    await (await roll(name="vmselect", restart=True)).ends("Completed", replaced=1)
