"""WorkerDeployments, of both kinds, as the watcher sees them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from steadyroll.activities.context import Reach
from steadyroll.activities.kube.errors import Denied, KubeError
from steadyroll.activities.kube.events import Subject
from steadyroll.activities.kube.fleets import FLEET_FEEDS, is_not_installed, read_fleets
from steadyroll.activities.kube.watch import Mirror
from steadyroll.model.fleet_snapshot import Fleet, by_precedence
from steadyroll.model.snapshot import Workload
from steadyroll.model.target import Target
from steadyroll.plan.change import change_of
from steadyroll.plan.survey import Survey, survey_fleet
from steadyroll.watcher.source import Glance


class Fleets:
    workflow = "WorkerDeploymentRollout"

    def __init__(self, reach: Reach, namespace: str) -> None:
        self._reach, self._namespace = reach, namespace
        self.title = f"the WorkerDeployments of namespace {namespace}"

    def follow(self, stack: ExitStack, changed: Callable[[Sequence[Workload]], None]) -> Sequence[Mirror[Any]]:
        def on_fleet(_: Fleet | None) -> None:
            changed(list(self._watched().values()))

        follow = self._reach.watches.follow
        self._mirrors = [stack.enter_context(follow(feed, self._namespace, on_fleet)) for feed in FLEET_FEEDS.values()]
        return self._mirrors

    def does_without(self, error: KubeError) -> bool:
        """Both the kinds and the right to see them are optional."""
        return is_not_installed(error) or isinstance(error, Denied)

    def glances(self) -> Mapping[Target, Glance]:
        return {
            Target(namespace=self._namespace, kind="workerdeployment", name=name): Glance([fleet], change_of(fleet))
            for name, fleet in self._watched().items()
        }

    async def survey(self, target: Target, *, fresh: bool) -> Survey:
        if not fresh:
            return survey_fleet(target, self._watched().get(target.name))
        found = await read_fleets(self._reach.api, self._namespace, target.name) or ()
        return survey_fleet(target, _leading(found).get(target.name))

    def subject(self, workload: Workload) -> Subject:
        assert isinstance(workload, Fleet)
        api_version = FLEET_FEEDS[workload.kind].kind.api_version
        return Subject(api_version, workload.kind, self._namespace, workload.name, workload.uid)

    def _watched(self) -> dict[str, Fleet]:
        return _leading([fleet for mirror in self._mirrors for fleet in mirror.items.values()])


def _leading(fleets: Sequence[Fleet]) -> dict[str, Fleet]:
    return {fleet.name: fleet for fleet in reversed(by_precedence(fleets)) if not fleet.terminating}
