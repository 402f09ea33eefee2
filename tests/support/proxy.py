"""A proxy on loopback, in front of the sandbox's API server, that fails on request."""

import asyncio
import json
import math
import re
import ssl
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace

import aiohttp
from aiohttp import web
from yarl import URL

from steadyroll.sandbox.api import Access
from steadyroll.sandbox.process import LOOPBACK, free_port, temporary_folder
from tests.support.waiting import until

_TO_A_POD = re.compile(r"/api/v1/namespaces/([^/]+)/pods/https?%3A([^%/]+)%3A\d+/proxy/(.*)")


@dataclass
class Request:
    """`method` is WATCH for a watch. `path` has the query. `status` is the API server's, once it has answered.

    `sender` is the name that was given to `kubeconfig_for`, and `at` is when it reached the proxy.
    """

    method: str
    path: str
    body: bytes
    status: int | None = None
    sender: str = ""
    at: float = field(default_factory=time.monotonic, compare=False)


@dataclass
class Rule:
    """Applies `times` times, or until lifted. `method` and `path` are regular expressions; `path` matches anywhere."""

    fault: str
    method: str
    path: str
    times: float
    reply: tuple[int, str, str, dict | None] | None = None
    hits: list[Request] = field(default_factory=list)
    lifted: asyncio.Event = field(default_factory=asyncio.Event)

    def covers(self, request):
        if self.lifted.is_set() or len(self.hits) >= self.times:
            return False
        return bool(re.fullmatch(self.method, request.method) and re.search(self.path, request.path))

    async def hit(self, count=1):
        """Wait until it has applied `count` times, and return that request."""
        await until(lambda: len(self.hits) >= count, show=lambda: self, interval=0.01)
        return self.hits[count - 1]

    def lift(self):
        """Stop applying, and let held requests go on."""
        self.lifted.set()


class FaultProxy:
    """Whoever uses `kubeconfig` talks plain HTTP to the proxy, with the rights of the `upstream` kubeconfig."""

    def __init__(self, upstream):
        self._access = Access.read(upstream)
        self._rules = []
        self._watches = {}
        self._handlers = set()
        self.requests = []
        # No container runs in the sandbox. By namespace, `await answer(request, pod, path)` gives a pod's HTTP status.
        self.pod_servers = {}

    async def __aenter__(self):
        self._stack = AsyncExitStack()
        self._upstream = await self._stack.enter_async_context(self._session())
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        self._port, self._folder = free_port(), self._stack.enter_context(temporary_folder())
        await web.TCPSite(runner, LOOPBACK, self._port).start()
        self.kubeconfig = self.kubeconfig_for("unused")
        return self

    async def __aexit__(self, *_):
        for handler in self._handlers:
            handler.cancel()
        await self._stack.aclose()

    def kubeconfig_for(self, sender):
        """One more kubeconfig, whose requests can be told from the others."""
        access = replace(self._access, server=f"http://{LOOPBACK}:{self._port}", token=sender, authority="")
        return access.write(self._folder / f"{sender}.kubeconfig")

    @property
    def writes(self):
        return [request for request in self.requests if request.method not in ("GET", "WATCH")]

    def drop_reply(self, method, path, *, times=1):
        """Let the request land, then close the connection with no reply."""
        return self._add("drop", method, path, times)

    def hold(self, method, path, *, times=1):
        """Keep the request back until the rule is lifted. It then lands, even if its sender has gone."""
        return self._add("hold", method, path, times)

    def answer(
        self, method, path, status, message="Refused by the proxy.", *, html=False, times=math.inf, headers=None
    ):
        """Reply in the API server's place, with a Status or, as a load balancer would, with HTML."""
        body = f"<html><body>{message}</body></html>" if html else json.dumps(_status(status, message))
        reply = (status, body, "text/html" if html else "application/json", headers)
        return self._add("answer", method, path, times, reply)

    def refuse(self, path=""):
        """Cut every watch, and close each connection unanswered, until the rule is lifted."""
        self.cut_watches(path)
        return self._add("refuse", ".*", path, math.inf)

    def swallow_events(self, path=""):
        """Keep watches open, present and future ones, and lose their events until the rule is lifted."""
        return self._add("swallow", "WATCH", path, math.inf)

    def cut_streams(self, path=""):
        """Close each watch in the middle of its next event, until the rule is lifted."""
        return self._add("cut", "WATCH", path, math.inf)

    def cut_watches(self, path=""):
        """Close the open watches abruptly. Returns how many there were."""
        transports = [transport for transport, request in self._watches.items() if re.search(path, request.path)]
        for transport in transports:
            transport.abort()
        return len(transports)

    def expire_watches(self, path="", *, times=1):
        """Cut the open watches, and answer the next with the 410 event of a resource version that is too old."""
        event = json.dumps(
            {"type": "ERROR", "object": _status(410, "too old resource version") | {"reason": "Expired"}}
        )
        self.cut_watches(path)
        return self._add("answer", "WATCH", path, times, (200, event + "\n", "application/json", None))

    def _session(self):
        access = self._access
        trust = ssl.create_default_context(cadata=access.authority) if access.authority else True
        return aiohttp.ClientSession(
            access.server,
            headers={"Authorization": f"Bearer {access.token}"},
            connector=aiohttp.TCPConnector(ssl=trust, limit=0),  # each watch keeps a connection
            timeout=aiohttp.ClientTimeout(total=None),
            read_bufsize=2**22,
        )

    def _add(self, *rule):
        self._rules.append(Rule(*rule))
        return self._rules[-1]

    def _apply(self, fault, request):
        rule = next((rule for rule in self._rules if rule.fault == fault and rule.covers(request)), None)
        if rule:
            rule.hits.append(request)
        return rule

    async def _handle(self, incoming):
        watching = incoming.query.get("watch", "").lower() in ("true", "1")
        sender = incoming.headers.get("Authorization", "").removeprefix("Bearer ")
        request = Request("WATCH" if watching else incoming.method, incoming.raw_path, b"", sender=sender)
        handler = asyncio.create_task(self._respond(incoming, incoming.transport, request))
        self._handlers.add(handler)
        handler.add_done_callback(self._handlers.discard)
        # A watch ends when its client goes. Any other request still lands.
        return await (handler if watching else asyncio.shield(handler))

    async def _respond(self, incoming, transport, request):
        try:
            with suppress(aiohttp.ClientError, ConnectionError):
                request.body = await incoming.read()
                if (response := await self._serve(incoming, transport, request)) is not None:
                    return response
            if transport:
                transport.abort()
            return web.Response()
        finally:
            self._watches.pop(transport, None)

    async def _serve(self, incoming, transport, request):
        """The response, or None to close the connection without one."""
        watching = request.method == "WATCH"
        self.requests.append(request)
        if self._apply("refuse", request):
            return None
        if rule := self._apply("hold", request):
            await rule.lifted.wait()
        if rule := self._apply("answer", request):
            status, body, kind, headers = rule.reply
            return web.Response(status=status, text=body, content_type=kind, headers=headers)
        if (to := _TO_A_POD.fullmatch(request.path)) and to[1] in self.pod_servers:
            request.status = await self.pod_servers[to[1]](request, to[2], to[3])
            return None if self._apply("drop", request) else web.Response(status=request.status)
        if watching:
            self._watches[transport] = request
        headers = {
            key: incoming.headers[key] for key in ("Accept", "Content-Type", "User-Agent") if key in incoming.headers
        }
        url = URL(incoming.raw_path, encoded=True)
        async with self._upstream.request(incoming.method, url, data=request.body or None, headers=headers) as reply:
            request.status = reply.status
            if self._apply("drop", request):
                return None
            headers = {key: reply.headers[key] for key in ("Content-Type", "Retry-After") if key in reply.headers}
            if not watching:
                return web.Response(status=reply.status, body=await reply.read(), headers=headers)
            stream = web.StreamResponse(status=reply.status, headers=headers)
            await stream.prepare(incoming)
            async for line in reply.content:
                if self._apply("cut", request):
                    await stream.write(line[: len(line) // 2])
                    return None
                if not self._apply("swallow", request):
                    await stream.write(line)
            return stream


def _status(code, message):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message}
