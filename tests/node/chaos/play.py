"""One rollout with its faults. A fault counts only if it is seen to hit while the rollout is open."""

import asyncio
import time
from contextlib import suppress

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.service import RPCError

from steadyroll.sandbox.programs import program
from steadyroll.statefulset.activity_types import DELETE_PODS
from tests.node.chaos.schedule import FREEZE, KILL, LONG_FREEZE, REMOVED, REMOVING, TO_ANOTHER, TO_NEXT
from tests.node.databases.database import PATIENCE, attempt
from tests.support import rollouts
from tests.support.recorder import state_of

POLL = 0.03


class Closed(Exception):
    """The rollout ended before a fault could hit it."""


def _same_attempt(now, before):
    return now is not None and (now.activity_id, now.attempt) == (before.activity_id, before.attempt)


class Play:
    def __init__(self, bench, etcd, service, faults):
        self.bench, self.etcd, self.service, self.faults = bench, etcd, service, faults
        # Each is a time, a kind of fault, and what it hit.
        self.hits = []
        self._old = {name: pod["metadata"]["uid"] for name, pod in bench.cluster.recorder.pods.items()}
        self._gone = {}  # when each old pod was first seen to be going, in that order
        self._away = set()
        self._moving = asyncio.Lock()

    async def roll(self):
        """Returns when the rollout has closed and both workers are back."""
        bench = self.bench
        self._run = await rollouts.start(bench.cluster, bench.temporal, bench.task_queue, name=self.etcd.name)
        async with asyncio.TaskGroup() as group:
            self._result = group.create_task(self._run.result(PATIENCE))
            for fault in self.faults:
                group.create_task(self._inflict(fault))
        progress = self._result.result()
        assert progress["phase"] == "Completed", progress

    async def _inflict(self, fault):
        with suppress(Closed):
            await self._until(lambda: self._has_reached(fault.turn, fault.moment))
            await asyncio.sleep(fault.lag)
            await (self._stop_worker if fault.kind in (KILL, FREEZE, LONG_FREEZE) else self._move_leader)(fault)

    async def _until(self, condition):
        while not self._result.done():
            if answer := await condition():
                return answer
            await asyncio.sleep(POLL)
        raise Closed

    async def _has_reached(self, turn, moment):
        gone = self._removed()
        if moment == REMOVING:
            # A removal can begin and end between two looks.
            return len(gone) >= turn or (
                len(gone) == turn - 1
                and all(map(self._serves_again, gone))
                and any(each.activity_type.name == DELETE_PODS for each in (await self._activities()).values())
            )
        return len(gone) >= turn and (moment == REMOVED or self._serves_again(gone[turn - 1]))

    def _removed(self):
        for name, uid in self._old.items():
            pod = self.bench.cluster.recorder.pods.get(name)
            if not pod or pod["metadata"]["uid"] != uid or state_of(pod) == "terminating":
                self._gone.setdefault(name, time.monotonic())
        return list(self._gone)

    def _serves_again(self, member):
        pod = self.bench.cluster.recorder.pods.get(member)
        return pod and pod["metadata"]["uid"] != self._old[member] and self.service.serves(member, self._gone[member])

    async def _activities(self):
        """By worker, the activity of the rollout that Temporal says it runs."""
        try:
            pending = (await self._run.handle.describe()).raw_description.pending_activities
        except RPCError:
            return {}
        return {
            worker: each
            for each in pending
            for worker in self.bench.workers
            if each.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
            and each.last_worker_identity.startswith(f"{worker.process.pid}@")
        }

    async def _stop_worker(self, fault):
        async def at_work():
            return next((each for each in (await self._activities()).items() if each[0] not in self._away), None)

        worker, activity = await self._until(at_work)
        began, kind = time.monotonic(), fault.kind
        self._away.add(worker)
        if kind == KILL:
            worker.kill()
            await asyncio.sleep(fault.seconds)
            await worker.start()
        else:
            worker.freeze()
            await asyncio.sleep(fault.seconds)
            # The next attempt may have gone to a poll that the frozen worker left open.
            if kind == LONG_FREEZE and _same_attempt((await self._activities()).get(worker), activity):
                kind = FREEZE  # Temporal has not given up on it.
            worker.thaw()
        self._away.remove(worker)
        self.hits.append((began, kind, f"in {activity.activity_type.name}, for {fault.seconds} s"))

    async def _move_leader(self, fault):
        async def moved():
            gone = self._removed()
            up = [each for each in self.etcd.members if each not in gone or self._serves_again(each)]
            leads = await asyncio.gather(*(attempt(self.etcd.leads(each), 1) for each in up))
            leader = next((each for each, does in zip(up, leads, strict=True) if does), None)
            followers = [each for each in up if each != leader]
            # The followers go from the highest ordinal down.
            is_next = [each for each in followers if each not in gone][-1:]
            if not leader or not followers:
                return False
            wanted = [each for each in followers if (each in is_next) == (fault.kind == TO_NEXT)] or followers
            successor = wanted[fault.pick % len(wanted)]
            if not await attempt(self._etcdctl_move_leader(leader, successor), 10):
                return False
            if not self._result.done():
                kind = TO_NEXT if successor in is_next else TO_ANOTHER
                self.hits.append((time.monotonic(), kind, f"from {leader} to {successor}"))
            return True

        async with self._moving:
            await self._until(moved)

    async def _etcdctl_move_leader(self, leader, successor):
        """It returns only once the successor leads."""
        member_id = int((await self.etcd.status(successor))["header"]["member_id"])
        process = await asyncio.create_subprocess_exec(
            (await program("etcd")).with_name("etcdctl"),
            *(f"--endpoints={self.etcd.address(leader)}:2379", "move-leader", f"{member_id:x}"),
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
        )
        return await process.wait() == 0
