"""What people do to a rollout and its cluster, and what they are told. Both go into the auditor's story."""

import math

from steadyroll.model import keys
from tests.faults.simulation import policy
from tests.support.restrictions import Rollout
from tests.support.story import Ending

# The pauses that a rollout comes to by itself.
_OWN_PAUSES = ("Checkpoint", "BadSignal")


class Operator:
    """Sends each signal to every open rollout, and starts the next one with the settings that are in force."""

    def __init__(self, world):
        self.world, self.setup, self.story = world, world.setup, world.story
        self.cluster, self.temporal = world.cluster, world.temporal
        self.tuning = {"removal": self.setup.removal}
        self.story.ready_timeout, self.story.dry_runs = self.setup.ready_timeout, self.setup.may_create
        # By pod, where its maintenance comes from; and the reasons for which the rollout was asked to pause.
        self.marks, self.brakes = {}, set()
        # `heard_at` is when the message last changed.
        self.progress, self.pause_reason, self.heard_at = None, None, 0
        # The runs that have yet to remove a pod, and so may not have noted what existed at their start.
        self.restarting = set()
        # By its first run, what each workflow was asked.
        self.rollouts = {}
        # When runs were terminated, and whether people have put a fix into a template.
        self.terminated, self.fixed = [], False
        # What they may ask for, which is less while the workers are the release's.
        self.usable, self._windows_from = self.setup.at_first, -math.inf

    @property
    def now(self):
        return self.world.loop.now

    @property
    def open_runs(self):
        return [run for run in self.temporal.runs if run.open]

    def begin(self):
        self._start(self.prepare())

    def prepare(self):
        """Gives the first rollout its work, and returns its input."""
        setup, extra = self.setup, {"onStall": self.setup.on_stall}
        self.set_budget(setup.budget)
        self.set_delay(setup.delay)
        for pod in setup.maintenance:
            self.add_maintenance(pod)
        self.refuse(setup.refused)
        for pod in setup.sick:
            self.sicken(pod)
        if setup.work == "template":
            for name in self.cluster.sets:
                self.edit((name, setup.image))
        else:
            extra |= {"restart": True} if setup.work == "restart" else {"images": {"app": setup.image}}
        if setup.work == "restart":
            self.story.to_restart = set(self.story.revisions)
        if setup.checkpoint:
            extra["pauseAfter"] = [setup.checkpoint, *["zone"] * policy.pauses_after_zone(setup)]
        return self._input(extra, policy.only(self.usable))

    def hear(self, run):
        """After each workflow task, as if someone queried without rest."""
        progress = run.progress()
        if progress.reason == "InternalError":
            self.world.errors.append(AssertionError(progress.message))
        if self.progress is None or (progress.phase, progress.message) != (self.progress.phase, self.progress.message):
            self.heard_at = self.now
            self.world.say(f"{run.id} is {progress.phase} ({progress.reason}): {progress.message}")
        if not run.open:
            self.world.counts[f"ended {progress.phase} ({progress.reason})"] += 1
            # A release hands the sets back, and says nothing of their pods.
            if progress.reason != "Released":
                ending = Ending(progress.phase, progress.message, progress.skipped, run.looked, self.now)
                self.story.endings.append(ending)
                self.cluster.restrictions.rollouts[ending] = self.rollouts[run.first]
        if others := [other for other in self.open_runs if other is not run]:
            # The one that is left may have nothing more to say.
            if not run.open and len(others) == 1 and others[0].history:
                self.hear(others[0])
            return
        self.progress = progress
        # A rollout that never had the Lease speaks for nobody.
        if progress.reason in ("LeaseHeld", "LeaseLost"):
            return
        self.note_waiting()
        if progress.phase.closed:
            self.story.begin("closed", self.now)
            if self.world.members.owed and progress.sets and run.instance.state.ledger.lease_id:
                self.world.members.ended(progress)
        if progress.phase == "Paused" and progress.reason in (*self.brakes, *_OWN_PAUSES):
            self.pause_reason = progress.reason
            self.story.begin("paused", self.now)
        for pod in progress.skipped:
            if self.marks.get(pod):
                self.story.begin("skipped", self.now, pod)

    def note_waiting(self):
        """Only once the faults are over can a rollout be held to its timeouts."""
        progress = self.progress
        # A rollback is what a stall leads to, and it starts each timeout again.
        rolling = progress and progress.phase == "Rolling" and progress.reason not in ("RemovalPending", "RollingBack")
        rolling = rolling and not progress.stall
        waiting = rolling or (progress and progress.reason in ("PodUnavailable", "OtherSetUnavailable"))
        # In waves, another cluster's schedule may take Temporal down.
        faultless = not self.world.armed and self.now >= max(self.world.server.down_until, self.world.upgrading_until)
        (self.story.begin if waiting and self.open_runs and faultless else self.story.end)("waiting", self.now)

    def _forget(self):
        """What a new run cannot know."""
        for name in self.cluster.sets:
            self.story.note("abandoned", name, None, self.now)
            self.story.end("missed", self.now, name)

    def _withdraw(self, *windows):
        for window in windows:
            for pod in self.marks if window == "skipped" else [None]:
                self.story.end(window, self.now, pod)

    # Temporal

    def _input(self, extra, only=()):
        marked = [pod for pod, sources in self.marks.items() if "signal" in sources]
        for pod in marked:
            if not self._has(pod):
                self.remove_maintenance(pod)
        marked = [pod for pod in marked if "signal" in self.marks[pod]]
        target = {"name": "a"} if self.setup.sets == 1 else {"group": "g"}
        spec = {**target, **self.tuning, "maintenance": marked, "readyTimeout": self.setup.ready_timeout}
        spec |= policy.as_input(self.usable) | extra | {"order": self.setup.order} | ({"only": [*only]} if only else {})
        if "last" in spec:
            spec["last"] = [pod for pod in spec["last"] if self._has(pod)]
        return spec

    def _start(self, spec, handle=None):
        self._withdraw("paused", "closed", "skipped")
        self._forget()
        self.brakes.discard("Paused")
        if "undo" in spec:
            self.story.undoable.update(
                image for sts in self.cluster.sets.values() for image in (sts.image, *sts.history)
            )
        workflow_id = handle.id if handle else f"{self.world.prefix}rollout-{len(self.temporal.runs)}"
        run = self.temporal.start(workflow_id, spec, handle=handle)
        self.rollouts[run.first] = Rollout(
            only=tuple(spec.get("only", ())),
            restarts=frozenset(self.story.revisions if "restart" in spec else ()),
            windows=self._windows() if "windows" in spec or self.setup.annotated else (),
            rolls_back=-math.inf if "undo" in spec else math.inf,
        )
        if "restart" in spec:
            self.restarting.add(run.first)
        return run

    def _windows(self):
        windows = [(60 * opens, 60 * closes) for opens, closes in self.usable.windows]
        return ((-math.inf, self._windows_from), *windows) if windows else ()

    def start_child(self, handle, spec):
        """An undo has the input of the waves, and such maintenance as its target's rollout had at its end."""
        if "undo" in spec:
            self.story.to_restart.clear()
            self.tuning["removal"] = self.setup.removal
            self.set_budget(self.setup.budget)
            self.set_delay(self.setup.delay)
            last = next(run for run in reversed(self.temporal.runs) if run.handle).progress()
            kept = {pod for each in last.maintenance if each.source == "rollout" for pod in each.pods}
            for pod in sorted({*self.marks, *kept}):
                (self._mark if pod in kept else self._unmark)(pod, "signal")
        return self._start(spec, handle)

    def use_new_features(self):
        """As the docs advise, once every worker is upgraded. The open rollout takes up what the annotation gains."""
        self.usable, self._windows_from = self.setup, self.now
        self.world.members.annotated()
        for rollout in self.rollouts.values() if self.setup.annotated else ():
            rollout.windows = self._windows()
        if (spec := policy.annotation(self.setup)) != policy.annotation(self.setup.at_first):
            self.world.counts["annotations extended after an upgrade, with a rollout open"] += bool(self.open_runs)
            for name in self.cluster.sets:
                self._annotate(name, keys.SPEC, spec)

    def _has(self, pod):
        """A rollout refuses to start with a pod that its target does not have."""
        sts = self.cluster.sets[pod[0]]
        return sts.state == "live" and (pod in self.cluster.pods or int(pod[2:]) < sts.replicas)

    def start(self, action=None):
        """A successor, or a rival if a rollout is open."""
        self.story.to_restart.clear()
        again = self.setup.only_again and self.world.armed and action != "release"
        self._start(self._input({action: True} if action else {}, policy.only(self.usable) if again else ()))

    def _signal(self, name, *payload):
        for run in self.open_runs:
            self.temporal.send(run, "signal", name, payload)

    def pause(self, _=None):
        self.brakes.add("Paused")
        self._signal("pause")

    def resume(self, _=None):
        self.brakes.discard("Paused")
        self._withdraw("paused")
        if self.world.parent:
            self.world.parent.lifted_in(self.world)
        self._signal("resume")

    def _tune(self, setting, field, value):
        self.tuning[field] = value
        self._signal("configure", {field: value})
        for name in self.cluster.sets:
            self.story.note(setting, name, value, self.now)

    def remove_by_deleting(self):
        self.tuning["removal"] = "delete"
        self._signal("configure", {"removal": "delete"})

    def lift_windows(self, _=None):
        if not self.usable.windows:
            return
        self.world.counts["windows lifted"] += 1
        for rollout in (self.rollouts[run.first] for run in self.open_runs):
            rollout.lifted = min(rollout.lifted, self.now)
        self._signal("configure", {"windows": []})

    def set_budget(self, pods):
        self._tune("budget", "maxUnavailable", pods)

    def set_delay(self, seconds):
        self._tune("delay", "delay", seconds)

    def add_maintenance(self, pod):
        self._mark(pod, "signal")
        self._signal("add_maintenance", pod)

    def remove_maintenance(self, pod):
        self._unmark(pod, "signal")
        self._signal("remove_maintenance", pod)

    def _mark(self, pod, source):
        self.marks.setdefault(pod, set()).add(source)
        self.story.begin("maintenance", self.now, pod)

    def _unmark(self, pod, source):
        self.marks.setdefault(pod, set()).discard(source)
        self.story.end("skipped", self.now, pod)
        if not self.marks[pod]:
            self.story.end("maintenance", self.now, pod)

    def cancel(self, _=None):
        for run in self.open_runs:
            self.temporal.send(run, "cancel")

    def terminate(self, _=None):
        for run in self.open_runs:
            self.terminated.append(self.now)
            self.temporal.terminate(run)

    def reset(self, tasks_back):
        for run in [run for run in self.open_runs if run.history][:1]:
            # The new run is told the signals again, but has yet to come to a pause of its own.
            if self.pause_reason in _OWN_PAUSES:
                self._withdraw("paused")
            if self.setup.work == "restart":
                self.restarting.add(run.first)
            self._forget()
            self.rollouts[run.first].reset = min(self.rollouts[run.first].reset, self.now)
            self.temporal.reset(run, max(0, len(run.history) - 1 - tasks_back))

    # Kubernetes

    def _annotate(self, name, key, value):
        sts = self.cluster.sets[name]
        sts.annotations = {**sts.annotations, key: value}
        self.cluster.edit(sts)

    def brake(self, name):
        self.brakes.add("PausedByAnnotation")
        self._take_charge_of(name)
        self._annotate(name, keys.PAUSED, "true")

    def unbrake(self, name):
        self.brakes.discard("PausedByAnnotation")
        self._withdraw("paused")
        self._annotate(name, keys.PAUSED, "false")

    def annotate_maintenance(self, pod, lift=False):
        (self._unmark if lift else self._mark)(pod, "annotation")
        ordinals = [each[2:] for each, sources in self.marks.items() if each[0] == pod[0] and "annotation" in sources]
        self._annotate(pod[0], keys.MAINTENANCE, ",".join(ordinals))

    def correct_last(self, unknown):
        for pod in unknown:
            self.create_set(pod[0])
        unknown = [pod for pod in unknown if not self._has(pod)]
        for sts in self.cluster.sets.values():
            self._annotate(sts.name, keys.SPEC, policy.without_last(sts.annotations[keys.SPEC], unknown))

    def _take_charge_of(self, name):
        for run in self.open_runs:
            self.rollouts[run.first].wrote.pop(name, None)

    def edit(self, change):
        self._take_charge_of(change[0])
        self.story.note("abandoned", change[0], None, self.now)
        self.cluster.edit(self.cluster.sets[change[0]], image=change[1])

    def scale(self, change):
        self.cluster.edit(self.cluster.sets[change[0]], replicas=change[1])

    def revert_strategy(self, name):
        self.cluster.edit(self.cluster.sets[name], strategy=self.cluster.rolling_update)
        self.story.note("partition", name, self.cluster.sets[name].partition, self.now)

    def lift_partition(self, name):
        self.story.note("partition", name, 0, self.now)
        self.cluster.edit(self.cluster.sets[name], strategy={"type": "RollingUpdate", "rollingUpdate": {}})

    def refuse(self, image):
        self.cluster.refuse(image)

    def admit(self, _=None):
        self.cluster.refuse(None)

    def delete_set(self, name, orphan=False):
        if (sts := self.cluster.sets[name]).state != "live":
            return
        if any(each.name == name for run in self.open_runs if run.instance for each in run.progress().sets):
            self.story.begin("missed", self.now, name)
        self._take_charge_of(name)
        # Its annotation goes with it.
        if self.pause_reason == "PausedByAnnotation":
            self._withdraw("paused")
        self.cluster.delete_set(sts, orphan=orphan)

    def orphan_set(self, name):
        self.delete_set(name, orphan=True)

    def create_set(self, name):
        if (sts := self.cluster.sets[name]).state == "deleted":
            self.story.end("missed", self.now, name)
            self.cluster.create_set(sts)

    def evict(self, name):
        if pod := self.cluster.pods.get(name):
            self.cluster.delete(pod)

    def flap(self, name):
        if (pod := self.cluster.pods.get(name)) and pod.state == "ready":
            self.cluster.fail_probe(pod)
            self.world.loop.after(1.5, self.cluster.probe, pod)

    def sicken(self, name):
        self.cluster.sick.add(name)
        if pod := self.cluster.pods.get(name):
            self.cluster.fail_probe(pod)

    def sicken_next(self, _=None):
        """The replacement of each pod that is being removed stays unready."""
        self.world.loop.after(0.1, self._sicken_terminating)

    def _sicken_terminating(self):
        self.cluster.sick.update(name for name, pod in self.cluster.pods.items() if pod.state == "terminating")

    def heal_all(self, _=None):
        for name in sorted(self.cluster.sick):
            self.heal(name)

    def heal(self, name):
        self.cluster.sick.discard(name)
        if pod := self.cluster.pods.get(name):
            self.world.loop.after(1, self.cluster.probe, pod)

    def delete_claim(self, pod):
        if pod in self.cluster.pods and (claim := self.cluster.claims.get(f"data-{pod}")):
            claim.deleted_at = self.now if claim.deleted_at is None else claim.deleted_at
