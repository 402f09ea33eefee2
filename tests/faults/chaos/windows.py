"""The `windows` of a schedule. They are whole minutes, so nobody waits for one: a person opens and closes them."""

import asyncio
import math
import time
from datetime import UTC, datetime, timedelta


def _hours(start, end):
    now = datetime.now(UTC)
    return [f"{now + timedelta(hours=start):%H:%M}-{now + timedelta(hours=end):%H:%M} UTC"]


class Windows:
    """`spec` is the input of a successor, and `to` the workflow to signal, if that is not the person's own."""

    def __init__(self, window, spec, person, dice, to=None):
        self._spec, self._person, self._dice, self._to = spec, person, dice, to
        # Each time in which a turn may begin.
        self.spans = [] if window == "closed" else [(-math.inf, math.inf)]
        self.has_held = False
        if window:
            spec["windows"] = _hours(11, 13) if window == "closed" else _hours(-3, 3)

    async def close(self):
        """During a pause."""
        self.spans[-1] = (self.spans[-1][0], time.monotonic())
        await self._configure(_hours(11, 13))

    async def open(self):
        """Once the rollout has had time to remove a pod that it should not. They are lifted or replaced."""

        def is_held(progress):
            rows = (row for wave in progress.get("waves") or () for row in wave["targets"])
            return any(each["reason"] == "OutsideWindow" for each in (progress, *rows))

        # It may have nothing left that needs a window. But a wave's target must be there to get the signal.
        if is_held(await self._person.wait_for(is_held, at_most=None if self._to else 8)):
            self.has_held = True
            await asyncio.sleep(1)
        self.spans.append((time.monotonic(), math.inf))
        await self._configure(self._dice.choice(([], _hours(-3, 3))))

    async def _configure(self, windows):
        self._spec["windows"] = windows
        await self._person.signal("configure", {"windows": windows}, to=self._to)
