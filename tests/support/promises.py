"""The one auditor of the simulation and of the chaos runs. It shares no code with what it judges.

A test notes in a `Story` what it did and what users were told, and `broken(events, story)` lists the broken promises:

    story = Story(lag=5)
    story.note("replicas", "cache", 5)                      # settings hold from `at`, by default from the start
    story.note("target", "cache", "rev-2", at=edited)       # also "budget", "delay" and "min_ready"
    story.revisions[uid] = "rev-1"                          # of every pod
    story.outside.add(uid)                                  # removed by the test, or by Kubernetes
    story.begin("maintenance", sent, "cache-3")             # asked for: it stays, and spends no budget
    story.begin("skipped", reported, "cache-3")             # also "paused" and "closed", without a pod
    story.end("skipped", lift_sent, "cache-3")
    story.ending = Ending("Completed", "Replaced 5 pods.")  # once the faults are over and each way out is followed

All sets of a story are one group. Two things are exempt, as the guarantees say: a request that lands more than 30 s
after its last check, which a test must not cause, and an outside disruption between that check and the landing.
A signal binds the removals that are decided after it was sent, and a report binds every removal.

`broken_by_restart` judges a WorkerDeployment from the same kind of story.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from tests.support.audit import Audit

COMPLETE = ("Completed", "CompletedWithSkips")
CLOSED = (*COMPLETE, "Failed", "RolledBack", "Cancelled")
_DEFAULTS = {"budget": 1, "delay": 0, "min_ready": 0, "replicas": 0, "target": None}


@dataclass(frozen=True)
class Broken:
    promise: str
    detail: str

    def __str__(self):
        return f"{self.promise}: {self.detail}"


@dataclass(frozen=True)
class Ending:
    phase: str
    message: str = ""


@dataclass(frozen=True)
class Restart:
    """Of one version's Deployment, with no pod unavailable. `begun` has the bounds of each change of its template."""

    deployment: str
    replicas: int
    begun: list[tuple[float, float]]
    times_asked: int


@dataclass
class Story:
    # The longest time that the test's faults allow from the decision to remove a pod until the removal lands.
    lag: float = 0
    # By UID, when a removal was decided and last checked, where the test knows. Otherwise up to `lag` before it landed.
    decided: dict[str, float] = field(default_factory=dict)
    checked: dict[str, float] = field(default_factory=dict)
    outside: set[str] = field(default_factory=set)
    revisions: dict[str, str] = field(default_factory=dict)
    # The pods that a `restart` may replace although they are updated.
    restartable: set[str] = field(default_factory=set)
    # The pods that a `restart` must have replaced before it is complete.
    to_restart: set[str] = field(default_factory=set)
    # Each maps a claim's name to its UID.
    claims_before: dict[str, str] = field(default_factory=dict)
    claims_after: dict[str, str] = field(default_factory=dict)
    ending: Ending | None = None
    may_end_as: tuple[str, ...] = CLOSED
    _settings: dict = field(default_factory=lambda: defaultdict(list))
    _windows: dict = field(default_factory=lambda: defaultdict(list))

    def note(self, setting, owner, value, at=-math.inf):
        assert setting in _DEFAULTS, setting
        self._settings[setting, owner].append((at, value))

    def begin(self, window, at, pod=None):
        """Does nothing while that window is open."""
        assert window in (("paused", "closed") if pod is None else ("maintenance", "skipped")), window
        windows = self._windows[window, pod]
        if not windows or windows[-1][1] < math.inf:
            windows.append([at, math.inf])

    def end(self, window, at, pod=None):
        if (windows := self._windows[window, pod]) and windows[-1][1] == math.inf:
            windows[-1][1] = at

    @property
    def owners(self):
        return [owner for setting, owner in self._settings if setting == "replicas"]

    def values(self, setting, owner, start, end):
        """Every value that a setting had in that time."""
        notes = [(-math.inf, _DEFAULTS[setting]), *self._settings.get((setting, owner), ())]
        return [value for at, value in notes if at <= start][-1:] + [value for at, value in notes if start < at <= end]

    def windows(self, window, pod=None):
        return self._windows.get((window, pod), ())


def broken(events, story):
    """`events` are the `PodEvent`s of the story's sets, from before the first removal until after the ending."""
    judge = _Judge([event for event in events if event.owner in story.owners], story)
    return [Broken(promise, detail) for promise, check in _PROMISES.items() for detail in check(judge)]


def broken_by_restart(events, story, restart):
    """Kubernetes removes these pods, and goes on through a pause. So a report binds only a restart's beginning."""
    name, begun = restart.deployment, restart.begun
    own = Audit([event for event in events if event.owner.startswith(name)])
    found = [Broken("ending", detail) for detail in _wrong_phase(story)]
    if left := story.to_restart - {removal.event.uid for removal in own.removals}:
        found.append(Broken("ending", f"{len(left)} pods of {name} were not restarted."))
    if own.removals and (least := own.least_ready()) < restart.replicas:
        found.append(Broken("budget", f"Only {least} of {restart.replicas} pods of {name} were Ready."))
    if others := [pod for pod in Audit(events).removed if not pod.startswith(name)]:
        found.append(Broken("updated", f"{others} went, though their version was not to be restarted."))
    if len(begun) > restart.times_asked:
        found.append(Broken("updated", f"{name} was restarted {len(begun)} times, not at most {restart.times_asked}."))
    return found + [
        Broken(window, f"A restart began by {latest:.3f}, though reported as {window} since {start:.3f}.")
        for window in ("paused", "closed")
        for start, end in story.windows(window)
        for earliest, latest in begun
        if start < earliest and latest < end
    ]


def _ordinal(pod):
    return int(pod.rpartition("-")[2])


class _Judge:
    def __init__(self, events, story):
        self.events, self.story = events, story
        self.position = {id(event): index for index, event in enumerate(events)}
        self.by_pod = defaultdict(list)
        for event in events:
            self.by_pod[event.pod].append(event)
        self.removals = [removal for removal in Audit(events).removals if self._is_ours(removal.event)]
        self.ours = {id(removal.event) for removal in self.removals}
        # The last step of a scale-down has no replacement, and is no matter of revisions or the budget.
        self.replacements = [removal for removal in self.removals if self._expected(removal.event)]

    def _is_ours(self, going):
        return going.uid not in self.story.outside and (going.uid in self.story.checked or self._expected(going))

    def _expected(self, going):
        return _ordinal(going.pod) < min(self.seen("replicas", going.owner, going))

    def checked(self, going):
        return self.story.checked.get(going.uid, going.earliest - self.story.lag)

    def decided(self, going):
        return self.story.decided.get(going.uid, min(self.checked(going), going.earliest - self.story.lag))

    def seen(self, setting, owner, going):
        """What the last check may have read from the cluster."""
        return self.story.values(setting, owner, self.checked(going), going.at)

    def given(self, setting, owner, going, since=math.inf):
        """What may have been in force by signal, which only a new decision takes up."""
        return self.story.values(setting, owner, min(self.decided(going), since - self.story.lag), going.at)

    def spent(self, owner, going, *, excuse_maintenance):
        """The pods of a set that were down or held a slot when `going` went, by no fault that is exempt."""
        found = []
        for ordinal in range(min(self.seen("replicas", owner, going))):
            if (pod := f"{owner}-{ordinal}") == going.pod:
                continue
            past = [each for each in self.by_pod[pod] if self.position[id(each)] < self.position[id(going)]]
            taken = next((each for each in reversed(past) if id(each) in self.ours), None)
            # Maintenance excuses nothing that the rollout did after it was lifted.
            since = max(self.decided(going), taken.earliest if taken else -math.inf)
            excused = any(start <= going.at and since <= end for start, end in self.story.windows("maintenance", pod))
            if excused and excuse_maintenance:
                continue
            if self._down_since(past, going) < self.checked(going) or (taken and self._holds_slot(taken, past, going)):
                found.append(pod)
        return found

    def _min_ready(self, owner, going):
        return min(self.seen("min_ready", owner, going))

    def _down_since(self, past, going):
        """A pod that is Ready in its first event has been so for long."""
        last = past[-1] if past and past[-1].state == "ready" else None
        if last and (len(past) == 1 or going.at - last.earliest >= self._min_ready(last.owner, going)):
            return math.inf
        since = -math.inf
        for before, event in pairwise(past):
            if before.state == "ready":
                since = event.at
        return since

    def _holds_slot(self, taken, past, going):
        """Until a successor has been Ready, unbroken, for the longer of the delay and `minReadySeconds`."""
        if _ordinal(taken.pod) >= min(self.story.values("replicas", taken.owner, self.checked(taken), going.at)):
            return False
        after = [each for each in past if self.position[id(each)] > self.position[id(taken)]]
        return not any(
            event.state == "ready"
            and following.at - event.earliest >= self._min_ready(taken.owner, going)
            and following.at - event.earliest >= min(self.given("delay", taken.owner, going, event.earliest))
            for event, following in pairwise([*after, going])
        )


def _budget(judge):
    for going in (removal.event for removal in judge.replacements if removal.serving):
        budget = max(judge.given("budget", going.owner, going))
        if len(spent := judge.spent(going.owner, going, excuse_maintenance=True)) >= budget:
            yield f"{going.pod} went at {going.at:.3f} while {spent} were down or held a slot, of a budget of {budget}."


def _one_zone(judge):
    for going in (removal.event for removal in judge.removals if removal.serving):
        for owner in judge.story.owners:
            if owner != going.owner and (spent := judge.spent(owner, going, excuse_maintenance=False)):
                yield f"{going.pod} went at {going.at:.3f} while {spent} of another set were down or held a slot."


def _delay(judge):
    """The other half of the delay, from a replacement's Ready, is a slot of the budget."""
    for owner in judge.story.owners:
        serving = [each.event for each in judge.removals if each.serving and each.event.owner == owner]
        for first, going in pairwise(serving):
            if (gap := going.at - first.earliest) < (delay := min(judge.given("delay", owner, going))):
                yield f"{going.pod} went at {going.at:.3f}, {gap:.3f} s after {first.pod}, with a delay of {delay} s."


def _none_during(window, *, by_pod=False):
    def check(judge):
        for going in (removal.event for removal in judge.removals):
            for start, end in judge.story.windows(window, going.pod if by_pod else None):
                if start < going.earliest and going.at < end:
                    yield f"{going.pod} went at {going.at:.3f}, though reported as {window} since {start:.3f}."

    return check


def _maintenance(judge):
    """Also from the request, so that a rollout cannot escape by never reporting the pod."""
    yield from _none_during("skipped", by_pod=True)(judge)
    for going in (removal.event for removal in judge.removals):
        for start, end in judge.story.windows("maintenance", going.pod):
            # A request that names a pod which the set does not have is refused.
            known = _ordinal(going.pod) < min(judge.story.values("replicas", going.owner, start, going.at))
            if known and start < judge.decided(going) and going.at < end:
                yield f"{going.pod} went at {going.at:.3f}, though in maintenance since {start:.3f}."


def _updated(judge):
    for going in (removal.event for removal in judge.replacements):
        revision = judge.story.revisions[going.uid]
        if going.uid not in judge.story.restartable and set(judge.seen("target", going.owner, going)) == {revision}:
            yield f"{going.pod} went at {going.at:.3f}, though it ran the target revision {revision}."


def _claims(judge):
    for claim, uid in judge.story.claims_before.items():
        if judge.story.claims_after.get(claim) != uid:
            yield f"The claim {claim} is gone, or is another one now."


def _wrong_phase(story):
    if (ending := story.ending) is None:
        yield "The rollout reported no ending."
    elif ending.phase not in story.may_end_as:
        expected = " or ".join(story.may_end_as)
        yield f"The faults are over, and the rollout is {ending.phase}, not {expected}: {ending.message}"


def _ending(judge):
    story, ending = judge.story, judge.story.ending
    yield from _wrong_phase(story)
    if ending and ending.phase in COMPLETE:
        for owner in story.owners:
            [replicas], [target] = (story.values(each, owner, math.inf, math.inf) for each in ("replicas", "target"))
            for pod in (f"{owner}-{ordinal}" for ordinal in range(replicas)):
                if any(end == math.inf for _, end in story.windows("maintenance", pod)):
                    continue
                last = judge.by_pod[pod][-1] if judge.by_pod[pod] else None
                if last is None or last.state != "ready" or story.revisions[last.uid] != target:
                    yield f"The rollout is {ending.phase}, but {pod} is not Ready on revision {target}."
                elif last.uid in story.to_restart:
                    yield f"The rollout is {ending.phase}, but {pod} was not restarted."


_PROMISES = {
    "budget": _budget,
    "one zone": _one_zone,
    "delay": _delay,
    "maintenance": _maintenance,
    "paused": _none_during("paused"),
    "closed": _none_during("closed"),
    "updated": _updated,
    "claims": _claims,
    "ending": _ending,
}
