"""Where and when a test's rollouts were to remove pods, for the auditor in `promises.py`. It goes with a `Story`.

Without it, each set is one zone, and every pod may go at any time.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal


@dataclass(eq=False)
class Rollout:
    """What one workflow was asked, through all its runs."""

    # Empty means every pod.
    only: tuple[str, ...] = ()
    # The UIDs of the pods that were there when a `restart` was asked for.
    restarts: frozenset[str] = frozenset()
    # Each as its opening and its closing. Empty means at any time.
    windows: tuple[tuple[float, float], ...] = ()
    # When `configure` was sent with an empty list of windows.
    lifted: float = math.inf
    # When its rollback began. An undo is one from the start.
    rolls_back: float = math.inf
    # When its workflow was first reset.
    reset: float = math.inf
    # By set, the revision that its `images` made, unless people have since edited, paused or deleted that set.
    wrote: dict[str, str] = field(default_factory=dict)

    def chooses(self, pod):
        return not self.only or pod in self.only

    def may_begin(self, start, end):
        """Whether its windows let a serving pod's turn begin at any moment of that time."""
        if not self.windows or min(self.lifted, self.rolls_back) <= end:
            return True
        return any(opens <= end and start < closes for opens, closes in self.windows)


@dataclass(frozen=True)
class Call:
    """A step of a serving pod's turn that comes before its removal, or `after`, which takes a `before` back."""

    hook: Literal["stepDown", "before", "after"]
    pod: str
    uid: str
    rollout: Rollout
    decided: float
    at: float


@dataclass
class Restrictions:
    # By pod, each time that it came to a node, or its node got the label, and the zone. None if the node has none.
    zones: dict[str, list[tuple[float, str | None]]] = field(default_factory=lambda: defaultdict(list))
    # Each change of the leader, and the pod that then leads, or None.
    leaders: list[tuple[float, str | None]] = field(default_factory=list)
    set_delay: float = 0
    pause_after_zone: bool = False
    last: tuple[str, ...] = ()
    # By the UID of a removed pod, and by `Ending`.
    rollouts: dict[object, Rollout] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)

    def rollout_of(self, key):
        return self.rollouts.get(key, _UNRESTRICTED)

    def zones_of(self, pod, start, end):
        """Each zone that it had in that time, with its set. One that is missing or not scheduled keeps its last."""
        owner = pod.rpartition("-")[0]
        if not self.zones:
            return {(owner, None)}
        # A pod whose zone is not known shares it with no other.
        return {(owner, zone or pod) for zone in _values(self.zones.get(pod, ()), start, end)}

    def leaders_in(self, start, end):
        return set(_values(self.leaders, start, end))


_UNRESTRICTED = Rollout()


def _values(changes, start, end):
    before = [None, *(value for at, value in changes if at <= start)]
    return before[-1:] + [value for at, value in changes if start < at <= end]
