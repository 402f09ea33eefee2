"""Every signal, a delay that a signal cuts short, and each kind of bad signal."""


async def play(stage):
    await stage.cluster.make_set("cache", 3)
    run = await stage.roll(images={"main": "app:v2"}, delay="1h")
    await run.until(reason="Delay")
    await run.signal("pause", "a look")
    await run.signal("add_maintenance", {"pods": [0, 1], "duration": "2h", "reason": "disk swap"})
    await run.until(phase="Paused", skipped=["cache-0", "cache-1"])
    await run.signal("remove_maintenance", 1)
    for name, payload in [("add_maintenance", 7), ("configure", {"delay": "soon"}), ("pasue", None)]:
        await run.signal(name, payload)
        await run.until(reason="BadSignal", pendingSignals=0)
    await run.signal("configure", {"delay": 0})
    await run.signal("resume")
    await run.ends("CompletedWithSkips")
    return run.handle
