"""A `WaveRollout` over three sets: `a`, a soak, an approval, and then `b` and `c` together."""

import asyncio
import math
import time
from contextlib import suppress

from temporalio.service import RPCError

from tests.faults.chaos.patience import PATIENCE, insist, unless_closed
from tests.faults.chaos.person import QUERY_TIMEOUT
from tests.faults.chaos.sets import BAD, NEW, OLD, Sets
from tests.support.audit import Audit
from tests.support.recorder import image_of, state_of

SOAK = 2
# Time for a wave to start that should not.
_HESITATES = 1.5


class Waves(Sets):
    def __init__(self, stage, schedule, cluster, person, dice):
        super().__init__(stage, schedule, cluster, person, dice)
        self._names = ("a", "b", "c")
        self._rolls_back = self._features.failing_wave
        # The short `readyTimeout` of `c` would make a stall of any upset.
        self._upset = ("a", "b")
        self._targets = {name: {"taskQueue": stage.task_queue, "name": name} for name in self._names}
        self._members = (dice.choice(self._upset),)
        self._spec = {"namespace": cluster.namespace}
        self._asked, self._approved = [], []

    async def _choose_change(self):
        a, b, c = self._targets.values()
        self._spec["images"] = {"main": NEW}
        self._person.workflow = "WaveRollout"
        self._person.spec = {
            "name": self._cluster.namespace,
            "template": self._spec,
            "waves": [{"targets": [a], "soak": SOAK}, {"targets": [b, c], "approve": True}],
            "onFailure": "rollback",
        }
        if self._rolls_back:
            c |= {"images": {"main": BAD}, "onStall": "rollback", "readyTimeout": "4s"}
            self._story.undoable |= {NEW, BAD}

    def _input_of(self, name):
        return self._targets[name]

    def _workflow_of(self, name):
        return f"{self._stage.task_queue}/{self._cluster.namespace}/statefulset/{name}"

    def _groups(self):
        return [self._story.about(name) for name in self._names]

    async def meddle(self):
        """A second person approves, whatever the first is doing."""
        first = [pod for name, pod in self._cluster.recorder.pods.items() if name.startswith("a-")]
        is_due = any((image_of(pod), state_of(pod)) == (NEW, "ready") for pod in first)
        if not is_due:
            return
        with suppress(RPCError):  # it asks again in a second
            if (await self._person.handle.query("progress", rpc_timeout=QUERY_TIMEOUT))["reason"] == "AwaitingApproval":
                self._asked.append(time.monotonic())
                await asyncio.sleep(_HESITATES)
                self._approved.append(time.monotonic())
                await self._person.signal("resume", {"wave": 2})

    async def terminated(self):
        """That cancels the targets, and a new rollout is refused while one of them tidies up."""
        deadline = time.monotonic() + PATIENCE
        for name in self._names:
            handle = self._stage.temporal.get_workflow_handle(self._workflow_of(name))
            while (run := await unless_closed(handle.describe)) and run.close_time is None:
                assert time.monotonic() < deadline, f"ending: the parent is terminated, and {name} is still open."
                await asyncio.sleep(0.3)

    async def way_out(self, progress):
        # A Temporal that has just restarted knows of no worker.
        if progress["reason"] == "TargetNotReady" and "No worker answers" in progress["message"]:
            await self._person.start()
            return True
        return False

    async def verdict(self, progress):
        found = await super().verdict(progress)
        events = (await insist(self._cluster.audit)).events
        removals = [each.event for each in Audit(events).removals if each.event.uid not in self._story.outside]
        found += [*self._approval(removals), *self._soak(events), *self._undo_order(removals)]
        self.effects |= {"waves"} if self._approved else set()
        if any(each.owner == "a" and self._story.revisions[each.uid] == NEW for each in removals):
            self.effects |= self._features.names & {"rollback of waves"}
        for name in self._names:
            found += await self._person.replay(self._workflow_of(name))
        return found

    def _approval(self, removals):
        """A run that follows a cancelled one needs its own."""
        starts = [-math.inf, *(end for _, end in self._story.windows("closed"))]
        for going in (each for each in removals if each.owner != "a"):
            start = max(at for at in starts if at < going.earliest)
            if not any(start < at < going.at for at in self._approved):
                yield f"approval: {going.pod} went at {going.at:.3f}, before its wave was approved."

    def _soak(self, events):
        story = self._story
        for asked in self._asked[:1]:
            for pod in (f"a-{ordinal}" for ordinal in range(min(story.values("replicas", "a", 0, asked)))):
                new = (each for each in events if each.pod == pod and story.revisions[each.uid] == NEW)
                ready = min((each.earliest for each in new if each.state == "ready"), default=math.inf)
                if asked - ready < SOAK:
                    yield f"soak: wave 2 awaited approval by {asked:.3f}, and {pod} was updated only at {ready:.3f}."

    def _undo_order(self, removals):
        """The latest wave first."""
        revisions = self._story.revisions
        undone = [each for each in removals if revisions[each.uid] != OLD]
        for first in [each for each in undone if each.owner == "a"][:1]:
            if later := [each.pod for each in undone if each.owner != "a" and each.earliest > first.at]:
                yield f"undo order: {first.pod} was undone at {first.at:.3f}, before {later} of the later wave."
