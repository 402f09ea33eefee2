"""WorkerDeployments, of both kinds, as the watcher sees them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from steadyroll.backends.clients import Clients
from steadyroll.core.snapshot import Workload
from steadyroll.kube.errors import Denied, KubeError
from steadyroll.kube.events import Subject
from steadyroll.kube.informer import Informer
from steadyroll.kube.worker_deployments import RESOURCE_WATCHES, is_not_installed, read_worker_deployments
from steadyroll.model.target import Target
from steadyroll.watcher.assess import Assessment, assess_worker_deployment
from steadyroll.watcher.source import Observation
from steadyroll.worker_deployment.snapshot import WorkerDeployment, by_precedence


class WorkerDeploymentSource:
    workflow = "WorkerDeploymentRollout"

    def __init__(self, clients: Clients, namespace: str) -> None:
        self._clients, self._namespace = clients, namespace
        self.title = f"the WorkerDeployments of namespace {namespace}"

    def subscribe(self, stack: ExitStack, changed: Callable[[Sequence[Workload]], None]) -> None:
        def on_resource(_: WorkerDeployment | None) -> None:
            changed(list(self._watched().values()))

        subscribe = self._clients.informers.subscribe
        self._informers = [
            stack.enter_context(subscribe(list_watch, self._namespace, on_resource))
            for list_watch in RESOURCE_WATCHES.values()
        ]

    @property
    def informers(self) -> Sequence[Informer[Any]]:
        return self._informers

    def does_without(self, error: KubeError) -> bool:
        """Both the kinds and the permission to see them are optional."""
        return is_not_installed(error) or isinstance(error, Denied)

    def observations(self) -> Mapping[Target, Observation]:
        return {
            Target(namespace=self._namespace, kind="workerdeployment", name=name): Observation(
                [resource], resource.change
            )
            for name, resource in self._watched().items()
        }

    async def assess(self, target: Target, *, fresh: bool) -> Assessment:
        if not fresh:
            return assess_worker_deployment(target, self._watched().get(target.name))
        found = await read_worker_deployments(self._clients.api, self._namespace, target.name) or ()
        return assess_worker_deployment(target, _leading(found).get(target.name))

    def subject(self, workload: Workload) -> Subject:
        assert isinstance(workload, WorkerDeployment)
        api_version = RESOURCE_WATCHES[workload.kind].kind.api_version
        return Subject(api_version, workload.kind, self._namespace, workload.name, workload.uid)

    def _watched(self) -> dict[str, WorkerDeployment]:
        return _leading([resource for informer in self._informers for resource in informer.items.values()])


def _leading(resources: Sequence[WorkerDeployment]) -> dict[str, WorkerDeployment]:
    return {resource.name: resource for resource in reversed(by_precedence(resources)) if not resource.terminating}
