"""Receives a worker's notifications on loopback.

async with Receiver() as receiver:
    await start_worker("--notify-file", receiver.file_in(cluster.folder))
    ...
    stalled = await receiver.wait_for(phase="Stalled")
    assert receiver.messages == [stalled]
"""

import asyncio
import secrets

from aiohttp import web

from tests.support.waiting import until


class Receiver:
    """`messages` has the JSON of each POST that it accepted, and `requests` has every request."""

    def __init__(self):
        self.messages, self.requests = [], []
        # The part of the address that must never show anywhere.
        self.secret = secrets.token_hex(8)
        # It answers the next requests with these, and then with 200.
        self.statuses = []
        # Clear it, and requests hang until it is set.
        self.answering = asyncio.Event()
        self.answering.set()

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._receive)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/hooks/{self.secret}"
        return self

    async def __aexit__(self, *_):
        self.answering.set()
        await self._runner.cleanup()

    def file_in(self, folder):
        """The path of a file for --notify-file."""
        path = folder / f"notify-{self._runner.addresses[0][1]}.txt"
        path.write_text(f"{self.url}\n")
        return str(path)

    async def wait_for(self, **fields):
        """The first message with these fields."""

        def found():
            return next((each for each in self.messages if fields.items() <= each.items()), None)

        await until(found, show=lambda: self.messages)
        return found()

    async def _receive(self, request):
        message = await request.json()
        self.requests.append(request)
        await self.answering.wait()
        status = self.statuses.pop(0) if self.statuses else 200
        if status < 300:
            self.messages.append(message)
        return web.Response(status=status, text="ok")
