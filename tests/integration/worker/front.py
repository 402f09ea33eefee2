"""What stands before a production Temporal and the dev server lacks: TLS, client certificates, and a check of keys."""

import asyncio
import ssl
from contextlib import suppress

import trustme
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import RequestReceived

from steadyroll.sandbox.process import LOOPBACK, free_port

NAME = "temporal.test"


class Front:
    def __init__(self, upstream):
        self._upstream, self._port = upstream.split(":"), free_port()
        self._server, self._writers = None, []
        self.address = f"{LOOPBACK}:{self._port}"
        self.authority = trustme.CA()
        self.refused_keys = set()

    async def open(self, *, key_expired=False):
        self.close()
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.set_alpn_protocols(["h2"])
        context.verify_mode = ssl.CERT_REQUIRED
        self.authority.configure_trust(context)
        self.authority.issue_cert(NAME).configure_cert(context)

        async def serve(reader, writer):
            self._writers.append(writer)
            with suppress(OSError):
                await (self._refuse if key_expired else self._forward)(reader, writer)

        self._server = await asyncio.start_server(serve, LOOPBACK, self._port, ssl=context)

    def close(self):
        if self._server:
            self._server.close()
        while self._writers:
            self._writers.pop().transport.abort()

    async def _forward(self, reader, writer):
        async def pipe(source, sink):
            with suppress(OSError):
                while data := await source.read(2**16):
                    sink.write(data)
            sink.close()

        replies, requests = await asyncio.open_connection(*self._upstream)
        self._writers.append(requests)
        await asyncio.gather(pipe(reader, requests), pipe(replies, writer))

    async def _refuse(self, reader, writer):
        unauthenticated = [(":status", "200"), ("content-type", "application/grpc"), ("grpc-status", "16")]
        connection = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
        connection.initiate_connection()
        while data := await reader.read(2**16):
            for event in connection.receive_data(data):
                if isinstance(event, RequestReceived):
                    self.refused_keys.add(dict(event.headers).get("authorization"))
                    connection.send_headers(event.stream_id, unauthenticated, end_stream=True)
            writer.write(connection.data_to_send())
