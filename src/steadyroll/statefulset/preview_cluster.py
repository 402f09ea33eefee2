"""The cluster of a preview: what each step does to a snapshot, if every write works and every new pod is Ready."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import permutations
from typing import assert_never

from steadyroll.core.lease import Removal
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.ledger import RestartCutoff
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet, Strategy
from steadyroll.statefulset.steps import AdvanceRevision, Disown, EditSet, HandBack

# Begins the UID of a pod that the real cluster does not have.
PLAYED_UID = "after-"


def set_named(snapshot: Snapshot, name: str) -> StatefulSet:
    return next(sts for sts in snapshot.sets if sts.name == name)


def with_change(
    snapshot: Snapshot, change: EditSet | AdvanceRevision | HandBack | Disown, revisions: Mapping[str, str]
) -> Snapshot:
    """`revisions` has, by set, an earlier revision that the images lead back to."""
    sts = set_named(snapshot, change.name)
    match change:
        case EditSet():
            if change.take_over:
                sts = replace(sts, strategy=Strategy("OnDelete"), original=sts.strategy)
            if change.images:
                revision = revisions.get(sts.name, f"{sts.name}-new")
                sts = replace(sts, images={**sts.images, **change.images}, update_revision=revision)
            if change.restore:
                sts = replace(sts, update_revision=change.restore)
        case AdvanceRevision():
            sts = replace(sts, current_revision=change.revision)
        case HandBack():
            sts = replace(sts, strategy=sts.own_strategy, original=None)
        case Disown():
            sts = replace(sts, managers={})
        case _:
            assert_never(change)
    return replace(snapshot, sets=tuple(sts if each.name == sts.name else each for each in snapshot.sets))


def with_handover(snapshot: Snapshot, leader: str, candidate: str) -> Snapshot:
    """The two swap their labels, for a leader that is found by a selector."""
    pods = {name: pod for each in snapshot.pods.values() for name, pod in each.items()}
    swapped = {a: replace(pods[a], labels=pods[b].labels) for a, b in permutations((leader, candidate))}
    by_set = {uid: {name: swapped.get(name, pod) for name, pod in each.items()} for uid, each in snapshot.pods.items()}
    return replace(snapshot, pods=by_set)


def with_removals(snapshot: Snapshot, pods: Sequence[Removal], cutoff: RestartCutoff | None, now: datetime) -> Snapshot:
    first, sts = pods[0], set_named(snapshot, pods[0].set_name)
    for pod in pods:
        snapshot = _without_pod(snapshot, sts, pod.pod) if pod.surplus else with_new_pod(snapshot, pod.pod, cutoff, now)
    if first.serving:
        return snapshot
    # A repair gives disruption budgets room again, and lets OrderedReady create the pods above it.
    if mended := snapshot.pods[sts.uid].get(first.pod):
        pdbs = tuple(replace(each, allowed=each.width) if each.covers(mended) else each for each in snapshot.pdbs)
        snapshot = replace(snapshot, pdbs=pdbs)
    for name in (f"{sts.name}-{ordinal}" for ordinal in sts.ordinals if sts.ordered):
        if name not in snapshot.pods[sts.uid]:
            snapshot = with_new_pod(snapshot, name, cutoff, now)
    return snapshot


def with_new_pod(snapshot: Snapshot, name: str, cutoff: RestartCutoff | None, now: datetime) -> Snapshot:
    sts = set_named(snapshot, split_pod_name(name)[0])
    pods = dict(snapshot.pods.get(sts.uid, {}))
    old = pods.pop(name, None)
    pods[name] = Pod(
        name=name,
        uid=f"{PLAYED_UID}{old.uid if old else name}",
        labels=old.labels if old else {},
        node=old.node if old else None,
        revision=sts.update_revision,
        created=cutoff.newest + timedelta(seconds=1) if cutoff else now,
        ready=True,
        transition=now,
    )
    return replace(snapshot, pods={**snapshot.pods, sts.uid: pods})


def _without_pod(snapshot: Snapshot, sts: StatefulSet, gone: str) -> Snapshot:
    pods = {name: pod for name, pod in snapshot.pods[sts.uid].items() if name != gone}
    return replace(snapshot, pods={**snapshot.pods, sts.uid: pods})
