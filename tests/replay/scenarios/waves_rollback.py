"""A failure in the second wave: a sibling is cancelled, and what was changed is undone."""

from tests.support.waves import start_waves


async def play(stage):
    for name in ("staging", "eu"):
        await stage.cluster.make_set(name, 2)
    where, production = (
        (stage.cluster, stage.temporal, stage.worker.task_queue),
        [{"name": "eu", "delay": "1h"}, "gone"],
    )
    run = await start_waves(*where, ["staging"], production, onFailure="rollback")
    await run.ends("RolledBack")
    return run.handle
