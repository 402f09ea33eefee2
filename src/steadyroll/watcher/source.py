"""What the watcher needs from each kind of object."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Protocol

from steadyroll.activities.kube.errors import KubeError
from steadyroll.activities.kube.events import Subject
from steadyroll.activities.kube.watch import Mirror
from steadyroll.model.snapshot import Workload
from steadyroll.model.target import Target
from steadyroll.plan.survey import Survey


@dataclass(frozen=True)
class Glance:
    """A cheap summary of a target. It is looked at only when this changes."""

    members: Sequence[Workload] = field(compare=False)
    settings: object
    # A change of this alone does not hurry a look that is due anyway.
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

    def follow(self, stack: ExitStack, changed: Callable[[Sequence[Workload]], None]) -> Sequence[Mirror[Any]]:
        """Starts the watches. `changed` is called whenever a glance may differ, with the objects that may have."""

    def does_without(self, error: KubeError) -> bool:
        """Whether the other watches are of use while one fails in this way."""

    def glances(self) -> Mapping[Target, Glance]: ...

    async def survey(self, target: Target, *, fresh: bool) -> Survey: ...

    def subject(self, workload: Workload) -> Subject: ...
