"""Holds a rollout up for long enough that it may rest, and judges how soon it would notice a dead worker, and wakes."""

import asyncio
import math
import time

from tests.faults.chaos.patience import insist, unless_closed
from tests.support.recorder import state_of

# As the guarantees say: a wait rests after 30 s, but with a pod in flight another worker takes over within 10 s.
_QUIET, _FAILOVER = 30, 10
# For a loaded machine. It is less than the 30 s after which a rollout at rest plans unprompted.
_SLACK = 25


class Rests:
    def __init__(self, stage, cluster, person, to=None):
        """`to` is the workflow to watch, if that is not the person's own."""
        self._stage, self._cluster, self._person, self._to = stage, cluster, person, to
        self.problems, self.effects = [], set()

    async def sit_out(self, lift):
        """Awaits `lift()` once the rollout rests, or has had the time to."""
        began, wait = time.monotonic(), None
        while time.monotonic() < began + _QUIET + _SLACK and not (wait and wait[1] > _FAILOVER):
            await asyncio.sleep(2)
            going = self._going()
            if (waits := await self._waits()) is None:
                return await lift()
            wait = max(waits, key=lambda each: each[1], default=None)
            await insist(self._cluster.recorder.sync)
            if wait and wait[1] > _FAILOVER and (going := going & self._going()):
                self.problems.append(f"failover: it takes {wait[1]:.0f} s, though {sorted(going)} is being replaced.")
        rests = wait and wait[1] > _FAILOVER
        self._person.note(f"the rollout {'rests' if rests else 'does not rest'}")
        self.effects |= {"long wait"} if rests else {"stuck pod"} if self._going() else set()
        is_held = rests or (wait and self._going())
        await lift()
        return await self._see_wake(wait, began) if is_held else None

    async def _see_wake(self, wait, began):
        """Only a fault of a process may cost it the heartbeat timeout."""
        lifted = time.monotonic()
        while True:
            asked = time.monotonic()
            if wait not in (await self._waits() or ()):
                return self._person.note("the rollout wakes")
            blow = max((at for at, _ in self._stage.notes if at > began), default=-math.inf)
            if asked > max(lifted, blow + wait[1]) + _SLACK:
                return self.problems.append(f"waking: it could go on at {lifted:.3f}, and still waited at {asked:.3f}.")
            await asyncio.sleep(1)

    async def _waits(self):
        """The ID and the heartbeat timeout of each activity that Temporal has open. None if the rollout is not."""
        handle = self._stage.temporal.get_workflow_handle(self._to) if self._to else self._person.handle
        if not (run := await unless_closed(handle.describe)) or run.close_time:
            return None
        pending = run.raw_description.pending_activities
        return [(each.activity_id, each.activity_options.heartbeat_timeout.seconds) for each in pending]

    def _going(self):
        pods, outside = self._cluster.recorder.pods.items(), self._person.story.outside
        return {name for name, pod in pods if state_of(pod) == "terminating" and pod["metadata"]["uid"] not in outside}
