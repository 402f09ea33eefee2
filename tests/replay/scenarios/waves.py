"""Two waves over several runs, with a soak, an approval, and a pause that reaches a child."""

from tests.support.waves import child_of, start_waves

SHORT_HISTORY = True


async def play(stage):
    where = stage.cluster, stage.temporal, stage.worker.task_queue
    for name in ("staging", "eu"):
        await stage.cluster.make_set(name, 1)
    production = {"targets": [{"name": "eu", "paused": True}], "approve": True}
    run = await start_waves(*where, {"targets": ["staging"], "soak": "2s"}, production)
    await run.until(reason="AwaitingApproval")
    await run.signal("resume", {"wave": 2})
    await run.until("eu. It is Paused (Paused)")
    await run.signal("pause", "incident")
    await run.until(phase="Paused")
    await run.signal("resume")
    await run.until(reason="RollingWave")
    await child_of(*where, "eu").signal("resume")
    await run.ends("Completed")
    return run.handle
