"""A TCP relay, through which pods reach a server on loopback. A test can close one, to take that server away."""

import asyncio
from contextlib import suppress


class Relay:
    def __init__(self, host, server, port=0):
        self._host, self._port = host, port
        self._server = server.rsplit(":", 1)
        self._writers = []

    async def __aenter__(self):
        await self.open()
        return self

    async def __aexit__(self, *_):
        await self.close()

    @property
    def address(self):
        return f"{self._host}:{self._port}"

    async def open(self):
        self._listener = await asyncio.start_server(self._serve, self._host, self._port)
        self._port = self._listener.sockets[0].getsockname()[1]

    async def close(self):
        self._listener.close()
        while self._writers:
            self._writers.pop().transport.abort()

    async def _serve(self, client_reader, client_writer):
        self._writers.append(client_writer)
        server_reader, server_writer = await asyncio.open_connection(*self._server)
        await asyncio.gather(_copy(client_reader, server_writer), _copy(server_reader, client_writer))


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()
