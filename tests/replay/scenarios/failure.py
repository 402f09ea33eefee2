"""A replacement never turns Ready, and the rollout fails."""


async def play(stage):
    await stage.cluster.make_set("cache", 2)
    await stage.cluster.set_image("cache", "app:hang")
    run = await stage.roll(readyTimeout="1s", onStall="fail")
    await run.ends("Failed", reason="FailedOnStall")
    return run.handle
