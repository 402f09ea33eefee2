"""Single facts about a namespace, read when a plan asks for them."""

from steadyroll.activities.kube.api import Api, Json, without_specs
from steadyroll.activities.kube.errors import Denied
from steadyroll.activities.kube.kinds import DEPLOYMENTS, EVENTS, REVISIONS, Kind
from steadyroll.model.questions import ClusterResource, OwningCluster, Revisions
from steadyroll.model.rights import Right
from steadyroll.plan.victoria_metrics import STORAGE


async def may(api: Api, namespace: str, right: Right) -> bool:
    resource, _, subresource = right.resource.partition("/")
    attributes = {"namespace": namespace, "verb": right.verb, "group": right.group, "resource": resource}
    review = {"spec": {"resourceAttributes": {**attributes, "subresource": subresource}}}
    answer = await api.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    return bool(answer["status"].get("allowed"))


async def controller_complaint(api: Api, namespace: str, set_uid: str) -> str | None:
    def complaint(event: Json) -> tuple[str, str] | None:
        ours = event.get("source", {}).get("component") == "statefulset-controller"
        return (event.get("lastTimestamp") or "", event.get("message", "")) if ours else None

    try:
        selector = f"involvedObject.uid={set_uid},type=Warning"
        found, _ = await api.list(EVENTS.path(namespace), complaint, fieldSelector=selector)
    except Denied:
        return None
    return without_specs(max(found)[1]) if found else None


async def rollout_operator(api: Api, namespace: str) -> str | None:
    def running(raw: Json) -> str | None:
        names = [container["name"] for container in raw["spec"]["template"]["spec"]["containers"]]
        return raw["metadata"]["name"] if raw["spec"].get("replicas", 1) and "rollout-operator" in names else None

    return next(iter((await api.list(DEPLOYMENTS.path(namespace), running))[0]), None)


async def owning_cluster(api: Api, namespace: str, owner: OwningCluster) -> ClusterResource | None:
    raw = await api.get(Kind(owner.api_version, f"{owner.kind.lower()}s").path(namespace, owner.name))
    if raw is None:
        return None
    spec = raw.get("spec") or {}
    storage = spec.get(STORAGE[owner.kind].field) or {}
    ordinals = {*(storage.get("maintenanceInsertNodeIDs") or ()), *(storage.get("maintenanceSelectNodeIDs") or ())}
    return ClusterResource(
        uid=raw["metadata"]["uid"],
        paused=bool(spec.get("paused")),
        acknowledged=(raw.get("status") or {}).get("updateStatus") == "paused",
        maintenance=tuple(sorted(ordinal for ordinal in map(int, ordinals) if ordinal >= 0)),
    )


async def revisions(api: Api, namespace: str, of: Revisions) -> tuple[str, ...]:
    def numbered(raw: Json) -> tuple[int, str] | None:
        owned = any(owner["uid"] == of.set_uid for owner in raw["metadata"].get("ownerReferences", ()))
        return (raw["revision"], raw["metadata"]["name"]) if owned else None

    found, _ = await api.list(REVISIONS.path(namespace), numbered, labelSelector=of.selector)
    return tuple(name for _, name in sorted(found))
