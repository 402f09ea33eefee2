"""The real `Api`, over a network that loses, delays and repeats requests, and whose watches lag."""

import asyncio
import functools
from collections import deque
from contextlib import asynccontextmanager
from types import SimpleNamespace
from urllib.parse import unquote

from pydantic_core import to_json

from steadyroll.kube.errors import Unreachable
from tests.faults.simulation.server import parts_of, serve
from tests.faults.simulation.temporal import ATTEMPT

# The stated limit: a request lands within this time of its last check, or never.
LANDS_WITHIN = 30
_BAD_GATEWAY = (502, b"<html>Bad Gateway</html>")
_TIMED_OUT = (500, to_json({"kind": "Status", "message": "etcdserver: request timed out"}))
_THROTTLED = (429, to_json({"kind": "Status", "message": "Too many requests"}))


class _Response:
    def __init__(self, status, data=b"", content=None):
        self.status, self._data, self.content, self.headers = status, data, content, {}

    async def read(self):
        return self._data

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        if self.content:
            self.content.close()


class _Watch:
    def __init__(self, world, plural, version):
        self._world, self._plural = world, plural
        self._lines, self._arrived = deque(), asyncio.Event()
        for change in world.cluster.changes[version:]:
            self._push(*change)
        world.cluster.watchers.append(self._push)

    def _push(self, plural, event):
        if plural == self._plural:
            self._lines.append((self._world.loop.now + self._world.setup.watch_lag, to_json(event)))
            self._arrived.set()

    def close(self):
        self._world.cluster.watchers.remove(self._push)

    def __aiter__(self):
        return self

    async def __anext__(self):
        world = self._world
        while not self._lines:
            self._arrived.clear()
            await self._arrived.wait()
        due, line = self._lines.popleft()
        while (wait := max(due, world.stale_until.get(self._plural, 0)) - world.loop.now) > 0:
            await asyncio.sleep(wait)
        if world.loop.now < world.api_down_until:
            raise ConnectionResetError
        return line


class _NoBody:
    async def iter_any(self):
        yield b""

    async def read(self, _):
        return b""


@functools.cache
def model_api(code):
    return type("ModelApi", (_Network, code.api), {})


class _Network:
    host, proxy = "the model", None

    def __init__(self, world):
        self._world = world

    @asynccontextmanager
    async def stream(self, method, path, body):
        """The pod proxy. A request that is lost or late is so within the action's timeout."""
        world, attempt = self._world, ATTEMPT.get()
        name, verb = unquote(path).split(":")[1], path.partition("/proxy/")[2]
        fault, seconds = world.reach("call" if attempt.activity.name == "run_action" else None) or (None, 0)
        await asyncio.sleep(world.latency())
        if world.loop.now < world.api_down_until or fault in ("lose_request", "throttle"):
            raise Unreachable("the model does not answer")
        takes, status = world.members.answer(attempt, name, verb)
        reply = world.loop.create_future()
        late = min(seconds, 8) if fault in ("slow_request", "land_late") else 0
        # It is carried out whether or not the worker lives to hear of it.
        world.loop.after(takes + late, lambda: (code := status()) and (reply.done() or reply.set_result(code)))
        if fault == "land_late":
            raise Unreachable("the connection was cut")
        code = await reply
        await asyncio.sleep(seconds if fault == "slow_reply" else 0)
        yield SimpleNamespace(status=502 if fault == "lose_reply" else code, content=_NoBody())

    async def _send(self, method, path, params, body, content_type):
        world, params, attempt = self._world, dict(params or {}), ATTEMPT.get(None)
        loop, (plural, name, _) = world.loop, parts_of(path)
        if loop.now < world.api_down_until:
            await asyncio.sleep(world.latency())
            raise ConnectionRefusedError
        if "watch" in params:
            return _Response(200, content=_Watch(world, plural, int(params["resourceVersion"])))

        sent, point = loop.now, _point(attempt, method, plural, name, params)
        fault, seconds = world.reach(point) or (None, 0)
        # A worker that was frozen or killed just now gets no further.
        await asyncio.sleep(0)
        reply = loop.create_future()

        def land():
            if loop.now - sent >= LANDS_WITHIN:
                return _BAD_GATEWAY
            status, answer = serve(world.cluster, attempt, method, path, params, body)
            world.served(attempt, point, sent, status, answer)
            return status, to_json(answer)

        def answer(result):
            loop.after(world.latency(), lambda: reply.done() or reply.set_result(result))

        def arrive():
            match fault:
                case "lose_request":
                    answer(_BAD_GATEWAY)
                case "throttle":
                    answer(_THROTTLED)
                case "lose_reply":
                    land()
                    answer(_BAD_GATEWAY)
                case "land_late":
                    loop.after(seconds, land)
                    answer(_TIMED_OUT)
                case "slow_request":
                    loop.after(seconds, lambda: answer(land()))
                case "slow_reply":
                    loop.after(seconds, answer, land())
                case "retry":
                    land()
                    loop.after(seconds, lambda: answer(land()))
                case "repeat":
                    answer(result := land())
                    if result[0] < 300:
                        loop.after(seconds, land)
                case _:
                    answer(land())

        loop.after(world.latency(), arrive)
        return _Response(*await reply)


def _point(attempt, method, plural, name, params):
    """What a schedule calls this request. The watches run in the context of the wait that started them."""
    removing = attempt and attempt.activity.name == "delete_pods"
    if method == "GET":
        return ("read" if removing else "look") if plural == "pods" and not name else None
    if plural == "leases":
        return "record" if removing else "lease"
    if plural == "pods":
        return None if "dryRun" in params else "remove" if name else "create"
    return "patch" if plural == "statefulsets" else None
