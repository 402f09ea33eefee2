"""Small definitions of VictoriaMetrics' kinds, and a fake of their operator."""

import asyncio
from contextlib import asynccontextmanager, suppress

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


async def report(cluster, path, resource, state):
    status = {"updateStatus": state, "observedGeneration": resource["metadata"]["generation"]}
    await cluster.api.patch(f"{path}/status", {"status": status})


async def acknowledge_pause(cluster, path):
    await report(cluster, path, await cluster.api.get(path), "paused")


async def make_owned_set(cluster, name, replicas, owner, **options):
    await cluster.make_set(name, replicas, labels={"app.kubernetes.io/name": name}, **options)
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    await cluster.patch("statefulsets", name, {"metadata": {"ownerReferences": [reference]}})


@asynccontextmanager
async def operator(cluster, path, name):
    """Reconciles a VMCluster's storage set. Like the real one, it reads `paused` only when a reconcile starts."""

    async def pause_is_asked():
        return (await cluster.api.get(path))["spec"].get("paused")

    async def reconcile(resource):
        if resource["spec"].get("paused"):
            return await report(cluster, path, resource, "paused")
        await report(cluster, path, resource, "expanding")
        image = f"app:{resource['spec']['vmstorage']['image']['tag']}"
        await cluster.set_image(name, image)
        outdated = sorted(pod for pod, present in (await cluster.images(name)).items() if present != image)
        if outdated:
            # The real one begins after 5 s, by when the pause has been asked for.
            await until(pause_is_asked)
        for pod in outdated:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
            try:
                await cluster.api.create(cluster.path("pods", f"{pod}/eviction"), eviction)
            except ApiError as error:
                if error.status != 429:
                    raise
                return None
        return await report(cluster, path, resource, "operational")

    async def run():
        while True:
            resource = await cluster.api.get(path)
            if resource.get("status", {}).get("observedGeneration") != resource["metadata"]["generation"]:
                await reconcile(resource)
            await asyncio.sleep(0.1)

    task = asyncio.create_task(run())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
