"""A group, with a soak and a checkpoint between its sets."""


async def play(stage):
    for name in ("zone-a", "zone-b"):
        await stage.cluster.make_set(name, 1, labels={"rollout-group": "db"})
        await stage.cluster.set_image(name, "app:v2")
    run = await stage.roll(group="db", setDelay="3s", pauseAfter=["set"])
    await run.until(reason="Checkpoint")
    await run.signal("resume")
    await run.ends("Completed", updated=2)
    return run.handle
