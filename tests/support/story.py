"""What a test did and what users were told, for the auditor in `promises.py`.

    story = Story(lag=5)
    story.note("replicas", "cache", 5)                      # settings hold from `at`, by default from the start
    story.note("target", "cache", "rev-2", at=edited)       # also "budget", "delay" and "min_ready"
    story.revisions[uid] = "rev-1"                          # of every pod
    story.outside.add(uid)                                  # removed by the test, or by Kubernetes
    story.begin("maintenance", sent, "cache-3")             # asked for: it stays, and spends no budget
    story.begin("skipped", reported, "cache-3")             # also "paused" and "closed", without a pod
    story.end("skipped", lift_sent, "cache-3")
    story.ending = Ending("Completed", "Replaced 5 pods.")  # once the faults are over and each way out is followed

The other settings of a set are "partition"; "refused", the revision whose pods admission refuses, or `EVERY`; and
"abandoned", the revision that the open rollout has rolled back from. The other windows are:

- "uncreated", of a pod: from when the controller was refused it until it exists, or a dry run would pass;
- "deleted", of a set, whose "replicas" are 0 meanwhile; and "missed", while a rollout that knew that set is open;
- "waiting": the faults are over, and the rollout reports that it waits for a pod, but no stall.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

COMPLETE = ("Completed", "CompletedWithSkips")
CLOSED = (*COMPLETE, "Failed", "RolledBack", "Cancelled")
EVERY = "*"
_DEFAULTS = {
    **dict.fromkeys(("delay", "min_ready", "replicas", "partition"), 0),
    **dict.fromkeys(("target", "refused", "abandoned")),
    "budget": 1,
}
_OF_ROLLOUT = ("paused", "closed", "waiting")
_OF_POD_OR_SET = ("maintenance", "skipped", "uncreated", "deleted", "missed")


@dataclass(frozen=True)
class Ending:
    phase: str
    message: str = ""
    skipped: tuple[str, ...] = ()
    # It was reported `at`, and rests on a read that was no sooner than `read`.
    read: float = math.inf
    at: float = math.inf


@dataclass
class Story:
    # The longest time that the test's faults allow from the decision to remove a pod until the removal lands.
    lag: float = 0
    # By UID, when a removal was decided and last checked, where the test knows. Otherwise up to `lag` before it landed.
    decided: dict[str, float] = field(default_factory=dict)
    checked: dict[str, float] = field(default_factory=dict)
    outside: set[str] = field(default_factory=set)
    # Pods that were Ready when they went, but had not passed their checks or `after`, and so did not serve.
    repairs: set[str] = field(default_factory=set)
    # Removed pods whose slots a worker of 0.1.0 forgot, as it does when their set is deleted.
    forgotten: set[str] = field(default_factory=set)
    revisions: dict[str, str] = field(default_factory=dict)
    # The pods that a `restart` may replace although they are updated.
    restartable: set[str] = field(default_factory=set)
    # The pods that a `restart` must have replaced before it is complete.
    to_restart: set[str] = field(default_factory=set)
    # Each maps a claim's name to its UID.
    claims_before: dict[str, str] = field(default_factory=dict)
    claims_after: dict[str, str] = field(default_factory=dict)
    ending: Ending | None = None
    # Every closed phase that was reported, each of which must have been true of the pods.
    endings: list[Ending] = field(default_factory=list)
    # The revisions that a rollback or an undo may take away, also below a partition.
    undoable: set[str] = field(default_factory=set)
    # Whether the worker may create pods, and so can try a replacement before it removes a pod.
    dry_runs: bool = True
    ready_timeout: float = math.inf
    may_end_as: tuple[str, ...] = CLOSED
    _settings: dict = field(default_factory=lambda: defaultdict(list))
    _windows: dict = field(default_factory=lambda: defaultdict(list))

    def note(self, setting, owner, value, at=-math.inf):
        assert setting in _DEFAULTS, setting
        self._settings[setting, owner].append((at, value))

    def begin(self, window, at, pod=None):
        """Does nothing while that window is open."""
        assert window in (_OF_ROLLOUT if pod is None else _OF_POD_OR_SET), window
        windows = self._windows[window, pod]
        if not windows or windows[-1][1] < math.inf:
            windows.append([at, math.inf])

    def end(self, window, at, pod=None):
        if (windows := self._windows[window, pod]) and windows[-1][1] == math.inf:
            windows[-1][1] = at

    @property
    def owners(self):
        return [owner for setting, owner in self._settings if setting == "replicas"]

    def about(self, owner):
        """For a set that is in no group with the others."""
        return replace(self, _settings={key: notes for key, notes in self._settings.items() if key[1] == owner})

    def values(self, setting, owner, start, end):
        """Every value that a setting had in that time."""
        notes = [(-math.inf, _DEFAULTS[setting]), *self._settings.get((setting, owner), ())]
        return [value for at, value in notes if at <= start][-1:] + [value for at, value in notes if start < at <= end]

    def windows(self, window, pod=None):
        return self._windows.get((window, pod), ())

    def during(self, window, pod, start, end):
        """Whether the window was open at any moment of that time."""
        return any(opened <= end and start <= closed for opened, closed in self.windows(window, pod))

    def throughout(self, window, pod, start, end):
        return any(opened < start and end < closed for opened, closed in self.windows(window, pod))

    def spans(self, setting, owner, holds):
        """Each longest time, as its start and end, in which `holds` was true of the setting."""
        start = None
        for at, value in self._settings.get((setting, owner), ()):
            if holds(value):
                start = at if start is None else start
            elif start is not None:
                yield start, at
                start = None
        if start is not None:
            yield start, math.inf
