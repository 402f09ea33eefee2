"""A takeover, a pod that steadyroll creates, Deferred, and the hand-back."""


async def play(stage):
    await stage.cluster.make_set("cache", 2, strategy="RollingUpdate", policy="OrderedReady", claims=["data"])
    await stage.cluster.drain("cache-0")
    run = await stage.roll(images={"main": "app:v2"}, maintenance=[0])
    await run.until(phase="Deferred")
    await stage.cluster.undrain("cache-0")
    await stage.cluster.wait_pod("cache-0")
    await run.signal("remove_maintenance", 0)
    await run.ends("Completed")
    return run.handle
