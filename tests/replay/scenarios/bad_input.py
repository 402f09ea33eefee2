"""A misspelt field."""


async def play(stage):
    run = await stage.roll(dealy="1s")
    await run.ends("Failed", reason="InvalidInput")
    return run.handle
