"""A rollout that Kubernetes did by itself is undone."""


async def play(stage):
    await stage.cluster.make_set("cache", 1, strategy="RollingUpdate")
    await stage.cluster.set_image("cache", "app:v2")
    await stage.cluster.wait_ready("cache", image="app:v2")
    run = await stage.roll(undo=True)
    await run.ends("Completed", replaced=1)
    return run.handle
