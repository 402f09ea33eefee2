"""A rollout over several runs, one of which begins in a delay."""

SHORT_HISTORY = True


async def play(stage):
    await stage.cluster.make_set("cache", 2)
    run = await stage.roll(restart=True, delay="3s")
    await run.ends("Completed")
    assert (await run.handle.describe()).run_id != run.handle.first_execution_run_id
    return run.handle
