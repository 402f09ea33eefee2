"""A signal that makes no sense pauses the children, and a cancellation ends one that has continued as new."""

from tests.support.waves import child_of, start_waves

SHORT_HISTORY = True


async def play(stage):
    where = stage.cluster, stage.temporal, stage.worker.task_queue
    await stage.cluster.make_set("cache", 2)
    run = await start_waves(*where, [{"name": "cache", "delay": "1h"}])
    await stage.cluster.wait_pod("cache-1", "ready", image="app:v2")
    await run.signal("halt")
    await run.until(reason="BadSignal")
    await run.handle.cancel()
    await run.ends("Cancelled", replaced=1)
    child = await child_of(*where).handle.describe()
    assert child.close_time
    assert child.run_id != child.raw_info.first_run_id
    return run.handle
