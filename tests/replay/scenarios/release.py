"""A release hands back a set that a skipped pod left on OnDelete."""


async def play(stage):
    await stage.cluster.make_set("cache", 2, strategy="RollingUpdate")
    first = await stage.roll(images={"main": "app:v2"}, maintenance=[0], waitForMaintenance=False)
    await first.ends("CompletedWithSkips")
    await stage.cluster.delete("pods", "cache-0")
    await stage.cluster.wait_ready("cache", image="app:v2")
    run = await stage.roll(release=True)
    await run.ends("Completed", reason="Released")
    return run.handle
