"""StatefulSets and their groups, as the watcher sees them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from steadyroll.activities.answers import Answers
from steadyroll.activities.context import Reach
from steadyroll.activities.kube.errors import KubeError
from steadyroll.activities.kube.events import Subject
from steadyroll.activities.kube.kinds import SETS
from steadyroll.activities.kube.sets import read_pods, read_sets
from steadyroll.activities.kube.watch import Mirror
from steadyroll.activities.lookout import POD_FEED, SET_FEED
from steadyroll.model.snapshot import Pod, Snapshot, StatefulSet, Workload
from steadyroll.model.target import Target
from steadyroll.plan.change import change_of
from steadyroll.plan.survey import Survey, is_seen, outdated_ordinals, survey_sets, target_of
from steadyroll.watcher.source import Glance


class Sets:
    workflow = "StatefulSetRollout"

    def __init__(self, reach: Reach, namespace: str) -> None:
        self._reach, self._namespace = reach, namespace
        self.title = f"the StatefulSets of namespace {namespace}"

    def follow(self, stack: ExitStack, changed: Callable[[Sequence[Workload]], None]) -> Sequence[Mirror[Any]]:
        def on_set(sts: StatefulSet | None) -> None:
            items = self._sets.items
            changed(list(items.values()) if sts is None else [items[sts.name]] if sts.name in items else [])

        def on_pod(pod: Pod | None) -> None:
            if pod is None or (pod.owner and (sts := self._sets.items.get(pod.owner.name)) and sts.auto):
                changed([])

        self._sets = stack.enter_context(self._reach.watches.follow(SET_FEED, self._namespace, on_set))
        self._pods = stack.enter_context(self._reach.watches.follow(POD_FEED, self._namespace, on_pod))
        return self._sets, self._pods

    def does_without(self, error: KubeError) -> bool:
        return False

    def glances(self) -> Mapping[Target, Glance]:
        return {target: self._glance(sets) for target, sets in self._by_target(self._sets.items.values()).items()}

    async def survey(self, target: Target, *, fresh: bool) -> Survey:
        api, alone = self._reach.api, target.name if target.kind == "statefulset" else None
        found = await read_sets(api, self._namespace, alone) if fresh else self._sets.items.values()
        near = (sts for sts in found if target.name in (sts.name, sts.group))
        sets = tuple(self._by_target(near).get(target, ()))
        if fresh:
            pods = await read_pods(api, self._namespace, tuple(sts for sts in sets if sts.auto))
        else:
            pods = {sts.uid: dict(self._pods.by_owner.get(sts.uid, {})) for sts in sets}
        snapshot = Snapshot(sets=sets, pods=pods, fresh=fresh)
        return await Answers(api, self._namespace).settle(
            lambda known: survey_sets(target, replace(snapshot, answers=known), datetime.now(UTC))
        )

    def subject(self, workload: Workload) -> Subject:
        return Subject(SETS.api_version, "StatefulSet", self._namespace, workload.name, workload.uid)

    def _by_target(self, sets: Iterable[StatefulSet]) -> dict[Target, list[StatefulSet]]:
        targets: dict[Target, list[StatefulSet]] = {}
        for sts in sorted(sets, key=lambda sts: sts.name):
            if not sts.terminating:
                targets.setdefault(target_of(self._namespace, sts), []).append(sts)
        return targets

    def _glance(self, sets: list[StatefulSet]) -> Glance:
        # One look is still due, to drop the marks of a set that has lost its label.
        if not any(sts.auto for sts in sets):
            return Glance(sets, None)
        counts = [
            len(outdated_ordinals(sts, self._pods.by_owner.get(sts.uid, {}).values())) if sts.auto else 0
            for sts in sets
        ]
        settings = [
            (sts.uid, change_of(sts), is_seen(sts), sts.labels, sts.annotations, sts.owner, count > 0)
            for sts, count in zip(sets, counts, strict=True)
        ]
        return Glance(sets, settings, counts)
