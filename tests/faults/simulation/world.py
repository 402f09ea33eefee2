"""One cluster with its workers and its people: the faults first, then the way out, and last the auditor's verdict."""

from itertools import pairwise

from tests.faults.simulation.advice import Follower
from tests.faults.simulation.clock import date
from tests.faults.simulation.cluster import REFUSAL, Cluster
from tests.faults.simulation.liveness import FAILOVER, FAILOVER_AT_REST, RECOVERS_WITHIN, Liveness
from tests.faults.simulation.members import Members
from tests.faults.simulation.network import LANDS_WITHIN
from tests.faults.simulation.people import Operator
from tests.faults.simulation.releases import TODAY, released
from tests.faults.simulation.schedule import FAULTS, HORIZON, REQUEST_FAULTS, Move
from tests.faults.simulation.task_queue import Site
from tests.support.promises import Broken, broken
from tests.support.story import COMPLETE, Ending, Story

# How long a rollout has to end once the faults are over.
_PATIENCE = 200
# A little longer than a rollout takes to come to rest.
_QUIET = 35
_OF_MEMBERS = ("elect", "lag", "ignore")


class World(Site):
    """Its scripts yield the seconds that are to pass."""

    def __init__(self, server, schedule, task_queue="steadyroll", parent=None):
        code = released() if schedule.setup.released else TODAY
        super().__init__(server, task_queue, schedule, "StatefulSetRollout", code)
        self.parent, self.has_new_child, self.story = parent, False, Story()
        self.usual_id = f"{task_queue}/default/{'statefulset/a' if self.setup.sets == 1 else 'group/g'}"
        self.cluster = Cluster(self.loop, self.setup, self.story, schedule.seed)
        self.members, self.operator, self.liveness = Members(self), Operator(self), Liveness(self)
        # When each step that wrote the Lease was scheduled, in the order of the writes.
        self.lease_writers = []
        self.api_down_until, self.stale_until = 0, {}
        # The UIDs of the pods that a worker of the release removed.
        self._removed_by_release = set()
        # By run, whether a worker of the release planned its last step; and the endings that one planned.
        self._release_planned, self._ended_by_release = {}, set()
        # The release notes a revision as proven though no pod ran it. A pod that then fails blocks, and does not stall.
        self._release_proved_nothing = False
        # Until then a wait may still be with a worker that an upgrade has retired.
        self.upgrading_until = 0

    def script(self):
        for _ in range(self.setup.workers):
            self.add_worker()
        yield self.setup.starts_at
        self.operator.begin()
        self._began()
        yield from self.attend()
        yield from self.finish()

    def start_child(self, handle, spec):
        run = self.operator.start_child(handle, spec)
        self.has_new_child = True
        self._began()
        return run

    def _began(self):
        self.armed = True
        self.operator.note_waiting()
        if len(self.operator.rollouts) == 1:
            self.liveness.watch()
        self.reach("start")

    def attend(self):
        """From the start of a rollout until none is open."""
        horizon = self.loop.now + HORIZON
        while self.loop.now < self.troubled_until or (self.loop.now < horizon and self._is_busy()):
            yield 1
        if self.setup.left_alone:
            yield from self._leave_alone()
        self.armed = False
        if self.temporal.code is not TODAY and self.operator.open_runs:
            self._upgrade_now()
        self.operator.note_waiting()
        yield from self._see_through()

    def _leave_alone(self):
        end = self.loop.now + 2 * _QUIET
        while self.operator.open_runs and self.loop.now < end and not self.reached["quiet"]:
            if self.loop.now > self.operator.heard_at + _QUIET:
                self.reach("quiet")
            yield 1
        while self.loop.now < self.troubled_until:
            yield 1

    def finish(self):
        """Whatever came of it, a plain rollout must be able to finish the job. Late requests have their time."""
        self.armed = False
        if not self.operator.open_runs and not self._is_complete():
            if self.temporal.code is not TODAY:
                self._upgrade_now()
            for name in self.cluster.sets:
                self.operator.create_set(name)
            yield LANDS_WITHIN
            self.story.may_end_as = COMPLETE
            self.operator.start()
            yield from self._see_through()

    def hear(self, run):
        self.operator.hear(run)
        if not run.open and self._release_planned.get(run.id):
            self._ended_by_release.update(each for each in self.story.endings[-1:] if each.at == self.loop.now)
        if run.status == "COMPLETED" and run.code is not TODAY:
            running = {(pod.owner.name, pod.image) for pod in self.cluster.pods.values() if pod.state == "ready"}
            self._release_proved_nothing |= any(
                (sts.name, sts.image) not in running for sts in self.cluster.sets.values()
            )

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
        end = self.loop.now + _PATIENCE + 60 * len(self.setup.windows) + FAILOVER_AT_REST * self.setup.left_alone
        before, follower = None, Follower(self.operator)
        while self.operator.open_runs and self.loop.now < end:
            # Of two open rollouts neither is heard, and both may be blocked before they ask for the Lease.
            first, *others = self.operator.open_runs
            progress = first.progress() if others and first.instance else self.operator.progress
            if progress and progress.message == before:
                follower.follow(progress)
            before = progress and progress.message
            yield from (1, 1)

    def verdict(self):
        story = self.story
        if not self.operator.rollouts:
            return []
        # What was heard last may be of an earlier run.
        progress = next((run.progress() for run in self.operator.open_runs if run.instance), self.operator.progress)
        story.ending = progress and Ending(progress.phase, progress.message)
        story.claims_after = {name: claim.uid for name, claim in self.cluster.claims.items()}
        story.end("waiting", self.loop.now)
        # That breaks a promise only if a successor then adopts it, which few schedules would show.
        overwritten = [
            Broken("record", f"A step from {stale:.3f} overwrote what a step from {newer:.3f} had put on the Lease.")
            for newer, stale in pairwise(self.lease_writers)
            if stale < newer
        ]
        restrictions = self.cluster.restrictions
        found = [*overwritten, *self.members.verdict(), *self.liveness.broken]
        found += self._not_the_releases(broken(self.cluster.events, story, restrictions))
        pods = [
            (each.at, f"    {each.pod} ({story.revisions[each.uid]}) is {each.state}") for each in self.cluster.events
        ]
        pods += [
            (at, f"    {pod} is in zone {zone}") for pod, zones in restrictions.zones.items() for at, zone in zones
        ]
        self.counts["pods that changed zone"] += sum(
            one != other for zones in restrictions.zones.values() for (_, one), (_, other) in pairwise(zones)
        )
        self.log += [line for line in pods if line[0]]
        return found

    def _not_the_releases(self, found):
        """The release has bugs that have been fixed since. Its removals still bind those that today's code makes."""
        going = (each for each in self.cluster.events if each.state == "terminating")
        own = tuple(f"{each.pod} went at {each.at:.3f}" for each in going if each.uid in self._removed_by_release)
        todays = {each.message for each in self.story.endings if each not in self._ended_by_release}
        said = tuple({each.message for each in self._ended_by_release} - todays)
        theirs = [
            each
            for each in found
            if each.detail.startswith(own)
            or (each.promise == "completed" and each.detail.endswith(said))
            or (each.promise == "stall" and self._release_proved_nothing)
        ]
        self.counts.update(f"a worker of the release broke {each.promise}" for each in theirs)
        return [each for each in found if each not in theirs]

    def reach(self, point):
        if self.parent:
            self.parent.reach(point if point in ("plan", "remove", "call") else None)
        return super().reach(point)

    def expect(self, move):
        super().expect(move)
        if move.do in (*REQUEST_FAULTS, *FAULTS, "lag", "ignore", "terminate", "reset", "upgrade"):
            self.liveness.faulty_until = self.troubled_until + RECOVERS_WITHIN

    def do(self, move):
        by_release = any(worker.code is not TODAY and not worker.dead for worker in self.temporal.workers)
        if by_release and move.do in ("orphan_set", "delete_set"):
            going = (each for each in self.cluster.events if each.state == "terminating")
            self.story.forgotten.update(each.uid for each in going if each.owner == move.arg)
        if move.do == "upgrade":
            self.upgrade(move.arg)
        elif move.do in ("relocate", "cordon"):
            getattr(self.cluster.scheduler, move.do)(move.arg)
        else:
            getattr(self.members if move.do in _OF_MEMBERS else self.operator, move.do)(move.arg)

    def served(self, attempt, point, sent, status, answer):
        """Notes when each removal was decided and last checked, for the auditor."""
        now, run = self.loop.now, attempt.activity.run
        attempt.first_read = attempt.first_read or now
        attempt.listed |= point == "read"
        if attempt.activity.name == "wait_until_ready":
            self._release_planned[run.id] = attempt.worker.code is not TODAY
        if point in ("record", "lease", "patch", "create", "remove"):
            self.say(f"  {run.id}: {point} answers {status}")
            self.counts[f"request {point} {status}"] += 1
        if point in ("record", "lease") and status < 300:
            self.lease_writers.append(attempt.activity.scheduled)
        if point == "remove" and (uid := answer.get("removed")):
            self.counts["pods removed"] += 1
            if attempt.worker.code is not TODAY:
                self._removed_by_release.add(uid)
            self.story.decided[uid] = attempt.activity.scheduled
            self.story.checked[uid] = attempt.first_read if attempt.listed else sent
            self.story.lag = max(self.story.lag, now - attempt.activity.scheduled)
        if run.first in self.operator.restarting:
            self.story.restartable.update(self.story.revisions)
            if point == "remove" and run.open:
                self.operator.restarting.discard(run.first)

    def upgrade(self, overlap):
        """Today's workers take every workflow task from now on. The release's still take activities for a while."""
        if self.temporal.code is TODAY:
            return
        self.counts["upgrades with a rollout open"] += bool(self.operator.open_runs)
        old = [worker for worker in self.temporal.workers if not worker.dead]
        self.temporal.upgrade()
        for _ in range(self.setup.workers):
            self.add_worker()
        self.loop.after(overlap, self._retire, old)

    def _upgrade_now(self):
        self.expect(move := Move("upgrade", 0))
        self.make(move, None)

    def _retire(self, workers):
        for worker in workers:
            worker.running, worker.dead = False, True
        self.upgrading_until = self.loop.now + FAILOVER
        self.operator.note_waiting()
        self.loop.after(FAILOVER, self.operator.note_waiting)
        self.operator.use_new_features()

    # The faults that are not of one request

    def api_down(self, _, seconds):
        self.api_down_until = self.loop.now + seconds

    def temporal_down(self, _, seconds):
        self.server.down_until = self.loop.now + seconds
        for world in self.parent.worlds if self.parent else ():
            world.liveness.faulty_until = max(world.liveness.faulty_until, self.server.down_until + RECOVERS_WITHIN)
            world.operator.note_waiting()

    def stale_pods(self, _, seconds):
        self.stale_until["pods"] = self.loop.now + seconds

    def stale_sets(self, _, seconds):
        self.stale_until["statefulsets"] = self.loop.now + seconds
