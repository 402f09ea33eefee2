"""A second rollout finds the Lease held, and reports its failure."""


async def play(stage):
    await stage.cluster.make_set("cache", 2)
    first = await stage.roll(restart=True, paused=True)
    await first.until(phase="Paused")
    second = await stage.roll()
    await second.ends("Failed", reason="LeaseHeld")
    return second.handle
