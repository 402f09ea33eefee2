"""A plain rollout with a delay."""


async def play(stage):
    await stage.cluster.make_set("cache", 2, labels={"rollout-delay": "2s"})
    await stage.cluster.set_image("cache", "app:v2")
    run = await stage.roll()
    await run.ends("Completed")
    return run.handle
