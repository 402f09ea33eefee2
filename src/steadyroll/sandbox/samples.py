"""A sample WorkerDeployment with a Deployment for each version, as Temporal's worker controller leaves them.

No controller runs in the sandbox, so `add_version` and `set_roles` do its part.
"""

import asyncio
from collections.abc import Mapping, Sequence

from steadyroll.sandbox.api import ApiError, Json, SandboxApi

KIND = "WorkerDeployment"
SAMPLE_VERSIONS = {"v1": 2, "v2": 20, "v3": 4}

_GROUP, _VERSION = "temporal.io", "v1alpha1"
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def resource_path(namespace: str, name: str = "", kind: str = KIND) -> str:
    return f"/apis/{_GROUP}/{_VERSION}/namespaces/{namespace}/{kind.lower()}s/{name}".rstrip("/")


async def install_kind(api: SandboxApi, kind: str = KIND) -> None:
    """A definition that takes any spec and status. One that exists already is kept."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": _VERSION, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    spec = {"group": _GROUP, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]}
    try:
        await api.create(_DEFINITIONS, {"metadata": {"name": f"{plural}.{_GROUP}"}, "spec": spec})
    except ApiError as error:
        if error.status != 409:
            raise
    async with asyncio.timeout(60):
        while True:
            try:
                await api.list(resource_path("default", kind=kind))
                return
            except ApiError as error:
                # It is not served yet, or its storage is still starting.
                if error.status not in (404, 429):
                    raise
            await asyncio.sleep(0.05)


async def create_sample(
    api: SandboxApi,
    namespace: str,
    name: str = "orders",
    *,
    versions: Mapping[str, int] = SAMPLE_VERSIONS,
    current: str | None = "v2",
    target: str | None = "v3",
    kind: str = KIND,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    min_ready_seconds: int = 0,
) -> Json:
    """Returns the resource, without waiting for pods.

    `versions` gives each build ID's replicas, and its Deployment is named `<name>-<build ID>`. A version that is
    neither `current` nor `target` is deprecated.
    """
    await install_kind(api, kind)
    body = {
        "apiVersion": f"{_GROUP}/{_VERSION}",
        "kind": kind,
        "metadata": {"name": name, "labels": dict(labels or {}), "annotations": dict(annotations or {})},
        "spec": {
            "minReadySeconds": min_ready_seconds,
            "rollout": {"strategy": "Manual"},
            "sunset": {},
            "template": {"spec": {"containers": [{"name": "main", "image": name}]}},
            "workerOptions": {"connectionRef": {"name": "sandbox"}, "temporalNamespace": "default"},
        },
    }
    resource = await api.create(resource_path(namespace, kind=kind), body)
    for build_id, replicas in versions.items():
        await add_version(api, resource, build_id, replicas)
    deprecated = [each for each in versions if each not in (current, target)]
    return await set_roles(api, resource, current=current, target=target, deprecated=deprecated)


def owner_reference(resource: Json) -> Json:
    name, uid = resource["metadata"]["name"], resource["metadata"]["uid"]
    return {
        "apiVersion": resource["apiVersion"],
        "kind": resource["kind"],
        "name": name,
        "uid": uid,
        "controller": True,
    }


async def add_version(api: SandboxApi, resource: Json, build_id: str, replicas: int) -> Json:
    """A Deployment with Kubernetes' default strategy."""
    namespace, name = resource["metadata"]["namespace"], resource["metadata"]["name"]
    labels = {"temporal.io/deployment-name": name, "temporal.io/build-id": build_id}
    body = {
        "metadata": {"name": f"{name}-{build_id}", "labels": labels, "ownerReferences": [owner_reference(resource)]},
        "spec": {
            "replicas": replicas,
            "minReadySeconds": resource["spec"]["minReadySeconds"],
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "main", "image": f"{name}:{build_id}"}]},
            },
        },
    }
    return await api.create(f"/apis/apps/v1/namespaces/{namespace}/deployments", body)


async def set_roles(
    api: SandboxApi, resource: Json, *, current: str | None, target: str | None = None, deprecated: Sequence[str] = ()
) -> Json:
    """Without a `target`, the current version is the target too, as it is between two releases."""
    namespace, name = resource["metadata"]["namespace"], resource["metadata"]["name"]

    def listed(build_id: str | None, status: str) -> Json | None:
        version = {"buildID": build_id, "status": status, "deployment": {"name": f"{name}-{build_id}"}}
        return version if build_id else None

    status = {
        "currentVersion": listed(current, "Current"),
        "targetVersion": listed(target, "Inactive") or listed(current, "Current"),
        "deprecatedVersions": [listed(each, "Draining") for each in deprecated],
    }
    return await api.patch(f"{resource_path(namespace, name, resource['kind'])}/status", {"status": status})
