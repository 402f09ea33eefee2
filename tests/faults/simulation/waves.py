"""The real `WaveRollout` over several model clusters: what people do to it, and its promises.

Each cluster is a `World` with its own faults and its own verdict. That verdict also holds each child's ending to the
pods, so the promises here can count from those endings.
"""

import math
from dataclasses import dataclass, replace

from tests.faults.simulation.releases import TODAY
from tests.faults.simulation.task_queue import Site
from tests.faults.simulation.world import World
from tests.support.promises import Broken
from tests.support.restrictions import Rollout
from tests.support.story import COMPLETE

# How long the parent may take to go on by itself, once no child is open and its faults are over.
_PATIENCE = 120
# How long a pause may take to reach the children, unless one of these faults holds it up.
_PASSES_ON = 3
_STOPPAGES = ("crash", "freeze", "temporal_down")
# After these, no rollback can be held to the state of a cluster.
_MEDDLING = ("edit", "start", "reset", "delete_set", "orphan_set", "revert_strategy")


@dataclass(frozen=True)
class Child:
    world: World
    asked: Rollout
    undo: bool

    @property
    def ending(self):
        rollouts = self.world.cluster.restrictions.rollouts
        return next((each for each in self.world.story.endings if rollouts[each] is self.asked), None)

    @property
    def acts(self):
        """Each removal that it caused, and each `before` and `stepDown` that it sent, with the time."""
        cluster, name = self.world.cluster, self.world.task_queue
        going = (each for each in cluster.events if each.state == "terminating")
        calls = (each for each in cluster.restrictions.calls if each.hook != "after" and each.rollout is self.asked)
        return [
            (f"{name}/{each.pod} went", each.at)
            for each in going
            if cluster.restrictions.rollouts.get(each.uid) is self.asked
        ], [(f"{each.hook} ran on {name}/{each.pod}", each.at) for each in calls]


class Parent(Site):
    usual_id = "waves/all"

    def __init__(self, server, schedule):
        self.waves = waves = schedule.waves
        own = replace(schedule, moves=waves.moves)
        super().__init__(server, "parent", own, "WaveRollout", TODAY)
        targets = [schedule, *waves.others]
        self.worlds = [World(server, each, f"c{index}", self) for index, each in enumerate(targets)]
        numbers = sorted({world.setup.wave for world in self.worlds})
        self.by_wave = [[world for world in self.worlds if world.setup.wave == number] for number in numbers]
        self.children, self.progress = [], None
        # When it reported a closed phase, and by cluster, each time in which it reported a pause.
        self.closed_at, self.pauses = math.inf, {world: [] for world in self.worlds}
        # Likewise each time in which a pause was asked for.
        self.asked_to_pause = {world: [] for world in self.worlds}
        # The clusters that were resumed by their own target since the last pause.
        self.resumed, self.pausing = set(), False
        # The approvals that no worker has seen yet, and by wave, when one was seen.
        self.unseen, self.approvals = [], {}
        # What a rollback had left undone when it was reported.
        self.left_over = []

    @property
    def open_runs(self):
        return [run for run in self.temporal.runs if run.open]

    def script(self):
        for site in (self, *self.worlds):
            for _ in range(site.setup.workers):
                site.add_worker()
        yield self.setup.starts_at
        self.temporal.start(self.usual_id, self._spec())
        self.reach("start")
        scripts, since, before = {}, self.loop.now, None
        while self.open_runs or scripts or any(each.has_new_child or each.operator.open_runs for each in self.worlds):
            for world in self.worlds:
                if world.has_new_child:
                    scripts[world], world.has_new_child = world.attend(), False
            scripts = {world: script for world, script in scripts.items() if next(script, None)}
            if scripts or self.loop.now < max(site.troubled_until for site in (self, *self.worlds)):
                since = self.loop.now
            elif self.loop.now > since + _PATIENCE:
                return
            if self.loop.now >= self.troubled_until and self.progress and self.progress.message == before:
                self._follow_advice(self.progress)
            before = self.progress and self.progress.message
            yield 1
        self.armed = False
        for world in self.worlds:
            if world.operator.rollouts:
                yield from world.finish()

    def _spec(self):
        waves = self.waves
        targets = {world: {"taskQueue": world.task_queue, **world.operator.prepare()} for world in self.worlds}
        self.rolls_back = waves.rollback and all("images" in each for each in targets.values())
        return {
            "name": "all",
            "waves": [
                {"targets": [targets[world] for world in wave], "soak": waves.soak, "approve": waves.approve and at > 0}
                for at, wave in enumerate(self.by_wave)
            ],
            "onFailure": "rollback" if self.rolls_back else "stop",
            "allowSkips": waves.allow_skips,
        }

    def start_child(self, handle, spec):
        world = next(each for each in self.worlds if each.task_queue == handle.task_queue)
        run = world.start_child(handle, spec)
        self.children.append(Child(world, world.operator.rollouts[run.first], "undo" in spec))
        self.counts["waves: undos started" if "undo" in spec else "waves: targets started"] += 1
        self.reach("child")
        return run

    def hear(self, run):
        before, progress, now = self.progress, run.progress(), self.loop.now
        self.progress = progress
        for wave in self.unseen:
            self.approvals.setdefault(wave, []).append(now)
        self.unseen.clear()
        if not before or before.message != progress.message:
            self.say(f"{run.id} is {progress.phase} ({progress.reason}): {progress.message}")
        if not before or before.reason != progress.reason:
            self.reach({"Soak": "soak", "AwaitingApproval": "approval", "RollingBack": "undo"}.get(progress.reason))
        if progress.reason in ("Paused", "BadSignal"):
            for world, pauses in self.pauses.items():
                if world not in self.resumed and not (pauses and pauses[-1][1] == math.inf):
                    pauses.append([now, math.inf])
                    self.counts["waves: pauses of a cluster reported"] += 1
        if not run.open:
            self.closed_at = now
            self.counts[f"waves: ended {progress.phase} ({progress.reason})"] += 1
            self.left_over = list(self._not_rolled_back()) if progress.phase == "RolledBack" else []

    # What people do

    def do(self, move):
        getattr(self, move.do)(move.arg)

    def note(self, move):
        self.say(f"* {move}")
        self.counts[f"waves: move {move.do}"] += 1

    def _follow_advice(self, progress):
        if self.pausing:
            self.resume()
        elif progress.reason == "AwaitingApproval" and self.open_runs:
            self.approve(progress.wave)

    def _send(self, *event):
        for run in self.open_runs:
            self.temporal.send(run, *event)

    def pause(self, payload=None):
        """A payload that makes no sense pauses it too."""
        self.pausing = True
        self.resumed.clear()
        for pauses in self.asked_to_pause.values() if self.open_runs else ():
            pauses.append([self.loop.now, math.inf])
        self._send("signal", "pause", (payload,))

    def resume(self, _=None):
        self.pausing = False
        for world in self.worlds:
            self.lifted_in(world)
        self._send("signal", "resume", ())

    def lifted_in(self, world):
        self.resumed.add(world)
        for pause in (*self.pauses[world], *self.asked_to_pause[world]):
            pause[1] = min(pause[1], self.loop.now)

    def approve(self, wave):
        self.unseen.append(wave)
        self._send("signal", "resume", ({"wave": wave},))

    def cancel(self, _=None):
        self._send("cancel")

    def terminate(self, _=None):
        for run in self.open_runs:
            self.temporal.terminate(run)

    # The promises

    def verdict(self):
        promises = {
            "wave order": self._order(),
            "soak": self._soak(),
            "approval": self._approval(),
            "waves paused": self._paused(),
            "pause passed on": self._passed_on(),
            "waves closed": self._closed(),
            "undo order": self._undo_order(),
            "waves rolled back": self.left_over,
            "waves ending": self._ending(),
        }
        return [Broken(promise, detail) for promise, details in promises.items() for detail in details]

    def _wave_of(self, world):
        return next(at for at, wave in enumerate(self.by_wave) if world in wave)

    def _completed_at(self, worlds):
        """When the last of them ended well, or never."""
        well = COMPLETE if self.waves.allow_skips else ("Completed",)
        endings = {child.world: child.ending for child in self.children if not child.undo}
        ends = [each.at if (each := endings.get(world)) and each.phase in well else math.inf for world in worlds]
        return max(ends, default=-math.inf)

    def _first_acts(self):
        """Of each target after the first wave: its wave, its first act, and when the waves before it had completed."""
        for child in self.children:
            removals, calls = child.acts
            if not child.undo and (wave := self._wave_of(child.world)) and (removals or calls):
                completed = self._completed_at(world for earlier in self.by_wave[:wave] for world in earlier)
                yield wave, *min(removals + calls, key=lambda act: act[1]), completed

    def _order(self):
        for _, act, at, completed in self._first_acts():
            self.counts["waves: later targets that removed a pod"] += 1
            if at < completed:
                yield f"{act} at {at:.3f}, though an earlier wave had failed or was not complete."

    def _soak(self):
        for _, act, at, completed in self._first_acts():
            if completed <= at < completed + self.waves.soak:
                yield f"{act} at {at:.3f}, in the soak of the wave that completed at {completed:.3f}."

    def _approval(self):
        """One that came before the wave was waiting for it approves nothing."""
        for wave, act, at, completed in self._first_acts() if self.waves.approve else ():
            if not any(completed + self.waves.soak <= seen <= at for seen in self.approvals.get(wave + 1, ())):
                yield f"{act} at {at:.3f}, before wave {wave + 1} was approved."

    def _removals(self):
        """Terminating a workflow does not stop a request that has passed its last check."""
        for child in self.children:
            for act, at in child.acts[0]:
                if not any(at - 30 < when < at for when in child.world.operator.terminated):
                    yield child, act, at

    def _paused(self):
        for child, act, at in self._removals():
            for start, end in self.pauses[child.world]:
                if start < at < end:
                    yield f"{act} at {at:.3f}, though the waves were reported as paused since {start:.3f}."

    def _passed_on(self):
        """Also from the request, so that a parent cannot escape by never reporting its pause."""
        if any(move.do in _STOPPAGES for site in (self, *self.worlds) for move in site.moves):
            return
        for child, act, at in self._removals():
            decided = child.world.story.decided
            planned = max(decided.get(each.uid, 0) for each in child.world.cluster.events if each.at == at)
            for start, end in self.asked_to_pause[child.world]:
                if start + _PASSES_ON < planned < min(end, self.closed_at):
                    yield f"{act} at {at:.3f}, though the waves were asked to pause at {start:.3f}."

    def _closed(self):
        for _, act, at in self._removals():
            if at > self.closed_at:
                yield f"{act} at {at:.3f}, though the waves were {self.progress.phase} since {self.closed_at:.3f}."

    def _undo_order(self):
        """No undo removes a pod before each target has stopped, and each later wave is undone."""
        removals = list(self._removals())
        for undo, act, at in (each for each in removals if each[0].undo):
            for other, later, when in removals:
                if when > at and (not other.undo or self._wave_of(other.world) > self._wave_of(undo.world)):
                    yield f"{act} in an undo at {at:.3f}, before {later} at {when:.3f}."
                    return

    def _not_rolled_back(self):
        """At the moment of the report. A pod that was skipped or not chosen is its own rollout's to name."""
        for world in {child.world: None for child in self.children}:
            if any(world.counts[f"move {move}"] for move in _MEDDLING) or world.operator.fixed:
                continue
            self.counts["waves: clusters judged after a rollback"] += 1
            for sts in world.cluster.sets.values():
                if sts.image != "v1":
                    yield f"The waves are RolledBack, but {world.task_queue}/{sts.name} has {sts.image}."
            for pod in world.cluster.pods.values():
                spared = world.setup.only or world.story.during("maintenance", pod.name, -math.inf, math.inf)
                if pod.image != "v1" and pod.state == "ready" and pod.ordinal < pod.owner.replicas and not spared:
                    yield f"The waves are RolledBack, but {world.task_queue}/{pod.name} serves on {pod.image}."

    def _ending(self):
        if self.open_runs:
            yield f"The faults are over, and the waves have not ended: {self.progress and self.progress.message}"
        elif (
            self.progress
            and self.progress.phase in COMPLETE
            and self.closed_at < self._completed_at(self.worlds) + self.waves.soak
        ):
            yield f"The waves are {self.progress.phase}, though a target has not completed and soaked."
