"""`/metrics`, `/livez` and `/readyz`, on the address of `--listen`."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from steadyroll.telemetry.health import Health
from steadyroll.telemetry.metrics import Metrics


class CannotListen(Exception):
    pass


@asynccontextmanager
async def listening(host: str, port: int, health: Health, metrics: Metrics) -> AsyncIterator[None]:
    async def live(_: web.Request) -> web.Response:
        """The activities' own event loop answers, so a worker that hangs does not. No restart cures an outage."""
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        problems = health.problems
        return web.Response(status=503 if problems else 200, text="\n".join([*(problems or ["ok"]), ""]))

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=await metrics.text(), headers={"Content-Type": "text/plain; version=0.0.4"})

    app = web.Application()
    app.add_routes([web.get("/livez", live), web.get("/readyz", ready), web.get("/metrics", scrape)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise CannotListen(f"Cannot listen on {host}:{port}: {why}. Give --listen another address.") from None
        yield
    finally:
        await runner.cleanup()
