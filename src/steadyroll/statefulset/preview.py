"""A dry run: plays the planner forward on a snapshot, in a cluster where every write works and every new pod is Ready.

It assumes what only the worker can know: that it has its permissions, that it gets the Lease, and that gates pass.
The first turn's checks and leader are the pods' real answers. It runs no hook and no `stepDown`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import permutations
from typing import assert_never

from steadyroll.core.lease import Holder, Lease, Removal
from steadyroll.core.lookups import CanI, HolderStatus, LeaseNamed, Lookup, LookupNeeded
from steadyroll.core.messages import listed
from steadyroll.core.steps import Done, Hold, Pause, Sleep, WriteLease
from steadyroll.core.windows import opening
from steadyroll.model.names import split_pod_name
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.lookups import (
    Admission,
    Ask,
    CreationRefusal,
    DryRun,
    EvictionRefusal,
    MayStartOn,
    TemplateChange,
    TightestQuota,
)
from steadyroll.statefulset.outcomes import created, landed, patched
from steadyroll.statefulset.plan.calls import titled
from steadyroll.statefulset.plan.explain.progress import least_time
from steadyroll.statefulset.plan.guards import pdbs_over
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.plan.planner import plan, view_of
from steadyroll.statefulset.plan.stages.remove import all_in_order
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet, Strategy
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import AdvanceRevision, Change, Create, Disown, EditSet, HandBack, Patch, Remove, Run

NOBODY = Holder(temporal_namespace="", workflow_id="preview", run_id="preview")
ASSUMED: Mapping[type, object] = {
    CanI: True,
    HolderStatus: "closed",
    CreationRefusal: None,
    DryRun: Admission(),
    TightestQuota: None,
    EvictionRefusal: None,
    MayStartOn: True,
    TemplateChange: (),
}

# Each plan walks every pod. Past this many visits, the rest is listed in the planner's order without being played.
_MOST_VISITS = 60_000
_LEAST_PLANS = 12
# For each set. Its pods differ only in their names, and each dry run is a request.
_MOST_DRY_RUNS = 10
_UNTRIED = (
    "You may not create pods, so no dry run shows here whether Kubernetes would accept the replacements. "
    "A worker that may not either removes one pod of each set first, and waits until it is created again."
)


@dataclass(frozen=True)
class PreviewStep:
    """Something that the rollout would do: a verb with its pods, or a sentence."""

    text: str
    pods: tuple[str, ...] = ()
    # The pods are in order, but need not go at once.
    unplayed: bool = False


@dataclass(frozen=True)
class Preview:
    # The settings, and the sets before any change.
    start: View
    steps: tuple[PreviewStep, ...]
    # How the rollout ends, or where it stops. None if it was too long to play to its end.
    outcome: Progress | None
    # The pods that were not played, in order.
    rest: tuple[str, ...]
    skipped: tuple[str, ...]
    warnings: tuple[str, ...]
    least_time: timedelta
    # As the pods said at the start.
    leader: str | None = None


@dataclass
class Previewer:
    """Call `play` until it no longer raises `LookupNeeded`, adding the results each time. It goes on where it was."""

    state: State
    snapshot: Snapshot
    now: datetime
    # By set, an earlier revision that the images lead back to.
    revisions: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._results: dict[Lookup[object], object] = {}
        self._start: View | None = None
        self._first: tuple[Progress, timedelta] | None = None
        self._acts: list[PreviewStep] = []
        # By set, the pods whose replacement has been tried.
        self._dry_runs: dict[str, set[str]] = {}
        self._untried = False
        # Once a step has been played, the real pods' answers no longer apply.
        self._played = False
        self._leader: str | None = None
        self._first_leader: str | None = None
        self._plans_left = max(_LEAST_PLANS, _MOST_VISITS // (1 + sum(sts.replicas for sts in self.snapshot.sets)))

    def play(self, lookup_results: Mapping[Lookup[object], object]) -> Preview:
        # A dry run's result goes through `_learn`.
        self._results = {
            key: each for key, each in lookup_results.items() if not isinstance(key, DryRun | Ask)
        } | self._results
        while True:
            try:
                self.snapshot = replace(self.snapshot, lookup_results=dict(self._results))
                if preview := self._advance():
                    return preview
            except LookupNeeded as needed:
                asked = {each: self._in_the_cluster(each) for each in needed.lookups}
                if unknown := [each for each in asked.values() if each and each not in lookup_results]:
                    raise LookupNeeded(unknown) from None
                self._results |= {
                    each: self._learn(real, lookup_results[real]) if real else self._assumed(each)
                    for each, real in asked.items()
                }

    def _in_the_cluster(self, lookup: Lookup[object]) -> Lookup[object] | None:
        """What to ask the cluster, which has none of the writes that were played. None if the result is assumed."""
        if isinstance(lookup, Ask):
            # A repair may come before the leader is first read.
            finds_leader = lookup.purpose == "leader" and self._leader is None and not lookup.uid.startswith("after-")
            return lookup if finds_leader or not self._played else None
        if not isinstance(lookup, DryRun | TightestQuota):
            return None if type(lookup) in ASSUMED else lookup
        replacement = lookup.replacement
        tried = self._dry_runs.setdefault(replacement.set_uid, set())
        if len(tried) >= _MOST_DRY_RUNS and replacement.pod not in tried:
            return None
        tried.add(replacement.pod)
        return replace(lookup, replacement=replace(replacement, images=tuple(self.state.spec.images.items())))

    def _assumed(self, lookup: Lookup[object]) -> object:
        if isinstance(lookup, Ask):
            return Answer(passed=lookup.purpose != "leader" or lookup.pod == self._leader)
        return ASSUMED[type(lookup)]

    def _learn(self, lookup: Lookup[object], answer: object) -> object:
        if isinstance(lookup, DryRun) and isinstance(answer, Admission) and not answer.tried:
            self._untried = True
            return Admission()
        return answer

    def _advance(self) -> Preview | None:
        self._start = self._start or self._view()
        before = self.state
        decision = plan(before.but(spec=before.spec.but(gates=())), self.snapshot, self.now, NOBODY)
        step, progress = decision.step, decision.progress
        self.state = before.but(ledger=decision.ledger, results=())
        self._plans_left -= 1
        self._first_leader = self._first_leader or progress.leader
        match step:
            case Run():
                self._first = self._first or (progress, least_time(self._view(), timedelta(0)))
                if step.drains and (refusal := _eviction_refusal(self._view(), step.drains[0])):
                    return self._end(_blocked(progress, refusal), progress)
                self._run(step)
            case Remove():
                view = self._view()
                self._first = self._first or (progress, least_time(view, timedelta(0)))
                if refusal := _eviction_refusal(view, step.pods[0]):
                    return self._end(_blocked(progress, refusal), progress)
                if self._plans_left <= 0:
                    return self._end(None, progress)
                self._remove(step.pods)
            case Create():
                self._acts.append(PreviewStep("Create", (step.pod,)))
                self._put(step.pod)
                self.state = self.state.but(ledger=created(self.state.ledger, step.pod, self.now))
            case Patch() if self._plans_left > -_MOST_VISITS // 100:
                self._write(step.change)
            case Sleep():
                if step.reason == Reason.OUTSIDE_WINDOW:
                    self._acts.append(PreviewStep(f"Wait until {opening(self._view().spec.windows, step.until)}."))
                self.now = max(step.until, self.now + timedelta(microseconds=1))
            case Pause():
                self._acts.append(PreviewStep(f"Pause at checkpoint {listed(step.checkpoints)}, until resumed."))
                checkpoints = (*decision.ledger.checkpoints, *step.checkpoints)
                self.state = self.state.but(ledger=decision.ledger.but(checkpoints=checkpoints))
            case Hold(reason=Reason.PAUSED):
                self._acts.append(PreviewStep("Start paused, until resumed."))
                self.state = self.state.but(resumed=True)
            case Hold() if before.ledger.check is None and decision.ledger.check and self._view().rolling_back:
                pass
            case Hold(retry_at=datetime() as at) if any(each.busy_until == at for each in decision.ledger.drains):
                self.now = at
            case Hold() if progress.phase is Phase.ROLLING and decision.ledger != before.ledger:
                pass
            case Hold() | Done() | Patch():
                return self._end(progress, progress)
            case _:
                assert_never(step)
        return None

    def _view(self) -> View:
        return view_of(self.state, self.snapshot, self.now, NOBODY)

    def _end(self, outcome: Progress | None, last: Progress) -> Preview:
        view = self._view()
        first, least = self._first or (last, least_time(view, timedelta(0)))
        rest = tuple(all_in_order(view))
        warnings = tuple(dict.fromkeys((*first.warnings, *last.warnings, *[_UNTRIED] * self._untried)))
        return Preview(
            self._start or view, tuple(self._acts), outcome, rest, last.skipped, warnings, least, self._first_leader
        )

    def _set(self, name: str) -> StatefulSet:
        return next(sts for sts in self.snapshot.sets if sts.name == name)

    def _write(self, change: Change) -> None:
        if isinstance(change, WriteLease):
            self._results[LeaseNamed(change.name)] = Lease(change.name, "preview", True, change.record)
            return
        sts = self._set(change.name)
        match change:
            case EditSet():
                sts = self._edited(sts, change)
            case AdvanceRevision():
                sts = replace(sts, current_revision=change.revision)
            case HandBack():
                self._acts.append(PreviewStep(f"Hand {sts.name} back to its own strategy, {sts.own_strategy.type}."))
                sts = replace(sts, strategy=sts.own_strategy, original=None)
            case Disown():
                sts = replace(sts, managers={})
            case _:
                assert_never(change)
        sets = tuple(sts if each.name == sts.name else each for each in self.snapshot.sets)
        self.snapshot = replace(self.snapshot, sets=sets)
        self.state = self.state.but(ledger=patched(self.state.ledger, change, sts.generation))

    def _edited(self, sts: StatefulSet, change: EditSet) -> StatefulSet:
        if change.take_over:
            self._acts.append(PreviewStep(f"Take over {sts.name}: switch it from RollingUpdate to OnDelete."))
            sts = replace(sts, strategy=Strategy("OnDelete"), original=sts.strategy)
        for container, image in change.images.items():
            self._acts.append(PreviewStep(f"Set the image of {sts.name}, container {container}, to {image}."))
        if change.images:
            revision = self.revisions.get(sts.name, f"{sts.name}-new")
            sts = replace(sts, images={**sts.images, **change.images}, update_revision=revision)
        if change.restore:
            self._acts.append(PreviewStep(f"Restore the template of {sts.name} from revision {change.restore}."))
            sts = replace(sts, update_revision=change.restore)
        return sts

    def _begin_playing(self) -> None:
        self._played, self._leader = True, self.state.ledger.leader or self._leader
        self._results = {key: each for key, each in self._results.items() if not isinstance(key, Ask)}

    def _run(self, step: Run) -> None:
        self._begin_playing()
        actions = {member.name: member.actions for member in self._view().scope.members}
        self.state = self.state.but(ledger=self.state.ledger.but(drains=(*self.state.ledger.drains, *step.drains)))
        for call in step.calls:
            action = actions[split_pod_name(call.pod)[0]].action(call.hook)
            successor = call.candidate if action and action.is_told_the_candidate else "a follower"
            handover = f", the leader, to hand over to {successor}" if call.candidate else ""
            self._acts.append(PreviewStep(f"Run {titled(call.hook, action)} on {call.pod}{handover}."))
            self.state = self.state.answered(call, Answer(passed=True))
            if call.candidate:
                self._hand_over(call.pod, call.candidate)

    def _hand_over(self, leader: str, candidate: str) -> None:
        """The two swap their labels too, for a leader that is found by a selector."""
        self._leader = candidate
        pods = {name: pod for each in self.snapshot.pods.values() for name, pod in each.items()}
        swapped = {a: replace(pods[a], labels=pods[b].labels) for a, b in permutations((leader, candidate))}
        by_set = {
            uid: {name: swapped.get(name, pod) for name, pod in each.items()}
            for uid, each in self.snapshot.pods.items()
        }
        self.snapshot = replace(self.snapshot, pods=by_set)

    def _remove(self, pods: tuple[Removal, ...]) -> None:
        self._begin_playing()
        first, sts = pods[0], self._set(pods[0].set_name)
        verb = "Remove" if first.surplus else "Replace" if first.serving else "Repair"
        self._acts.append(PreviewStep(verb, tuple(pod.pod for pod in pods)))
        for pod in pods:
            self.state = self.state.but(ledger=landed(self.state.ledger, pod, self.now, self.now))
            self._put(pod.pod, gone=pod.surplus)
        if first.serving:
            return
        # A repair gives disruption budgets room again, and lets OrderedReady create the pods above it.
        mended = self.snapshot.pods[sts.uid][first.pod] if not first.surplus else None
        pdbs = tuple(
            replace(each, allowed=each.width) if mended and each.covers(mended) else each for each in self.snapshot.pdbs
        )
        self.snapshot = replace(self.snapshot, pdbs=pdbs)
        for name in (f"{sts.name}-{ordinal}" for ordinal in sts.ordinals if sts.ordered):
            if name not in self.snapshot.pods[sts.uid]:
                self._put(name)

    def _put(self, name: str, *, gone: bool = False) -> None:
        """A new pod that is Ready at once, or none."""
        sts = self._set(split_pod_name(name)[0])
        pods = dict(self.snapshot.pods.get(sts.uid, {}))
        old, cutoff = pods.pop(name, None), self.state.ledger.restart
        if not gone:
            pods[name] = Pod(
                name=name,
                uid=f"after-{old.uid if old else name}",
                labels=old.labels if old else {},
                node=old.node if old else None,
                revision=sts.update_revision,
                created=cutoff.newest + timedelta(seconds=1) if cutoff else self.now,
                ready=True,
                transition=self.now,
            )
        self.snapshot = replace(self.snapshot, pods={**self.snapshot.pods, sts.uid: pods})


def _blocked(progress: Progress, refusal: str) -> Progress:
    return progress.but(phase=Phase.BLOCKED, reason=Reason.DISRUPTION_BUDGET, message=refusal)


def _eviction_refusal(view: View, pod: Removal) -> str | None:
    """The planner tries such an eviction, for the server's answer. A preview has to foresee it."""
    replica = next((each for owner in view.sets for each in owner.replicas if each.name == pod.pod), None)
    pdbs = pdbs_over(view, replica) if replica and pod.serving else []
    if len(pdbs) > 1:
        names = listed([each.name for each in pdbs])
        return f"{pod.pod} is under the PodDisruptionBudgets {names}, so it cannot be evicted. Keep one of them."
    if pdbs and not pdbs[0].allowed:
        return (
            f"PodDisruptionBudget {pdbs[0].name} allows no disruption now, so {pod.pod} cannot be evicted. "
            "Bring back the pods that are down, widen that PodDisruptionBudget, or use removal: delete."
        )
    return None
