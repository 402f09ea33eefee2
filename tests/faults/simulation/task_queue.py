"""A task queue with its workers, and the moves that wait for its points."""

import random
from collections import Counter

from tests.faults.simulation.clock import PROCESS
from tests.faults.simulation.network import model_api
from tests.faults.simulation.schedule import FAULTS, REQUEST_FAULTS
from tests.faults.simulation.temporal import Temporal, Worker


class Site:
    """A subclass gives `hear`, and `do` for the moves that are no faults."""

    def __init__(self, server, task_queue, schedule, workflow, code):
        self.server, self.loop, self.task_queue = server, server.loop, task_queue
        self.setup, self.moves, self.random = schedule.setup, schedule.moves, random.Random(schedule.seed)
        self.prefix = "" if task_queue == "steadyroll" else f"{task_queue}/"
        self.counts, self.reached, self.log, self.errors = Counter(), Counter(), [], []
        self.temporal = Temporal(self, workflow, code)
        # When the last move that was made stops having effects of its own.
        self.troubled_until, self.armed = 0, True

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
            self.expect(move)
            if move.do in REQUEST_FAULTS:
                fault = (move.do, move.arg)
                self.note(move)
            elif move.do in FAULTS and not move.after:
                self.make(move, PROCESS.get())
            else:
                self.loop.after(move.after, self.make, move, None)
        return fault

    def expect(self, move):
        lasts = move.arg if move.do in (*REQUEST_FAULTS, *FAULTS, "upgrade") else 0
        lasts = move.arg[1] if move.do in ("lag", "ignore", "cordon") else lasts
        self.troubled_until = max(self.troubled_until, self.loop.now + move.after + lasts + 0.1)

    def note(self, move):
        self.say(f"* {move}")
        self.counts[f"move {move.do}"] += 1

    def make(self, move, worker):
        self.note(move)
        if move.do in FAULTS:
            workers = self.temporal.workers
            getattr(self, move.do)(worker if worker in workers else self.random.choice(workers), move.arg)
        else:
            self.do(move)

    def add_worker(self):
        code = self.temporal.code
        self.temporal.workers.append(Worker(code=code, activities=code.activities(model_api(code)(self))))

    def crash(self, worker, seconds):
        if not worker.dead:
            worker.running, worker.dead = False, True
            self.loop.after(seconds, self.add_worker)

    def freeze(self, worker, seconds):
        if worker.running:
            worker.running = False
            self.loop.after(seconds, lambda: worker.dead or self.loop.thaw(worker))
