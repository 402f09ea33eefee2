"""Removes a pod, never by force and never another of the same name. Creates one as the controller would."""

from typing import Literal

from steadyroll.core.lease import Removal
from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import Denied, Refused, Stale
from steadyroll.kube.kinds import CLAIMS, PODS, SETS
from steadyroll.kube.parse import POD_NAME_LABEL, REVISION_LABEL, parse_set
from steadyroll.kube.statefulsets import read_template
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.lookups import EvictionRefusal


async def remove_pod(
    api: Api, namespace: str, pod: Removal, how: Literal["evict", "delete"], *, dry_run: bool = False
) -> None:
    """Only that very pod, and a broken one only while it is as it was seen: it may just have recovered."""
    preconditions = {"uid": pod.uid, **({} if pod.serving else {"resourceVersion": str(pod.version)})}
    options = {"preconditions": preconditions, **({"dryRun": ["All"]} if dry_run else {})}
    # Admission reads the parameter, and an eviction's deletion reads the options.
    params = {"dryRun": "All"} if dry_run else None
    if how == "delete":
        await api.request("DELETE", PODS.path(namespace, pod.pod), options, params=params)
    else:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.pod},
            "deleteOptions": options,
        }
        await api.request("POST", PODS.path(namespace, pod.pod, "eviction"), eviction, params=params)


async def eviction_refusal(api: Api, namespace: str, asked: EvictionRefusal) -> str | None:
    try:
        await remove_pod(api, namespace, Removal(pod=asked.pod, uid=asked.uid, version=0), asked.removal, dry_run=True)
    except Denied:
        raise
    except Refused as error:
        return str(error)
    return None


def claim_risk(claim: Json | None) -> str | None:
    if claim and "deletionTimestamp" in claim["metadata"]:
        return "is being deleted"
    if claim and any(owner["kind"] == "Pod" for owner in claim["metadata"].get("ownerReferences", ())):
        return "is owned by a pod"
    return None


async def create_pod(
    api: Api, namespace: str, name: str, set_uid: str, revision: str, *, dry_run: bool = False
) -> None:
    template = await read_template(api, namespace, set_uid, revision)
    # Read last, so that `replicas` is as recent as can be.
    sts = await read_owner(api, namespace, name, set_uid)
    # Nothing reports a pod's missing claim, so the claims come first.
    await create_claims(api, namespace, sts, name, dry_run=dry_run)
    await create(api, PODS.path(namespace), pod_manifest(sts, template, name, revision), dry_run=dry_run)


async def read_owner(api: Api, namespace: str, pod: str, set_uid: str) -> Json:
    """The set, as long as it wants this pod."""
    set_name, ordinal = split_pod_name(pod)
    sts = await api.get(SETS.path(namespace, set_name))
    if sts is None or (seen := parse_set(sts)).uid != set_uid or seen.terminating or ordinal not in seen.ordinals:
        raise Stale(f"{set_name} no longer has that ordinal")
    return sts


async def create_claims(api: Api, namespace: str, sts: Json, pod: str, *, dry_run: bool) -> None:
    for claim in _claims(sts, pod):
        name = claim["metadata"]["name"]
        if (existing := await api.get(CLAIMS.path(namespace, name))) is None:
            await create(api, CLAIMS.path(namespace), claim, dry_run=dry_run)
        elif risk := claim_risk(existing):
            raise Refused(400, f"its claim {name} {risk}")


async def create(api: Api, path: str, body: Json, *, dry_run: bool) -> None:
    try:
        await api.request("POST", path, body, params={"dryRun": "All"} if dry_run else {})
    except Refused as error:
        # The controller was faster, or this is a dry run under the live pod's name, which admission has passed.
        if error.status != 409:
            raise


def _owned_by(sts: Json) -> list[Json]:
    name, uid = sts["metadata"]["name"], sts["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": uid}
    return [{**owner, "controller": True, "blockOwnerDeletion": True}]


def _claims(sts: Json, pod: str) -> list[Json]:
    spec = sts["spec"]
    owned = spec.get("persistentVolumeClaimRetentionPolicy", {}).get("whenDeleted") == "Delete"
    return [
        {
            "metadata": {
                **template["metadata"],
                "name": f"{template['metadata']['name']}-{pod}",
                "namespace": sts["metadata"]["namespace"],
                "labels": {**template["metadata"].get("labels", {}), **spec["selector"].get("matchLabels", {})},
                **({"ownerReferences": _owned_by(sts)} if owned else {}),
            },
            "spec": template["spec"],
        }
        for template in spec.get("volumeClaimTemplates", ())
    ]


def pod_manifest(sts: Json, template: Json, name: str, revision: str) -> Json:
    set_name, ordinal = split_pod_name(name)
    meta = template.get("metadata", {})
    claims = [each["metadata"]["name"] for each in sts["spec"].get("volumeClaimTemplates", ())]
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{name}"}} for claim in claims]
    volumes += [volume for volume in template["spec"].get("volumes", ()) if volume["name"] not in claims]
    identity = {POD_NAME_LABEL: name, "apps.kubernetes.io/pod-index": str(ordinal), REVISION_LABEL: revision}
    return {
        "metadata": {
            "name": name,
            "generateName": f"{set_name}-",
            "labels": {**meta.get("labels", {}), **identity},
            "annotations": meta.get("annotations"),
            "finalizers": meta.get("finalizers"),
            "ownerReferences": _owned_by(sts),
        },
        "spec": {**template["spec"], "hostname": name, "subdomain": sts["spec"].get("serviceName"), "volumes": volumes},
    }
