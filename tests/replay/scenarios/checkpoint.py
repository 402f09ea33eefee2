"""A checkpoint pauses the rollout, and a person resumes it."""


async def play(stage):
    await stage.cluster.make_set("cache", 2)
    await stage.cluster.set_image("cache", "app:v2")
    run = await stage.roll(pauseAfter=[1], last=[1])
    await run.until(reason="Checkpoint")
    await run.signal("resume")
    await run.ends("Completed")
    return run.handle
