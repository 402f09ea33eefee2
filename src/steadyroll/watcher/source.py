"""What the watcher needs from each kind of object."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Protocol

from steadyroll.core.snapshot import Workload
from steadyroll.kube.errors import KubeError
from steadyroll.kube.events import Subject
from steadyroll.kube.informer import Informer
from steadyroll.model.target import Target
from steadyroll.watcher.assess import Assessment


@dataclass(frozen=True)
class Observation:
    """A cheap summary of a target. It is reconciled only when this changes."""

    members: Sequence[Workload] = field(compare=False)
    settings: object
    # A change of this alone does not hurry a reconcile that is due anyway.
    progress: object = None

    @property
    def versions(self) -> dict[str, int]:
        return {each.name: each.version for each in self.members}

    @property
    def labelled(self) -> list[Workload]:
        return [each for each in self.members if each.auto]


class Source(Protocol):
    """The objects of one kind in one namespace."""

    workflow: str
    # For the log, such as "the StatefulSets of namespace prod".
    title: str

    def subscribe(self, stack: ExitStack, changed: Callable[[Sequence[Workload]], None]) -> None:
        """Starts the watches. `changed` is called with the objects whose observation may have changed."""

    @property
    def informers(self) -> Sequence[Informer[Any]]:
        """The watches that run now."""

    def does_without(self, error: KubeError) -> bool:
        """Whether the other watches are of use while one fails in this way."""

    def observations(self) -> Mapping[Target, Observation]: ...

    async def assess(self, target: Target, *, fresh: bool) -> Assessment: ...

    def subject(self, workload: Workload) -> Subject: ...
