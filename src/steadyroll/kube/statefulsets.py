"""Reads and patches StatefulSets. No patch touches `replicas`."""

import asyncio
import json
from collections.abc import Callable, Iterable, Mapping
from typing import assert_never

from steadyroll.kube.api import MERGE, STRATEGIC, Api, Json
from steadyroll.kube.errors import Refused, Stale
from steadyroll.kube.informer import ListWatch
from steadyroll.kube.kinds import PDBS, REVISIONS, SETS
from steadyroll.kube.parse import parse_pdb, parse_set
from steadyroll.kube.pod_lists import read_pods_of
from steadyroll.model import keys
from steadyroll.model.base import MAX_PODS
from steadyroll.statefulset.plan.observe.scope import sets_in_scope
from steadyroll.statefulset.snapshot import Pod, PodDisruptionBudget, Snapshot, StatefulSet
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import AdvanceRevision, Disown, EditSet, HandBack

SetPatch = EditSet | AdvanceRevision | HandBack | Disown
Watched = Callable[[StatefulSet], Mapping[str, Pod]]

# The controller's status updates change the version too, which says nothing against the plan.
_CONFLICTS = 5

SET_WATCH = ListWatch(SETS, parse_set)
PDB_WATCH = ListWatch(PDBS, parse_pdb)


async def read_snapshot(api: Api, namespace: str, state: State, watched: Watched = lambda _: {}) -> Snapshot:
    """A consistent read. The sets go first: whatever their controller had done by then shows in the pods."""
    alone = state.spec.name if len(state.ledger.sets) <= 1 else None
    found = await read_sets(api, namespace, alone)
    sets = sets_in_scope(state, found)
    # The planner refuses such a target, and needs no pod for that.
    too_many = sum(sts.replicas for sts in sets) > MAX_PODS
    pods = {} if too_many else await read_pods(api, namespace, sets, watched)
    return Snapshot(sets=sets, pods=pods, set_names=live_names(found), fresh=True)


def live_names(sets: Iterable[StatefulSet]) -> frozenset[str]:
    return frozenset(sts.name for sts in sets if not sts.terminating)


async def read_pdbs(api: Api, namespace: str) -> tuple[PodDisruptionBudget, ...]:
    return tuple((await api.list(PDBS.path(namespace), parse_pdb))[0])


async def read_sets(api: Api, namespace: str, only: str | None) -> list[StatefulSet]:
    """The set named `only` if it is in no group, or else every set: a group may be an annotation."""
    if only:
        raw = await api.get(SETS.path(namespace, only))
        if raw is None or (sts := parse_set(raw)).group is None:
            return [sts] if raw else []
    return (await api.list(SETS.path(namespace), parse_set))[0]


async def read_pods(
    api: Api, namespace: str, sets: tuple[StatefulSet, ...], watched: Watched = lambda _: {}
) -> dict[str, dict[str, Pod]]:
    found = await asyncio.gather(*(read_pods_of(api, namespace, sts, watched(sts)) for sts in sets))
    return {sts.uid: pods for sts, pods in zip(sets, found, strict=True)}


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
