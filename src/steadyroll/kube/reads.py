"""Single facts about a namespace, read when a plan asks for them."""

import re
from urllib.parse import quote

from steadyroll.core.permissions import Permission
from steadyroll.kube.api import METADATA_LIST, Api, Json, without_specs
from steadyroll.kube.errors import Denied
from steadyroll.kube.kinds import CLAIMS, DEPLOYMENTS, EVENTS, PODS, REVISIONS, Kind
from steadyroll.kube.parse import POD_NAME_LABEL, resource_fields
from steadyroll.model import keys
from steadyroll.statefulset.lookups import ClusterResource, Event, NodeLabel, OwningCluster, Revisions
from steadyroll.statefulset.plan.observe.victoria_metrics import STORAGE

_QUOTE_THE_POD = ("Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_OPERATOR = re.compile(r"(^|/)rollout-operator([:@]|$)")


async def may(api: Api, namespace: str, permission: Permission) -> bool:
    resource, _, subresource = permission.resource.partition("/")
    namespace = "" if permission.cluster_wide else namespace
    attributes = {"namespace": namespace, "verb": permission.verb, "group": permission.group, "resource": resource}
    review = {"spec": {"resourceAttributes": {**attributes, "subresource": subresource}}}
    answer = await api.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    return bool(answer["status"].get("allowed"))


async def events_of(api: Api, namespace: str, uid: str) -> tuple[Event, ...]:
    def numbered(raw: Json) -> tuple[int, Event] | None:
        if raw.get("source", {}).get("component") == keys.FIELD_MANAGER:
            return None
        reason, message = raw.get("reason", ""), raw.get("message", "")
        # After the colon comes what the pod itself has answered.
        message = message.partition(":")[0] if reason in _QUOTE_THE_POD else without_specs(message)
        return int(raw["metadata"]["resourceVersion"]), Event(reason, message, raw.get("type") == "Warning")

    try:
        found, _ = await api.list(EVENTS.path(namespace), numbered, fieldSelector=f"involvedObject.uid={uid}")
    except Denied:
        return ()
    return tuple(event for _, event in sorted(found, key=lambda each: each[0]))


async def pod_owner(api: Api, namespace: str, name: str) -> str | None:
    if (raw := await api.get(PODS.path(namespace, name))) is None:
        return None
    return owner.uid if (owner := resource_fields(raw)["owner"]) else ""


async def pods_by_set(api: Api, namespace: str, group: str) -> dict[str, frozenset[str]]:
    selectors = [POD_NAME_LABEL]
    if group:
        # A group in an annotation may be a text that no label can have.
        labels = (keys.GROUP, keys.ROLLOUT_GROUP) if _LABEL_VALUE.fullmatch(group) else ()
        selectors = [f"{POD_NAME_LABEL},{label}={group}" for label in labels]
    found: dict[str, frozenset[str]] = {}
    for selector in selectors:
        for pod in (await api.list(PODS.path(namespace), resource_fields, METADATA_LIST, labelSelector=selector))[0]:
            set_name, its = pod["name"].rpartition("-")[0], pod["labels"]
            groups = set() if pod["owner"] else {its.get(keys.GROUP) or its.get(keys.ROLLOUT_GROUP, "")}
            found[set_name] = found.get(set_name, frozenset()) | groups
    return found


async def claim_exists(api: Api, namespace: str, name: str) -> bool:
    try:
        return await api.get(CLAIMS.path(namespace, name)) is not None
    except Denied:
        return False


async def node_label(api: Api, name: str, label: str) -> NodeLabel:
    try:
        raw = await api.get(f"/api/v1/nodes/{quote(name, safe='')}")
    except Denied:
        return NodeLabel("", denied=True)
    return NodeLabel(raw["metadata"].get("labels", {}).get(label, "") if raw else None)


async def rollout_operator(api: Api, namespace: str) -> str | None:
    def running(raw: Json) -> str | None:
        containers = raw["spec"]["template"]["spec"]["containers"]
        found = any(_OPERATOR.search(each.get(field, "")) for each in containers for field in ("name", "image"))
        return raw["metadata"]["name"] if found and raw["spec"].get("replicas", 1) else None

    return next(iter((await api.list(DEPLOYMENTS.path(namespace), running))[0]), None)


async def owning_cluster(api: Api, namespace: str, owner: OwningCluster) -> ClusterResource | None:
    raw = await api.get(Kind(owner.api_version, f"{owner.kind.lower()}s").path(namespace, owner.name))
    if raw is None:
        return None
    spec, status, generation = raw.get("spec") or {}, raw.get("status") or {}, raw["metadata"]["generation"]
    storage = spec.get(STORAGE[owner.kind].field) or {}
    ordinals = {*(storage.get("maintenanceInsertNodeIDs") or ()), *(storage.get("maintenanceSelectNodeIDs") or ())}
    return ClusterResource(
        uid=raw["metadata"]["uid"],
        paused=bool(spec.get("paused")),
        # After a brief unpause, the status still says "paused" while the operator evicts pods.
        acknowledged=status.get("updateStatus") == "paused"
        and status.get("observedGeneration", generation) >= generation,
        maintenance=tuple(sorted(ordinal for ordinal in map(int, ordinals) if ordinal >= 0)),
    )


async def revisions(api: Api, namespace: str, of: Revisions) -> tuple[str, ...]:
    def numbered(raw: Json) -> tuple[int, str] | None:
        owned = any(owner["uid"] == of.set_uid for owner in raw["metadata"].get("ownerReferences", ()))
        return (raw["revision"], raw["metadata"]["name"]) if owned else None

    found, _ = await api.list(REVISIONS.path(namespace), numbered, labelSelector=of.selector)
    return tuple(name for _, name in sorted(found))
