"""A chosen pod waits for a window, which is then lifted."""

from datetime import UTC, datetime, timedelta


async def play(stage):
    await stage.cluster.make_set("cache", 2, pod_labels={"zone": "a"})
    closed = f"{datetime.now(UTC) + timedelta(days=3):%a} 01:00-02:00 UTC"
    run = await stage.roll(restart=True, only=[0], zoneLabel="zone", windows=[closed])
    await run.until(reason="OutsideWindow")
    await run.signal("configure", {"windows": [], "reason": "an emergency"})
    await run.ends("Completed", replaced=1)
    return run.handle
