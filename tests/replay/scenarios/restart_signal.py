"""The signal restart in the middle of a restart, with a value in the input that is not in its plain form."""


async def play(stage):
    await stage.cluster.make_set("cache", 2)
    run = await stage.roll(restart=True, delay="1h", onStall="Wait")
    await run.until(reason="Delay")
    await run.signal("restart")
    await run.signal("configure", {"delay": 0})
    await run.ends("Completed", replaced=3)
    return run.handle
