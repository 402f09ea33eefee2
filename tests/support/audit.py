"""Judges a rollout from pod events alone. It is pure, and shares no code with what it judges.

An event's moment is known only within bounds, and a timing check fails only if it is broken wherever in those bounds
the events fell. So a slow machine can blunt a check, but cannot fail it.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

State = Literal["unready", "ready", "terminating", "gone"]


@dataclass(frozen=True)
class PodEvent:
    """A pod entered a state, no later than `at` and no sooner than `not_before` (by default, exactly at `at`)."""

    owner: str
    pod: str
    uid: str
    state: State
    at: float
    not_before: float | None = None

    @property
    def earliest(self):
        return self.at if self.not_before is None else self.not_before


@dataclass(frozen=True)
class Removal:
    """The first sign that a pod is going, and the last event of every other pod at that moment."""

    event: PodEvent
    serving: bool
    others: tuple[PodEvent, ...]


@dataclass(frozen=True)
class Audit:
    """Questions about `events`, which are in the order in which they happened. A pod is down unless it is `ready`."""

    events: list[PodEvent]
    start: float = -math.inf

    def only(self, *owners):
        return replace(self, events=[event for event in self.events if event.owner in owners])

    def without(self, *pods):
        """Leave out pods whose absence is no fault: those in maintenance, or scaled away."""
        return replace(self, events=[event for event in self.events if event.pod not in pods])

    def by_zone(self, zones):
        """Each zone takes the place of a set. `zones` is by UID; a pod without one is where its predecessor was."""
        last, events = {}, []
        for event in self.events:
            last[event.pod] = zones.get(event.uid) or last.get(event.pod, event.pod)
            events.append(replace(event, owner=last[event.pod]))
        return replace(self, events=events)

    def since(self, mark):
        """Judge only the removals from this time on."""
        return replace(self, start=mark)

    @property
    def removals(self):
        return [
            Removal(event, serving, tuple(last for pod, last in pods.items() if pod != event.pod))
            for event, serving, pods in self._walk()
            if serving is not None
        ]

    @property
    def removed(self):
        """Pod names, in the order of removal."""
        return [event.pod for event, serving, _ in self._walk() if serving is not None]

    def peak_unavailable(self, owner):
        """The most pods of a set that were down at once, from the first removal on."""
        return max((count for count in self._counts(lambda e: e.owner == owner and e.state != "ready")), default=0)

    def least_ready(self):
        """The fewest Ready pods, from the first removal on. For Deployments, whose pods do not keep their names."""
        return min(self._counts(lambda event: event.state == "ready"))

    def ready_gaps(self):
        """For each removal of a serving pod, at most how long ago a replacement last turned Ready."""
        replacements = self._replacements()
        return [
            removal.event.at - max(times)
            for removal in self._serving_removals()
            if (times := [e.earliest for e in removal.others if e.state == "ready" and e.uid in replacements])
        ]

    def removal_gaps(self):
        """At most how long lay between each two successive removals of serving pods."""
        return [later.event.at - first.event.earliest for first, later in pairwise(self._serving_removals())]

    def assert_no_pod_removed_twice(self):
        twice = [pod for pod, count in Counter(self.removed).items() if count > 1]
        assert not twice, f"Removed more than once: {twice}. The order was {self.removed}."

    def assert_never_removed(self, *pods):
        assert not set(pods) & set(self.removed), f"One of {pods} was removed. The order was {self.removed}."

    def assert_nothing_removed(self, start=-math.inf, end=math.inf):
        inside = [removal.event.pod for removal in self.removals if start <= removal.event.earliest < end]
        assert not inside, f"Removed in a window in which nothing may be: {inside}."

    def assert_max_unavailable(self, budget, delay=0):
        """With each serving pod removed, at most `budget` of its set were down or Ready anew for less than `delay`."""
        replacements = self._replacements()
        for removal in self._serving_removals():
            going = removal.event
            spent = [
                other.pod
                for other in removal.others
                if other.owner == going.owner
                and (other.state != "ready" or (other.uid in replacements and going.at - other.earliest < delay))
            ]
            assert len(spent) < budget, f"{going.pod} was removed while {spent} spent the budget of {budget}."

    def assert_one_set_at_a_time(self):
        """No serving pod was removed while a pod of another set was down."""
        for removal in self._serving_removals():
            down = [e.pod for e in removal.others if e.owner != removal.event.owner and e.state != "ready"]
            assert not down, f"{removal.event.pod} was removed while {down} of another set were down."

    def assert_delay(self, seconds):
        """No serving pod was removed within `seconds` of a replacement's Ready. For a budget of 1."""
        _assert_gaps(self.ready_gaps(), seconds, "from a replacement's Ready to a removal")

    def assert_spacing(self, seconds):
        """Removals of serving pods were at least `seconds` apart."""
        _assert_gaps(self.removal_gaps(), seconds, "between two removals")

    def _serving_removals(self):
        return [removal for removal in self.removals if removal.serving]

    def _replacements(self):
        """The UIDs of the pods that succeeded a removed one."""
        removed, found = {}, set()
        for event, serving, _ in self._walk():
            if removed.get(event.pod, event.uid) != event.uid:
                found.add(event.uid)
            if serving is not None:
                removed[event.pod] = event.uid
        return found

    def _counts(self, matches):
        begun = False
        for _, serving, pods in self._walk():
            if begun := begun or serving is not None:
                yield sum(map(matches, pods.values()))

    def _walk(self):
        """Each event; whether its pod was serving, or None if it is no removal; and each pod's last event by then."""
        pods, going = {}, set()
        for event in self.events:
            serving = None
            if event.state in ("terminating", "gone") and event.uid not in going:
                going.add(event.uid)
                if event.earliest >= self.start:
                    serving = event.pod in pods and pods[event.pod].state == "ready"
            pods[event.pod] = event
            yield event, serving, pods


def _assert_gaps(gaps, seconds, what):
    assert gaps, f"There is no gap {what} to judge."
    assert min(gaps) >= seconds, f"Only {min(gaps):.3f} s passed {what}, not {seconds} s. All gaps: {gaps}"
