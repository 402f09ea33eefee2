"""A gate fails, times out and passes, and is read again an interval after the replacement."""

from tests.support.prometheus import PrometheusServer


async def play(stage):
    await stage.cluster.make_set("cache", 2)
    await stage.cluster.set_image("cache", "app:v2")
    async with PrometheusServer.start() as prometheus:
        await stage.start_worker("--prometheus", prometheus.url)
        run = await stage.roll(gates=[{"prometheus": "errors", "atMost": 1, "interval": "1s", "timeout": "1s"}])
        await run.until(reason="GateTimeout")
        await prometheus.set("errors", 0)
        await run.ends("Completed")
    return run.handle
