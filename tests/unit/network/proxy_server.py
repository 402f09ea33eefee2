"""A CONNECT or SOCKS5 proxy. Whatever name it is asked for, it leads to one loopback port."""

import asyncio
import base64
import re
from contextlib import suppress

from steadyroll.sandbox.process import LOOPBACK, free_port

LOGIN = "me:hunter2%2F"


class ProxyServer:
    """It wants the user and password in `LOGIN`. `asked` has the names and ports that it was asked for."""

    def __init__(self, upstream_port, scheme="http"):
        self._scheme = scheme
        self._upstream, self._port, self._writers, self._server = upstream_port, free_port(), [], None
        self.address, self.asked = f"{LOOPBACK}:{self._port}", set()

    def url(self, login=LOGIN):
        return f"{self._scheme}://{login}@{self.address}"

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, LOOPBACK, self._port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        while self._writers:
            self._writers.pop().transport.abort()

    async def _serve(self, reader, writer):
        async def pipe(source, sink):
            with suppress(OSError):
                while data := await source.read(2**16):
                    sink.write(data)
            sink.close()

        self._writers.append(writer)
        with suppress(OSError, EOFError):
            greet = {(b"\5", "socks5"): self._socks, (b"C", "http"): self._connect}
            if (shake := greet.get((await reader.readexactly(1), self._scheme))) and await shake(reader, writer):
                replies, requests = await asyncio.open_connection(LOOPBACK, self._upstream)
                self._writers.append(requests)
                await asyncio.gather(pipe(reader, requests), pipe(replies, writer))
        writer.close()

    async def _connect(self, reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        login = re.search(r"(?i)proxy-authorization: basic (\S+)", head)
        if not login or base64.b64decode(login[1]) != b"me:hunter2/":
            writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            return False
        self.asked.add(head.split()[1])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return True

    async def _socks(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await counted()
        writer.write(b"\5\2")
        await reader.readexactly(1)
        if (await counted(), await counted()) != (b"me", b"hunter2/"):
            writer.write(b"\1\1")
            return False
        writer.write(b"\1\0")
        assert await reader.readexactly(4) == b"\5\1\0\3", "the proxy, not the client, resolves the name"
        self.asked.add(f"{(await counted()).decode()}:{int.from_bytes(await reader.readexactly(2))}")
        writer.write(b"\5\0\0\1" + bytes(6))
        return True
