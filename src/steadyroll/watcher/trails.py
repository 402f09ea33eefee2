"""Notices an object that changes and changes back between two looks, such as a label removed and put back."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from steadyroll.model.snapshot import Workload
from steadyroll.plan.change import change_of


@dataclass
class _Trail:
    change: str | None
    # By earlier change, the version that ended it.
    left: dict[str | None, int] = field(default_factory=dict)
    returned: int = 0


class Trails:
    def __init__(self) -> None:
        self._trails: dict[str, _Trail] = {}

    def see(self, workload: Workload) -> None:
        change = change_of(workload)
        trail = self._trails.setdefault(workload.name, _Trail(change))
        if change != trail.change:
            trail.returned = workload.version if change and change in trail.left else 0
            trail.left[trail.change], trail.change = workload.version, change

    def returned(self, names: Iterable[str]) -> dict[str, int]:
        """By object, the version at which it came back to a change that it had left since the last look."""
        return {name: trail.returned for name in names if (trail := self._trails.get(name)) and trail.returned}

    def looked_at(self, name: str, version: int) -> None:
        if trail := self._trails.get(name):
            trail.left = {change: ended for change, ended in trail.left.items() if ended > version}
            trail.returned = trail.returned if trail.returned > version else 0

    def keep(self, names: Iterable[str]) -> None:
        self._trails = {name: self._trails[name] for name in names if name in self._trails}
