"""Cancelled in a delay."""


async def play(stage):
    await stage.cluster.make_set("cache", 2)
    run = await stage.roll(restart=True, delay="1h")
    await run.until(reason="Delay")
    await run.handle.cancel()
    await run.ends("Cancelled")
    return run.handle
