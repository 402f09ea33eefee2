"""A dry run: plays the planner forward on a snapshot, in a cluster where every write works and every new pod is Ready.

It assumes what only the worker can know: that it has its permissions, that it gets the Lease, and that gates pass.
The first turn's checks and leader are the pods' real answers. It runs no hook and no `stepDown`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import assert_never

from steadyroll.core.lease import Holder, Lease, Removal
from steadyroll.core.lookups import LeaseNamed, Lookup, LookupNeeded
from steadyroll.core.messages import listed
from steadyroll.core.steps import Done, Hold, Pause, Sleep, WriteLease
from steadyroll.core.windows import opening
from steadyroll.model.names import split_pod_name
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.outcomes import created, landed, patched
from steadyroll.statefulset.plan.calls import titled
from steadyroll.statefulset.plan.explain.progress import least_time
from steadyroll.statefulset.plan.guards import pdbs_over
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.plan.planner import plan, view_of
from steadyroll.statefulset.plan.stages.remove import all_in_order
from steadyroll.statefulset.preview_cluster import set_named, with_change, with_handover, with_new_pod, with_removals
from steadyroll.statefulset.preview_lookups import PreviewLookups
from steadyroll.statefulset.snapshot import Snapshot, StatefulSet
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import Change, Create, EditSet, HandBack, Patch, Remove, Run

NOBODY = Holder(temporal_namespace="", workflow_id="preview", run_id="preview")

# Each plan walks every pod. Past this many visits, the rest is listed in the planner's order without being played.
_MOST_VISITS = 60_000
_LEAST_PLANS = 12
# Patches are played beyond that, since the order of the rest depends on them. This only ends a loop of patches.
_EXTRA_PLANS = 600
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
        self._lookups = PreviewLookups(self.state.spec.images)
        self._start: View | None = None
        self._first: tuple[Progress, timedelta] | None = None
        self._steps: list[PreviewStep] = []
        self._first_leader: str | None = None
        self._plans_left = max(_LEAST_PLANS, _MOST_VISITS // (1 + sum(sts.replicas for sts in self.snapshot.sets)))

    def play(self, lookup_results: Mapping[Lookup[object], object]) -> Preview:
        self._lookups.take(lookup_results)
        while True:
            try:
                self.snapshot = replace(self.snapshot, lookup_results=dict(self._lookups.results))
                if preview := self._advance():
                    return preview
            except LookupNeeded as needed:
                self._lookups.resolve(needed.lookups, lookup_results)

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
                self._steps.append(PreviewStep("Create", (step.pod,)))
                self.snapshot = with_new_pod(self.snapshot, step.pod, self.state.ledger.restart, self.now)
                self.state = self.state.but(ledger=created(self.state.ledger, step.pod, self.now))
            case Patch() if self._plans_left > -_EXTRA_PLANS:
                self._write(step.change)
            case Sleep():
                if step.reason == Reason.OUTSIDE_WINDOW:
                    self._steps.append(PreviewStep(f"Wait until {opening(self._view().spec.windows, step.until)}."))
                self.now = max(step.until, self.now + timedelta(microseconds=1))
            case Pause():
                self._steps.append(PreviewStep(f"Pause at checkpoint {listed(step.checkpoints)}, until resumed."))
                checkpoints = (*decision.ledger.checkpoints, *step.checkpoints)
                self.state = self.state.but(ledger=decision.ledger.but(checkpoints=checkpoints))
            case Hold(reason=Reason.PAUSED):
                self._steps.append(PreviewStep("Start paused, until resumed."))
                self.state = self.state.but(resumed=True)
            case Hold() if before.ledger.check is None and decision.ledger.check and self._view().rolling_back:
                # The next plan puts the pod that fails the check first.
                pass
            case Hold(retry_at=datetime() as at) if any(each.busy_until == at for each in decision.ledger.drains):
                self.now = at
            case Hold() if progress.phase is Phase.ROLLING and decision.ledger != before.ledger:
                # It has only noted something, such as who leads.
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
        warnings = tuple(dict.fromkeys((*first.warnings, *last.warnings, *[_UNTRIED] * self._lookups.untried)))
        return Preview(
            self._start or view, tuple(self._steps), outcome, rest, last.skipped, warnings, least, self._first_leader
        )

    def _write(self, change: Change) -> None:
        if isinstance(change, WriteLease):
            self._lookups.results[LeaseNamed(change.name)] = Lease(change.name, "preview", True, change.record)
            return
        sts = set_named(self.snapshot, change.name)
        self._steps += map(PreviewStep, _sentences(sts, change))
        self.snapshot = with_change(self.snapshot, change, self.revisions)
        self.state = self.state.but(ledger=patched(self.state.ledger, change, sts.generation))

    def _run(self, step: Run) -> None:
        self._lookups.stop_asking_pods(self.state.ledger.leader)
        actions = {member.name: member.actions for member in self._view().scope.members}
        self.state = self.state.but(ledger=self.state.ledger.but(drains=(*self.state.ledger.drains, *step.drains)))
        for call in step.calls:
            action = actions[split_pod_name(call.pod)[0]].action(call.hook)
            successor = call.candidate if action and action.is_told_the_candidate else "a follower"
            handover = f", the leader, to hand over to {successor}" if call.candidate else ""
            self._steps.append(PreviewStep(f"Run {titled(call.hook, action)} on {call.pod}{handover}."))
            self.state = self.state.answered(call, Answer(passed=True))
            if call.candidate:
                self._lookups.leader = call.candidate
                self.snapshot = with_handover(self.snapshot, call.pod, call.candidate)

    def _remove(self, pods: tuple[Removal, ...]) -> None:
        self._lookups.stop_asking_pods(self.state.ledger.leader)
        verb = "Remove" if pods[0].surplus else "Replace" if pods[0].serving else "Repair"
        self._steps.append(PreviewStep(verb, tuple(pod.pod for pod in pods)))
        for pod in pods:
            self.state = self.state.but(ledger=landed(self.state.ledger, pod, self.now, self.now))
        self.snapshot = with_removals(self.snapshot, pods, self.state.ledger.restart, self.now)


def _sentences(sts: StatefulSet, change: Change) -> Iterator[str]:
    if isinstance(change, HandBack):
        yield f"Hand {sts.name} back to its own strategy, {sts.own_strategy.type}."
    if isinstance(change, EditSet):
        if change.take_over:
            yield f"Take over {sts.name}: switch it from RollingUpdate to OnDelete."
        for container, image in change.images.items():
            yield f"Set the image of {sts.name}, container {container}, to {image}."
        if change.restore:
            yield f"Restore the template of {sts.name} from revision {change.restore}."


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
