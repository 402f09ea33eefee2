"""100 targets in 5 waves: what the parent adds to each wave's time, and to its own history while it waits.

One worker runs the parent and every child. Each target is a set of two pods, with a delay of 3 s. A wave lasts from the
end of the wave before it, or the parent's start, until its last child ends, or the parent does. A child lasts from its
start to its end. All those times are Temporal's. The parent waits from when it begins to watch a wave's children until
the first one ends.
"""

import asyncio

from temporalio.api.enums.v1 import EventType

from bench.figure import Figure
from bench.rig import PATIENCE, rig
from tests.support.waves import child_of, start_waves

WAVES = 5
STARTED = EventType.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED
ENDED = EventType.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED
WATCHES = EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED


async def run(sandbox, targets=100):
    async with rig(sandbox) as made:
        where = made.cluster, made.temporal, made.task_queue
        waves = [[f"set{wave}x{number}" for number in range(targets // WAVES)] for wave in range(WAVES)]
        await made.start_worker()
        for names in waves:
            await asyncio.gather(*(made.cluster.make_set(name, 2) for name in names))
        parent = await start_waves(*where, *waves, template={"delay": "3s"})
        assert (await parent.result(PATIENCE))["updated"] == 2 * targets
        whole, events = await parent.handle.describe(), await parent.events()
        began, added = whole.start_time, []
        for names in waves:
            children = [await child_of(*where, name).handle.describe() for name in names]
            ended = whole.close_time if names is waves[-1] else max(each.close_time for each in children)
            added.append((ended - began - max(each.close_time - each.start_time for each in children)).total_seconds())
            began = ended

    name = f"{targets} targets in {WAVES} waves"
    yield Figure(f"{name}, time beyond a wave's slowest child, mean", sum(added) / WAVES, "s")
    yield Figure(f"{name}, time beyond a wave's slowest child, worst", max(added), "s", at_most=2)
    yield Figure(f"{name}, events added while it waits", _while_waiting(events, len(waves[0])), "events", at_most=0)
    yield Figure(f"{name}, events in all", len(events), "events")


def _while_waiting(events, width):
    kinds, count = [each.event_type for each in events], 0
    starts = [at for at, kind in enumerate(kinds) if kind == STARTED]
    for last_start in starts[width - 1 :: width]:
        count += kinds.index(ENDED, last_start) - kinds.index(WATCHES, last_start) - 1
    return count
