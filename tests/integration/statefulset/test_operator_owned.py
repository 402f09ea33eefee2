"""Sets that an operator owns. The tests play the operator, on small definitions of VictoriaMetrics' kinds."""

from asyncio import gather

from steadyroll.sandbox.api import ApiError
from tests.support.waiting import until

GROUP = "operator.victoriametrics.com"
# By kind: the version, the storage's field, and the storage set's name label.
KINDS = {
    "VMCluster": ("v1beta1", "vmstorage", "vmstorage"),
    "VLCluster": ("v1", "vlstorage", "vlstorage"),
    "VTCluster": ("v1", "storage", "vtstorage"),
}


async def define(cluster, kind):
    """Definitions belong to the whole sandbox, so another test may have made this one, and it stays."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": KINDS[kind][0], "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": GROUP, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [version | {"subresources": {"status": {}}}]
    try:
        definition = {"metadata": {"name": f"{plural}.{GROUP}"}, "spec": spec}
        await cluster.api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    except ApiError as error:
        if error.status != 409:
            raise


async def make_owner(cluster, kind, spec):
    """Returns its path, and the object."""
    await define(cluster, kind)
    version = f"{GROUP}/{KINDS[kind][0]}"
    path = f"/apis/{version}/namespaces/{cluster.namespace}/{kind.lower()}s"

    async def created():
        try:
            body = {"apiVersion": version, "kind": kind, "metadata": {"name": "main"}, "spec": spec}
            return await cluster.api.create(path, body)
        except ApiError as error:
            raise AssertionError(error) from None

    return f"{path}/main", await until(created)


async def make_owned_set(cluster, name, replicas, owner, **options):
    await cluster.make_set(name, replicas, labels={"app.kubernetes.io/name": name}, **options)
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    await cluster.patch("statefulsets", name, {"metadata": {"ownerReferences": [reference]}})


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
        await cluster.api.patch(path, {"spec": {"paused": True}})
        await run.until("acknowledge", phase="Blocked")
        assert (await cluster.audit()).only(name).removed == []
        await cluster.api.patch(f"{path}/status", {"status": {"updateStatus": "paused"}})
        await run.until(phase="Deferred", skipped=[f"{name}-0", f"{name}-1"])

        await cluster.api.patch(path, {"spec": {field: {"maintenanceSelectNodeIDs": []}}})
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
