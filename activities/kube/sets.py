"""Reads and patches StatefulSets. No patch touches `replicas`."""

import asyncio
import json
from collections.abc import Callable
from typing import assert_never

from steadyroll.activities.kube.api import MERGE, STRATEGIC, Api, Json
from steadyroll.activities.kube.errors import Refused, Stale
from steadyroll.activities.kube.kinds import PODS, REVISIONS, SETS
from steadyroll.activities.kube.parse import parse_pod, parse_set
from steadyroll.model import keys
from steadyroll.model.snapshot import Pod, StatefulSet
from steadyroll.model.steps import AdvanceRevision, Disown, EditSet, HandBack

SetPatch = EditSet | AdvanceRevision | HandBack | Disown

# The controller's status updates change the version too, which says nothing against the plan.
_CONFLICTS = 5


async def read_sets(api: Api, namespace: str, only: str | None) -> list[StatefulSet]:
    """The set named `only` if it is in no group, or else every set: a group may be an annotation."""
    if only:
        raw = await api.get(SETS.path(namespace, only))
        if raw is None or (sts := parse_set(raw)).group is None:
            return [sts] if raw else []
    return (await api.list(SETS.path(namespace), parse_set))[0]


async def read_pods(api: Api, namespace: str, sets: tuple[StatefulSet, ...]) -> dict[str, dict[str, Pod]]:
    lists = await asyncio.gather(
        *(api.list(PODS.path(namespace), parse_pod, labelSelector=sts.selector) for sts in sets)
    )
    return {
        sts.uid: {pod.name: pod for pod in pods if pod.owner and pod.owner.uid == sts.uid}
        for sts, (pods, _) in zip(sets, lists, strict=True)
    }


async def read_template(api: Api, namespace: str, set_uid: str, revision: str) -> Json:
    """A ControllerRevision's pod template, with the directive that makes a strategic patch replace the whole."""
    raw = await api.get(REVISIONS.path(namespace, revision))
    if raw is None or all(owner["uid"] != set_uid for owner in raw["metadata"].get("ownerReferences", ())):
        raise Refused(422, f"its revision {revision} is gone; see revisionHistoryLimit")
    return {**raw["data"]["spec"]["template"], "$patch": "replace"}


async def patch_set(api: Api, namespace: str, change: SetPatch, check_deadline: Callable[[], None]) -> int:
    """Returns the set's generation afterwards."""
    path = SETS.path(namespace, change.name)
    for _ in range(_CONFLICTS):
        raw = await api.get(path)
        if raw is None or (raw["metadata"]["uid"], raw["metadata"]["generation"]) != (change.uid, change.generation):
            raise Stale("its spec has just changed")
        body = await _patch(api, namespace, raw, change)
        body.setdefault("metadata", {})["resourceVersion"] = raw["metadata"]["resourceVersion"]
        check_deadline()
        try:
            patched = await api.request(
                "PATCH",
                f"{path}/status" if isinstance(change, AdvanceRevision) else path,
                body,
                params={"fieldManager": keys.FIELD_MANAGER},
                content_type=STRATEGIC if isinstance(change, EditSet) else MERGE,
            )
            return int(patched["metadata"]["generation"])
        except Refused as error:
            if error.status != 409:
                raise
    raise Stale("it keeps changing")


async def _patch(api: Api, namespace: str, raw: Json, change: SetPatch) -> Json:
    match change:
        case EditSet():
            return await _edit(api, namespace, raw, change)
        case AdvanceRevision():
            updated = raw["status"].get("updatedReplicas", 0)
            return {"status": {"currentRevision": change.revision, "currentReplicas": updated}}
        case HandBack():
            patch: Json = {"metadata": {"annotations": {keys.ORIGINAL_STRATEGY: None}}}
            if parse_set(raw).taken_over:
                patch["spec"] = {"updateStrategy": json.loads(raw["metadata"]["annotations"][keys.ORIGINAL_STRATEGY])}
            return patch
        case Disown():
            return {"metadata": {"managedFields": _without_ours(raw)}}
        case _:
            assert_never(change)


async def _edit(api: Api, namespace: str, raw: Json, change: EditSet) -> Json:
    patch: Json = {"spec": {}}
    if change.take_over:
        patch["metadata"] = {"annotations": {keys.ORIGINAL_STRATEGY: json.dumps(raw["spec"]["updateStrategy"])}}
        patch["spec"]["updateStrategy"] = {"type": "OnDelete", "rollingUpdate": None}
    if change.restore:
        patch["spec"]["template"] = await read_template(api, namespace, change.uid, change.restore)
    elif change.images:
        pod = {
            kind: changed
            for kind in ("containers", "initContainers")
            if (
                changed := [
                    {"name": each["name"], "image": change.images[each["name"]]}
                    for each in raw["spec"]["template"]["spec"].get(kind, ())
                    if each["name"] in change.images
                ]
            )
        }
        patch["spec"]["template"] = {"spec": pod}
    return patch


def _without_ours(raw: Json) -> list[Json]:
    taken_over = parse_set(raw).taken_over
    kept = []
    for entry in raw["metadata"].get("managedFields", ()):
        if entry.get("manager") != keys.FIELD_MANAGER:
            kept.append(entry)
        elif taken_over:
            entry.get("fieldsV1", {}).get("f:spec", {}).pop("f:template", None)
            kept.append(entry)
    # The API server ignores an empty list, and takes one empty entry to mean none.
    return kept or [{}]
