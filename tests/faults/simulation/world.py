"""Plays one schedule: the faults first, then the way out, and last the auditor's verdict."""

import random
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from traceback import format_exception
from types import SimpleNamespace
from unittest.mock import patch

from steadyroll.activities import wait_loop
from steadyroll.activities.release_lease import ReleaseLease
from steadyroll.activities.statefulset.delete_pods import DeletePods
from steadyroll.activities.statefulset.run_action import RunAction
from steadyroll.activities.statefulset.wait_until_ready import WaitUntilReady
from steadyroll.activities.statefulset.write import Write
from steadyroll.backends.clients import Clients
from steadyroll.kube.informer import SharedInformers
from tests.faults.simulation.advice import Follower
from tests.faults.simulation.clock import PROCESS, Loop, date
from tests.faults.simulation.cluster import REFUSAL, Cluster
from tests.faults.simulation.liveness import RECOVERS_WITHIN, Liveness
from tests.faults.simulation.members import Members
from tests.faults.simulation.network import LANDS_WITHIN, ModelApi
from tests.faults.simulation.people import Operator
from tests.faults.simulation.schedule import FAULTS, HORIZON, REQUEST_FAULTS
from tests.faults.simulation.temporal import Livelock, Temporal, Worker, standing_in
from tests.support.promises import Broken, broken
from tests.support.story import COMPLETE, Ending, Story

# How long a rollout has to end once the faults are over.
_PATIENCE = 200


@dataclass(frozen=True)
class Result:
    broken: list[Broken]
    counts: Counter
    log: list[str]

    @property
    def promises(self):
        return {each.promise for each in self.broken}


def play(schedule):
    world = World(schedule)
    clock = SimpleNamespace(monotonic=world.loop.time)
    with ExitStack() as stack:
        stack.enter_context(standing_in(world.temporal))
        for name, module in list(sys.modules.items()):
            if name.startswith("steadyroll.") and getattr(module, "time", None) is time:
                stack.enter_context(patch.object(module, "time", clock))
        # An idle wait plans once a second, which would be most of a run's cost.
        stack.enter_context(patch.object(wait_loop, "_TICK", 3.0))
        stack.callback(world.loop.close)
        stack.callback(world.temporal.close)
        try:
            world.play()
        except Livelock as livelock:
            return world.verdict(Broken("livelock", str(livelock)))
        except Exception as error:
            world.errors.append(error)
        return world.verdict()


class World:
    def __init__(self, schedule):
        self.setup, self.moves, self.random = schedule.setup, schedule.moves, random.Random(schedule.seed)
        self.loop, self.story = Loop(), Story()
        self.counts, self.reached, self.log, self.errors = Counter(), Counter(), [], []
        self.cluster, self.temporal = Cluster(self.loop, self.setup, self.story, schedule.seed), Temporal(self)
        self.members, self.operator, self.liveness = Members(self), Operator(self), Liveness(self)
        # When each step that wrote the Lease was scheduled, in the order of the writes.
        self.lease_writers = []
        self.api_down_until, self.stale_until = 0, {}
        # When the last move that was made stops having effects of its own.
        self.troubled_until, self.armed = 0, True

    def play(self):
        for _ in range(self.setup.workers):
            self.add_worker()
        self.loop.run_for(self.setup.starts_at)
        self.operator.begin()
        self.liveness.watch()
        self.reach("start")
        horizon = self.loop.now + HORIZON
        while self.loop.now < self.troubled_until or (self.loop.now < horizon and self._is_busy()):
            self.loop.run_for(1)
        self.armed = False
        self.operator.note_waiting()
        if self._see_through() and not self._is_complete():
            # Whatever came of it, a plain rollout must be able to finish the job. Late requests have their time.
            for name in self.cluster.sets:
                self.operator.create_set(name)
            self.loop.run_for(LANDS_WITHIN)
            self.story.may_end_as = COMPLETE
            self.operator.start()
            self._see_through()

    def _is_busy(self):
        progress = self.operator.progress
        resting = progress and (progress.phase in ("Paused", "Deferred", "Stalled") or REFUSAL in progress.message)
        return self.operator.open_runs and not resting

    def _is_complete(self):
        """Only a rollout that ended well after the last move can be held to the state of the pods."""
        progress = self.operator.progress
        settled = progress and progress.since > date(self.troubled_until + 3) and not self.counts["move start"]
        return settled and progress.phase in COMPLETE and not self.setup.only

    def _see_through(self):
        # It may also have to wait for each window that opens soon.
        end = self.loop.now + _PATIENCE + 60 * len(self.setup.windows)
        before, follower = None, Follower(self.operator)
        while self.operator.open_runs and self.loop.now < end:
            # Of two open rollouts neither is heard, and both may be blocked before they ask for the Lease.
            first, *others = self.operator.open_runs
            progress = first.progress() if others and first.instance else self.operator.progress
            if progress and progress.message == before:
                follower.follow(progress)
            before = progress and progress.message
            self.loop.run_for(2)
        return not self.operator.open_runs

    def verdict(self, *found):
        story = self.story
        # What was heard last may be of an earlier run.
        progress = next((run.progress() for run in self.operator.open_runs if run.instance), self.operator.progress)
        story.ending = progress and Ending(progress.phase, progress.message)
        story.claims_after = {name: claim.uid for name, claim in self.cluster.claims.items()}
        story.end("waiting", self.loop.now)
        errors = [Broken("error", "".join(format_exception(error))) for error in self.errors]
        # That breaks a promise only if a successor then adopts it, which few schedules would show.
        overwritten = [
            Broken("record", f"A step from {stale:.3f} overwrote what a step from {newer:.3f} had put on the Lease.")
            for newer, stale in pairwise(self.lease_writers)
            if stale < newer
        ]
        restrictions = self.cluster.restrictions
        found = [*found, *errors, *overwritten, *self.members.verdict(), *self.liveness.broken]
        found += broken(self.cluster.events, story, restrictions)
        pods = [
            (each.at, f"    {each.pod} ({story.revisions[each.uid]}) is {each.state}") for each in self.cluster.events
        ]
        pods += [
            (at, f"    {pod} is in zone {zone}") for pod, zones in restrictions.zones.items() for at, zone in zones
        ]
        self.counts["pods that changed zone"] += sum(
            one != other for zones in restrictions.zones.values() for (_, one), (_, other) in pairwise(zones)
        )
        log = sorted([*self.log, *(line for line in pods if line[0])], key=lambda line: line[0])
        return Result(found, self.counts, [f"{at:8.3f} {text}" for at, text in log])

    def say(self, text):
        self.log.append((self.loop.now, text))

    def latency(self):
        return self.random.uniform(0.002, 0.02)

    def reach(self, point):
        """Makes the moves that wait for this point. Returns the fault of its request, if it has one."""
        if point is None or not self.armed:
            return None
        self.reached[point] += 1
        fault = None
        for move in self.moves:
            if (move.at, move.nth) != (point, self.reached[point]):
                continue
            lasts = move.arg if move.do in (*REQUEST_FAULTS, *FAULTS) else 0
            lasts = move.arg[1] if move.do in ("lag", "ignore", "cordon") else lasts
            self.troubled_until = max(self.troubled_until, self.loop.now + move.after + lasts + 0.1)
            if move.do in (*REQUEST_FAULTS, *FAULTS, "lag", "ignore", "terminate", "reset"):
                self.liveness.faulty_until = self.troubled_until + RECOVERS_WITHIN
            if move.do in REQUEST_FAULTS:
                fault = (move.do, move.arg)
                self._note(move)
            elif move.do in FAULTS and not move.after:
                self._make(move, PROCESS.get())
            else:
                self.loop.after(move.after, self._make, move, None)
        return fault

    def _note(self, move):
        self.say(f"* {move}")
        self.counts[f"move {move.do}"] += 1

    def _make(self, move, worker):
        self._note(move)
        if move.do in FAULTS:
            getattr(self, move.do)(worker or self.random.choice(self.temporal.workers), move.arg)
        elif move.do in ("relocate", "cordon"):
            getattr(self.cluster.scheduler, move.do)(move.arg)
        else:
            getattr(self.members if move.do in _OF_MEMBERS else self.operator, move.do)(move.arg)

    def served(self, attempt, point, sent, status, answer):
        """Notes when each removal was decided and last checked, for the auditor."""
        now, run = self.loop.now, attempt.activity.run
        attempt.first_read = attempt.first_read or now
        attempt.listed |= point == "read"
        if point in ("record", "lease", "patch", "create", "remove"):
            self.say(f"  {run.id}: {point} answers {status}")
            self.counts[f"request {point} {status}"] += 1
        if point in ("record", "lease") and status < 300:
            self.lease_writers.append(attempt.activity.scheduled)
        if point == "remove" and (uid := answer.get("removed")):
            self.counts["pods removed"] += 1
            self.story.decided[uid] = attempt.activity.scheduled
            self.story.checked[uid] = attempt.first_read if attempt.listed else sent
            self.story.lag = max(self.story.lag, now - attempt.activity.scheduled)
        if run.first in self.operator.restarting:
            self.story.restartable.update(self.story.revisions)
            if point == "remove" and run.open:
                self.operator.restarting.discard(run.first)

    def add_worker(self):
        api = ModelApi(self)
        clients = Clients(api, SharedInformers(api))
        real = {
            "wait_until_ready": WaitUntilReady,
            "delete_pods": DeletePods,
            "write": Write,
            "run_action": RunAction,
            "release_lease": ReleaseLease,
        }
        self.temporal.workers.append(Worker(activities={name: each(clients).__call__ for name, each in real.items()}))

    # The faults that are not of one request

    def crash(self, worker, seconds):
        if not worker.dead:
            worker.running, worker.dead = False, True
            self.loop.after(seconds, self.add_worker)

    def freeze(self, worker, seconds):
        if worker.running:
            worker.running = False
            self.loop.after(seconds, lambda: worker.dead or self.loop.thaw(worker))

    def api_down(self, _, seconds):
        self.api_down_until = self.loop.now + seconds

    def temporal_down(self, _, seconds):
        self.temporal.down_until = self.loop.now + seconds

    def stale_pods(self, _, seconds):
        self.stale_until["pods"] = self.loop.now + seconds

    def stale_sets(self, _, seconds):
        self.stale_until["statefulsets"] = self.loop.now + seconds


_OF_MEMBERS = ("elect", "lag", "ignore")
