"""Reads what a `StatefulSetRollout` did to its sets and pods, from the ledgers that its activities returned."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from pydantic import Field, JsonValue
from temporalio.api.common.v1 import Payloads

from steadyroll.core.messages import listed
from steadyroll.history.payloads import recorded
from steadyroll.history.reader import Activity, Child, Reader
from steadyroll.model.base import Frozen
from steadyroll.model.names import split_pod_name
from steadyroll.model.progress import MaintenanceProgress
from steadyroll.model.reasons import Reason


class _Pod(Frozen):
    pod: str
    uid: str
    serving: bool = True
    surplus: bool = False
    ready_at: str | None = None
    scaled_away_at: str | None = None


class _Set(Frozen):
    replaced: int = 0
    following: str | None = None
    former: str | None = None
    former_is_fixed: bool = False
    restore_from: str | None = None
    left: bool = False
    images_written: bool = False
    target_moved: bool = False

    @property
    def has_new_template(self) -> bool:
        """Since a rollback began."""
        return self.following not in (self.former, self.restore_from) if self.restore_from else self.target_moved


class _Refusal(Frozen):
    cause: str


class _Ledger(Frozen):
    attempts: tuple[_Pod, ...] = ()
    entries: tuple[_Pod, ...] = ()
    sets: Mapping[str, _Set] = Field(default_factory=dict)
    refusal: _Refusal | None = None
    rollback: str | None = None
    leader: str | None = None
    restart: JsonValue = None


class _Outcome(Frozen):
    ledger: _Ledger


class _Change(Frozen):
    kind: str
    name: str
    take_over: bool = False
    images: Mapping[str, str] = Field(default_factory=dict)
    restore: str | None = None


class _Step(Frozen):
    pods: tuple[_Pod, ...] = ()
    removal: str = ""
    pod: str | None = None
    change: _Change | None = None


class _Request(Frozen):
    step: _Step


class _Call(Frozen):
    hook: str
    pod: str
    candidate: str | None = None


class _RunAction(Frozen):
    call: _Call


class _Answer(Frozen):
    passed: bool
    said: str = ""


@dataclass
class _Removal:
    pod: _Pod
    verb: str
    at: datetime
    answered: bool = True
    ready: bool = False


class StatefulSetReader(Reader):
    decides = "wait_until_ready"

    def __init__(self, workflow_id: str) -> None:
        super().__init__(workflow_id)
        self._ledger = _Ledger()
        # By pod: removals whose outcome is not known yet, and those whose replacement is still in the ledger.
        self._attempts: dict[str, _Removal] = {}
        self._away: dict[str, _Removal] = {}
        self._maintenance: dict[str, MaintenanceProgress] = {}
        self._lifted_by_signal = False
        # As of the decision before this one.
        self._change: str | None = None

    def decided(self, decision: Payloads) -> None:
        self._follow(recorded(_Outcome, decision).ledger)
        self._change = self.progress.change
        self._follow_maintenance()

    def signalled(self, name: str) -> None:
        self._lifted_by_signal |= name == "remove_maintenance"

    def closing(self) -> None:
        if away := [pod for pod, removal in self._away.items() if not removal.ready]:
            self.add("warning", f"Removed, and not seen Ready before the end: {listed(away)}")

    def activity_ended(self, activity: Activity, result: Payloads | None) -> None:
        match activity.type:
            case "delete_pods":
                self._removed(activity, result)
                if self.progress.reason == Reason.WAITING_FOR_POD:
                    # The plan announced this wait, but it begins only now.
                    self.end_wait()
                    self.wait(self.progress.phase, self.progress.reason, self.progress.message)
            case "write":
                self._written(recorded(_Request, activity.input).step, result)
            case "run_action":
                answer = recorded(_Answer, result) if result else _Answer(passed=False, said="no result came")
                outcome = ("passed" if answer.passed else "failed") + f": {answer.said}" * bool(answer.said)
                self._called(recorded(_RunAction, activity.input).call, activity.scheduled_at, answer.passed, outcome)

    def child_ended(self, child: Child, outcome: str, result: Payloads | None) -> None:
        call = recorded(_Call, child.input)
        self._called(call, child.started_at, outcome == "completed", f"{outcome} (workflow {child.type})")

    def _called(self, call: _Call, since: datetime, passed: bool, outcome: str) -> None:
        hands_over = call.hook == "stepDown"
        action = f"leader.stepDown on {call.pod}" if hands_over else f"hooks.{call.hook} on {call.pod}"
        self.add(
            "handover" if hands_over else "hook",
            f"{action}{f', in favour of {call.candidate},' * bool(call.candidate)} {outcome}",
            at=since,
            pod=call.pod,
            seconds=(self.now - since).total_seconds(),
            routine=passed and not hands_over,
        )

    def _removed(self, activity: Activity, result: Payloads | None) -> None:
        step = recorded(_Request, activity.input).step
        verb = "Evicted" if step.removal == "evict" else "Deleted"
        for pod in step.pods:
            self._attempts[pod.pod] = _Removal(pod, verb, self.now)
        if result:
            self._follow(ledger := recorded(_Outcome, result).ledger)
            if not (ledger.refusal and ledger.refusal.cause == "unknown"):
                return
        for removal in (self._attempts[pod.pod] for pod in step.pods if pod.pod in self._attempts):
            removal.answered, removal.at = False, activity.scheduled_at
            message = f"A request to {step.removal} {removal.pod.pod} got no reply"
            self.add("unanswered", message, at=removal.at, pod=removal.pod.pod)

    def _written(self, step: _Step, result: Payloads | None) -> None:
        change = step.change
        if change and change.kind not in ("edit", "handBack"):
            return
        refusal = recorded(_Outcome, result).ledger.refusal if result else _Refusal(cause="unknown")
        if refusal and refusal.cause != "unknown":
            return
        if refusal:
            request = f"patch StatefulSet {change.name}" if change else f"create {step.pod}"
            self.add("unanswered", f"A request to {request} got no reply", pod=step.pod)
        elif change is None:
            self.add("created", f"Created {step.pod}, which OrderedReady held back", pod=step.pod, routine=True)
        elif change.kind == "handBack":
            self.add("patched", f"Handed {change.name} back to its own update strategy")
        else:
            edits = ["switched to OnDelete"] * change.take_over
            edits += [f"set the image of {container} to {image}" for container, image in change.images.items()]
            edits += [f"restored revision {change.restore}"] * bool(change.restore)
            self.add("patched", f"Patched {change.name}: {listed(edits)}")

    def _follow(self, ledger: _Ledger) -> None:
        before, self._ledger = self._ledger, ledger
        # The progress is from before the latest removal, and a terminated rollout never plans again.
        self.progress = self.progress.but(replaced=sum(each.replaced for each in ledger.sets.values()))
        self._settle_attempts(before, ledger)
        self._follow_replacements(ledger)
        if ledger.leader and ledger.leader != before.leader:
            self.add("leader", f"{ledger.leader} is the leader", pod=ledger.leader)
        if ledger.rollback and not before.rollback:
            self.add("rollback", f"Going back to the former revision. {ledger.rollback}")
        self.going_back = bool(ledger.rollback) and not any(each.has_new_template for each in ledger.sets.values())
        self.wrote_images = any(each.images_written for each in ledger.sets.values())
        for name, now in ledger.sets.items():
            self._follow_template(name, before.sets.get(name, now).following, now)
            if now.following and (now.former_is_fixed or (now.replaced and not ledger.restart)):
                self.rolled_to.add(now.following)
            if now.restore_from:
                self.went_back_from.add(now.restore_from)

    def _follow_template(self, name: str, was: str | None, now: _Set) -> None:
        restored = now.restore_from and now.following == now.former
        if was and now.following and now.following != was and not restored:
            change = self.progress.change
            new = f" ({change})" * bool(change and change != self._change)
            self.add("template", f"The template of {name} was changed: revision {was} -> {now.following}{new}")
            if new and self._change and self._change not in self.earlier_changes[-1:]:
                self.earlier_changes.append(self._change)
        elif now.target_moved and not was and not self.earlier_changes:
            # That was before the events that are being read.
            self.earlier_changes.append("...")

    def _settle_attempts(self, before: _Ledger, ledger: _Ledger) -> None:
        """After a lost reply, a pod may be back before any ledger shows its entry. Then only the count tells."""
        entered, pending = {each.uid for each in ledger.entries}, {each.pod for each in ledger.attempts}
        counted = Counter(
            {name: now.replaced - before.sets.get(name, now).replaced for name, now in ledger.sets.items()}
        )
        for removal in sorted(self._attempts.values(), key=lambda each: each.pod.uid not in entered):
            pod, owner = removal.pod, split_pod_name(removal.pod.pod)[0]
            if pod.pod in pending and pod.uid not in entered:
                continue
            del self._attempts[pod.pod]
            if pod.uid in entered or (not removal.answered and counted[owner] > 0):
                counted[owner] -= 1
                why = ", to finish a scale-down" if pod.surplus else "" if pod.serving else ", which was not Ready"
                why += "" if removal.answered else ", as a later read showed"
                self.add("removed", f"{removal.verb} {pod.pod}{why}", at=removal.at, pod=pod.pod, routine=True)
                if not pod.surplus:
                    self._away[pod.pod] = removal

    def _follow_replacements(self, ledger: _Ledger) -> None:
        """An entry leaves the ledger once its replacement has been Ready for the delay."""
        entries = {each.pod: each for each in ledger.entries}
        for pod, removal in list(self._away.items()):
            entry, owner = entries.get(pod), ledger.sets.get(split_pod_name(pod)[0])
            if owner is None or owner.left or (entry and entry.scaled_away_at):
                del self._away[pod]
                continue
            ready = entry is None or entry.ready_at is not None
            if ready and not removal.ready:
                away = (self.now - removal.at).total_seconds()
                self.add("ready", f"{pod} is Ready", pod=pod, seconds=away, routine=True)
            elif removal.ready and not ready:
                self.add("unready", f"{pod} is no longer Ready", pod=pod)
            removal.ready = ready
            if entry is None:
                del self._away[pod]

    def _follow_maintenance(self) -> None:
        """What a signal or the input asked for has its event already."""
        before, self._maintenance = self._maintenance, {}
        for each in self.progress.maintenance:
            self._maintenance |= dict.fromkeys(each.pods, each)
            if each.source != "rollout" and (new := [pod for pod in each.pods if pod not in before]):
                self.add("maintenance", f"In maintenance, from {each.source}: {listed(new)}", note=each.reason or None)
        ended = [
            pod
            for pod, each in before.items()
            if pod not in self._maintenance and not (each.source == "rollout" and self._lifted_by_signal)
        ]
        if ended:
            self.add("maintenance", f"Out of maintenance: {listed(ended)}")
        self._lifted_by_signal = False
