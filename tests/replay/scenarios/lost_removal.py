"""The worker dies in a removal, which lands all the same."""


async def play(stage):
    await stage.cluster.make_set("cache", 2)
    held = stage.proxy.hold("POST", "/eviction")
    run = await stage.roll(restart=True)
    await held.hit()
    stage.worker.kill()
    held.lift()
    await stage.worker.start()
    await run.ends("Completed")
    return run.handle
