"""Notices an object that changes and changes back between two reconciles, such as a label removed and put back."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from steadyroll.core.snapshot import Workload


@dataclass
class _History:
    change: str | None
    # By earlier change, the version that ended it.
    left: dict[str | None, int] = field(default_factory=dict)
    returned: int = 0


class ChangeTracker:
    def __init__(self) -> None:
        self._changes: dict[str, _History] = {}

    def see(self, workload: Workload) -> None:
        change = workload.change
        history = self._changes.setdefault(workload.name, _History(change))
        if change != history.change:
            history.returned = workload.version if change and change in history.left else 0
            history.left[history.change], history.change = workload.version, change

    def returned(self, names: Iterable[str]) -> dict[str, int]:
        """By object, the version at which it came back to a change that it had left since the last reconcile."""
        return {name: history.returned for name in names if (history := self._changes.get(name)) and history.returned}

    def reconciled(self, name: str, version: int) -> None:
        if history := self._changes.get(name):
            history.left = {change: ended for change, ended in history.left.items() if ended > version}
            history.returned = history.returned if history.returned > version else 0

    def keep(self, names: Iterable[str]) -> None:
        self._changes = {name: self._changes[name] for name in names if name in self._changes}
