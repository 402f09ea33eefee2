"""A replacement crashes, and the former template is restored."""


async def play(stage):
    await stage.cluster.make_set("cache", 2, strategy="RollingUpdate")
    run = await stage.roll(images={"main": "app:crash"}, readyTimeout="1s", onStall="rollback")
    await run.ends("RolledBack")
    return run.handle
