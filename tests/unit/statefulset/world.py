"""A hand-driven cluster for the planner: small builders, a given `now`, and nothing that moves by itself.

world = World(statefulset(old(), old(), old()), delay="30s")
assert world.removes() == ["cache-2"]
world.comes_back("cache-2")
assert world.says(Reason.DELAY, "cache-2")
"""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from steadyroll.core.lease import Holder, Lease
from steadyroll.core.ledger import ATTEMPT_DEADLINE, LANDING, Refusal
from steadyroll.core.lookups import CanI, HolderStatus, LeaseNamed, LookupNeeded
from steadyroll.core.state import PauseRequest
from steadyroll.core.steps import Done, Pause, Sleep, WriteLease
from steadyroll.model.names import split_pod_name
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.statefulset import lookups
from steadyroll.statefulset.outcomes import created, landed, patched
from steadyroll.statefulset.plan.lease_record import record_of
from steadyroll.statefulset.plan.planner import plan
from steadyroll.statefulset.snapshot import Pod, PodDisruptionBudget, Snapshot, StatefulSet, Strategy
from steadyroll.statefulset.state import MaintenanceEntry, State
from steadyroll.statefulset.steps import AdvanceRevision, Create, EditSet, HandBack, Patch, Remove

START = datetime(2030, 1, 1, tzinfo=UTC)
LONG_AGO = START - timedelta(days=1)
MISSING = None
ROLLING_UPDATE = Strategy("RollingUpdate")
CRASHING = {"ready": False, "trouble": "CrashLoopBackOff"}

# Holds that only put something into the ledger, and are followed by another plan at once.
NOTES = {("hold", "RollingBack"), ("hold", "GateInterval")}

USUAL_RESULTS = {
    CanI: True,
    HolderStatus: "closed",
    lookups.Revisions: ("v0", "v1", "v2", "v3"),
    lookups.DryRun: lookups.Admission(),
    lookups.EventsOf: (),
    lookups.PodsBySet: {},
}

_serial = itertools.count(1)


def old(**fields):
    return {"revision": "v1", **fields}


def new(**fields):
    return {"revision": "v2", **fields}


def olds(number):
    return [old()] * number


def statefulset(*pods, name="cache", **fields):
    """Its target is v2."""
    defaults = {"replicas": len(pods), "update_revision": "v2", "current_revision": "v1", "images": {"main": "app"}}
    return StatefulSet(name=name, uid=f"uid-{name}", **(defaults | fields)), pods


def zone(name, *pods, annotations=None, **fields):
    labels = {"steadyroll/group": "zones", **fields.pop("labels", {})}
    return statefulset(*pods, name=name, labels=labels, annotations=annotations or {}, **fields)


def disruption_budget(name="pdb", allowed=1, width=1):
    return PodDisruptionBudget(name=name, uid=name, selector=(), allowed=allowed, width=width)


class World:
    def __init__(self, *sets, **spec):
        self.now = START
        self.sets, self.pods, self.leases, self.lookup_results, self.pdbs = {}, {}, {}, {}, ()
        self.removed, self.created, self.patches = [], [], []
        for each in sets:
            self.add(each)
        self.start(**spec)

    def start(self, **spec):
        """Another rollout, which knows nothing of the last."""
        if not spec.keys() & {"name", "group"}:
            spec |= {"name": "cache"} if "cache" in self.sets or not self.sets else {"group": "zones"}
        parsed = StatefulSetSpec.parse(spec)
        self.state = State.first(parsed, self.now)
        run = next(_serial)
        self.me = Holder(temporal_namespace="default", workflow_id=f"rollout-{run}", run_id=f"run-{run}")
        return self

    # The cluster

    def add(self, built):
        sts, pods = built
        self.sets[sts.name] = sts
        for ordinal, fields in enumerate(pods, start=sts.first_ordinal):
            if fields:
                self.put(f"{sts.name}-{ordinal}", **{"created": LONG_AGO, "transition": LONG_AGO, **fields})

    def put(self, name, **fields):
        number = next(_serial)
        defaults = {"ready": True, "created": self.now, "transition": self.now}
        self.pods[name] = Pod(name=name, uid=f"{number:013}", version=number, **(defaults | fields))

    def comes_back(self, name, **fields):
        """Kubernetes recreates the pod on the target revision."""
        revision = self.sets[split_pod_name(name)[0]].update_revision
        self.put(name, **{"revision": revision, "never_ready": not fields.get("ready", True), **fields})

    def turns(self, name, **fields):
        self.pods[name] = replace(
            self.pods[name], **{"transition": self.now, "never_ready": False, "trouble": None} | fields
        )

    def edit(self, name="cache", **fields):
        self.sets[name] = replace(self.sets[name], **fields)

    def passes(self, seconds):
        self.now += timedelta(seconds=seconds)

    # People

    def mark(self, *pods, **fields):
        self.state = self.state.with_maintenance(MaintenanceEntry(pods=pods, **fields), self.now).naming(pods)

    def unmark(self, *pods):
        self.state = self.state.without_maintenance(pods).naming(pods)

    def pause(self):
        self.state = self.state.but(pause_request=PauseRequest.by("Paused."))

    def resume(self):
        self.state = self.state.but(pause_request=None, resumed=True)

    def cancel(self):
        self.state = self.state.cancelling(self.now)

    # The rollout

    def plan(self, *, fresh=True):
        """One plan, with no effect."""
        known = {}
        by_set = {
            sts.uid: {name: pod for name, pod in self.pods.items() if split_pod_name(name)[0] == sts.name}
            for sts in self.sets.values()
        }
        snapshot = Snapshot(
            sets=tuple(self.sets.values()), pods=by_set, pdbs=self.pdbs, lookup_results=known, fresh=fresh
        )
        while True:
            try:
                return plan(self.state, snapshot, self.now, self.me)
            except LookupNeeded as needed:
                known |= {lookup: self._answer(lookup) for lookup in needed.lookups}

    def decide(self):
        """The next decision that is no patch or other bookkeeping. Those are carried out."""
        for _ in range(50):
            decision = self.plan()
            step = decision.step
            self.state = self.state.but(
                ledger=decision.ledger, unchecked=() if decision.checked else self.state.unchecked, results=()
            )
            if isinstance(step, Patch):
                self._patch(step.change)
            elif (step.kind, step.reason) not in NOTES:
                self._conclude(step)
                self.progress = decision.progress
                return step
        raise AssertionError(f"The planner goes round in circles: {step}")

    def says(self, reason, *words):
        step = self.decide()
        assert not isinstance(step, Remove | Create), step
        assert step.reason == reason, step
        assert all(word in step.message for word in words), step.message
        return step

    def warns(self, *words):
        self.decide()
        return any(all(word in warning for word in words) for warning in self.progress.warnings)

    def removes(self):
        """The pods that the next step removes, if it is a removal. They are then terminating."""
        step = self.decide()
        return self._remove(step) if isinstance(step, Remove) else []

    def loses_reply(self):
        """The next removal is sent, and nothing more is heard of it."""
        step = self.decide()
        self._ledger(self._attempt(step))
        return [pod.pod for pod in step.pods]

    def is_refused(self, message, cause="refused"):
        """The next write is refused until that counts as lasting."""
        for _ in range(6):
            decision = self.plan() if self.state.ledger.lease_id else (self.decide(), self.plan())[1]
            step = decision.step
            context = step.context if isinstance(step, Remove) else ""
            refusal = Refusal(cause=cause, subject=step.subject, message=message, at=self.now, context=context)
            self._ledger(decision.ledger.refused(refusal))
            self.passes(20)
        self.passes(-20)

    def rolls(self, bad=()):
        """Plays on, with every replacement Ready after a second unless its revision is `bad`, until nothing moves."""
        for _ in range(1000):
            match step := self.decide():
                case Remove():
                    self._remove(step)
                case Create():
                    self.created.append(step.pod)
                    self._ledger(created(self.state.ledger, step.pod, self.now))
                    self.comes_back(step.pod, revision=step.revision, **(CRASHING if step.revision in bad else {}))
                case Sleep():
                    self.now = step.until
                case Done() | Pause():
                    return step
                case _ if not self._controller(bad):
                    return step
        raise AssertionError(f"The rollout never ends: {step}")

    def _controller(self, bad):
        before = dict(self.pods)
        self.pods = {name: pod for name, pod in self.pods.items() if not pod.terminating}
        self.passes(1)
        for sts in self.sets.values():
            for name in (f"{sts.name}-{ordinal}" for ordinal in sts.ordinals):
                if name not in self.pods:
                    self.comes_back(name, **(CRASHING if sts.update_revision in bad else {}))
                if sts.ordered and not self.pods[name].ready:
                    break
        return self.pods != before

    def _ledger(self, ledger):
        self.state = self.state.but(ledger=ledger)

    def _attempt(self, step):
        attempted = self.state.ledger.attempted(step.pods, self.now + ATTEMPT_DEADLINE + LANDING)
        name = attempted.lease_name
        self.leases[name] = replace(self.leases[name], record=record_of(attempted, self.me))
        return attempted

    def _remove(self, step):
        self._attempt(step)
        for pod in step.pods:
            assert self.pods[pod.pod].uid == pod.uid
            self.pods[pod.pod] = replace(self.pods[pod.pod], terminating=True)
            self._ledger(landed(self.state.ledger, pod, self.now, self.now).refused(None))
        self.removed += (names := [pod.pod for pod in step.pods])
        return names

    def _conclude(self, step):
        if isinstance(step, Pause):
            self.state = self.state.stopped_for(step.reason, step.message, step.checkpoints, step.unknown_pods)
        elif isinstance(step, Done) and step.release:
            self.leases[step.release.name] = Lease(step.release.name, "1", False, step.release.record)

    def _patch(self, change):
        if isinstance(change, WriteLease):
            self.leases[change.name] = Lease(change.name, "1", True, change.record)
            return
        self.patches.append(change)
        sts = self.sets[change.name]
        match change:
            case EditSet():
                if change.take_over:
                    sts = replace(sts, strategy=Strategy("OnDelete"), original=sts.strategy)
                if change.images or change.restore:
                    revision = change.restore or change.images["main"]
                    sts = replace(sts, images={**sts.images, **change.images}, update_revision=revision)
            case HandBack():
                sts = replace(sts, strategy=sts.own_strategy, original=None)
            case AdvanceRevision():
                sts = replace(sts, current_revision=change.revision)
        self.sets[change.name] = sts
        self._ledger(patched(self.state.ledger, change, sts.generation))

    def _answer(self, lookup):
        if lookup in self.lookup_results or type(lookup) in self.lookup_results:
            return self.lookup_results.get(lookup, self.lookup_results.get(type(lookup)))
        if isinstance(lookup, LeaseNamed):
            return self.leases.get(lookup.name, Lease(lookup.name))
        return USUAL_RESULTS.get(type(lookup))
