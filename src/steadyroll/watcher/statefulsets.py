"""StatefulSets and their groups, as the watcher sees them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from steadyroll.backends.clients import Clients
from steadyroll.backends.lookups import LookupCache
from steadyroll.core.snapshot import Workload
from steadyroll.kube.errors import KubeError
from steadyroll.kube.events import Subject
from steadyroll.kube.informer import Informer
from steadyroll.kube.kinds import SETS
from steadyroll.kube.pod_informers import PodInformers
from steadyroll.kube.statefulsets import SET_WATCH, read_pods, read_sets
from steadyroll.model.target import Target
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet
from steadyroll.watcher.assess import Assessment, assess_sets, is_seen, outdated_ordinals, target_of
from steadyroll.watcher.source import Observation


class StatefulSetSource:
    workflow = "StatefulSetRollout"

    def __init__(self, clients: Clients, namespace: str) -> None:
        self._clients, self._namespace = clients, namespace
        self.title = f"the StatefulSets of namespace {namespace}"

    def subscribe(self, stack: ExitStack, changed: Callable[[Sequence[Workload]], None]) -> None:
        def on_set(sts: StatefulSet | None) -> None:
            items = self._sets.items
            self._pods.watch(each for each in items.values() if each.auto)
            changed(list(items.values()) if sts is None else [items[sts.name]] if sts.name in items else [])

        def on_pod(pod: Pod | None) -> None:
            if pod is None or (pod.owner and (sts := self._sets.items.get(pod.owner.name)) and sts.auto):
                changed([])

        self._sets = stack.enter_context(self._clients.informers.subscribe(SET_WATCH, self._namespace, on_set))
        self._pods = stack.enter_context(closing(PodInformers(self._clients.informers, self._namespace, on_pod)))
        # A rollout may have started that watch already.
        self._pods.watch(each for each in self._sets.items.values() if each.auto)

    @property
    def informers(self) -> Sequence[Informer[Any]]:
        return (self._sets, *self._pods.informers)

    def does_without(self, error: KubeError) -> bool:
        return False

    def observations(self) -> Mapping[Target, Observation]:
        return {target: self._observation(sets) for target, sets in self._by_target(self._sets.items.values()).items()}

    async def assess(self, target: Target, *, fresh: bool) -> Assessment:
        api, alone = self._clients.api, target.name if target.kind == "statefulset" else None
        fresh = fresh or not all(each.synced for each in self._pods.informers)
        found = await read_sets(api, self._namespace, alone) if fresh else self._sets.items.values()
        near = (sts for sts in found if target.name in (sts.name, sts.group))
        sets = tuple(self._by_target(near).get(target, ()))
        if fresh:
            pods = await read_pods(api, self._namespace, tuple(sts for sts in sets if sts.auto))
        else:
            pods = {sts.uid: dict(self._pods.of(sts)) for sts in sets}
        snapshot = Snapshot(sets=sets, pods=pods, fresh=fresh)
        return await LookupCache(api, self._namespace).resolve(
            lambda known: assess_sets(target, replace(snapshot, lookup_results=known), datetime.now(UTC))
        )

    def subject(self, workload: Workload) -> Subject:
        return Subject(SETS.api_version, "StatefulSet", self._namespace, workload.name, workload.uid)

    def _by_target(self, sets: Iterable[StatefulSet]) -> dict[Target, list[StatefulSet]]:
        targets: dict[Target, list[StatefulSet]] = {}
        for sts in sorted(sets, key=lambda sts: sts.name):
            if not sts.terminating:
                targets.setdefault(target_of(self._namespace, sts), []).append(sts)
        return targets

    def _observation(self, sets: list[StatefulSet]) -> Observation:
        # One reconcile is still due, to forget a set that has lost its label.
        if not any(sts.auto for sts in sets):
            return Observation(sets, None)
        counts = [len(outdated_ordinals(sts, self._pods.of(sts).values())) if sts.auto else 0 for sts in sets]
        settings = [
            (sts.uid, sts.change, is_seen(sts), sts.labels, sts.annotations, sts.owner, count > 0)
            for sts, count in zip(sets, counts, strict=True)
        ]
        return Observation(sets, settings, counts)
