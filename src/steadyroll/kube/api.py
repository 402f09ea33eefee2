"""Raw JSON requests to the API server. The generated client's models are ten times slower, and hide the status."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Self, TypeVar

import aiohttp
from pydantic_core import from_json, to_json
from yarl import URL

from steadyroll.core.permissions import Permission
from steadyroll.kube.errors import Denied, KubeError, Refused, Unreachable
from steadyroll.kube.transport import Transport
from steadyroll.network.http import HttpError, explained, why_failed
from steadyroll.network.proxies import Proxy

Json = dict[str, Any]
Body = Json | Sequence[Json]
T = TypeVar("T")

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, {JSON}"

_TIMEOUT = 10
_PAGE = 500
_BUSY_PAUSES = (0.1, 0.5)
_RBAC = re.compile(r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)" (?:in the namespace "([^"]+)"|at the)')


class Api:
    """An async context manager. Every failure is a `KubeError`."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._kubeconfig, self._context = kubeconfig, context

    async def __aenter__(self) -> Self:
        self.transport = await Transport.open(self._kubeconfig, self._context)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.transport.close()

    @property
    def host(self) -> str:
        return self.transport.host

    @property
    def proxy(self) -> Proxy | None:
        return self.transport.proxy

    async def request(
        self,
        method: str,
        path: str,
        body: Body | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = JSON,
    ) -> Json:
        """A read is tried again while the server says that it is busy. A write must be planned again first."""
        pauses = list(_BUSY_PAUSES)
        while True:
            try:
                async with self._open(method, path, params, body, content_type, _TIMEOUT) as response:
                    return self._decode(await response.read())
            except KubeError as error:
                error.changed_nothing |= method == "GET"
                busy = error.retry_after or (isinstance(error, Refused) and error.status == 429)
                if not (method == "GET" and busy and pauses):
                    raise
                await asyncio.sleep(min(max(error.retry_after, pauses.pop(0)), _TIMEOUT))

    async def get(self, path: str) -> Json | None:
        """None if there is no such object."""
        try:
            return await self.request("GET", path)
        except Refused as error:
            if error.status == 404:
                return None
            raise

    async def list(
        self, path: str, parse: Callable[[Json], T | None], content_type: str = JSON, /, **params: str
    ) -> tuple[list[T], str]:
        """A consistent list and its version. It is read in pages, so that the raw objects are never all in memory."""
        items: list[T] = []
        params = {"limit": str(_PAGE), **params}
        while True:
            page = await self.request("GET", path, params=params, content_type=content_type)
            items += (item for raw in page["items"] or () if (item := parse(raw)) is not None)
            if not (more := page["metadata"].get("continue")):
                return items, page["metadata"]["resourceVersion"]
            params["continue"] = more

    @asynccontextmanager
    async def watch(self, path: str, version: str, **params: str) -> AsyncIterator[AsyncIterator[tuple[str, Json]]]:
        """Each event's type and object, until the server ends the watch."""

        async def events(response: aiohttp.ClientResponse) -> AsyncIterator[tuple[str, Json]]:
            async for line in response.content:
                event = self._decode(line)
                if event.get("type") in (None, "ERROR"):
                    status = event.get("object", {})
                    raise Refused(status.get("code", 500), status.get("message", "the watch failed"))
                yield event["type"], event["object"]

        params = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true", **params}
        async with self._open("GET", path, params, None, JSON, None) as response:
            yield events(response)

    @asynccontextmanager
    async def stream(self, method: str, path: str, body: bytes | None) -> AsyncIterator[aiohttp.ClientResponse]:
        """For the pod proxy, where any status may be the pod's own, a 401 too. `path` is sent as it is."""
        route = await self.transport.route()
        headers = [("Accept-Encoding", "identity"), *[("Content-Type", JSON)] * (body is not None)]
        with self._reaching_a_pod():
            async with route.session.request(
                method,
                URL(f"{URL(self.host)}".rstrip("/") + path, encoded=True),
                data=body,
                headers=[*headers, *route.headers],
                ssl=route.ssl,
                allow_redirects=False,
                auto_decompress=False,
                read_bufsize=2**16,
            ) as response:
                yield response

    @asynccontextmanager
    async def websocket(
        self, path: str, params: Sequence[tuple[str, str]], protocol: str
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        route = await self.transport.route()
        with self._reaching_a_pod():
            try:
                socket = await route.session.ws_connect(
                    f"{self.host}{path}",
                    params=params,
                    protocols=[protocol],
                    headers=route.headers,
                    ssl=route.ssl,
                    timeout=aiohttp.ClientWSTimeout(ws_close=0.1),
                )
            except aiohttp.WSServerHandshakeError as error:
                raise Refused(error.status, f"Kubernetes answers HTTP {error.status}") from None
            async with socket:
                yield socket

    @contextmanager
    def _reaching_a_pod(self) -> Iterator[None]:
        try:
            with explained(self.proxy):
                yield
        except HttpError as error:
            raise Unreachable(f"the pod, through Kubernetes at {self.host}, {error}") from None

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        body: Body | None,
        content_type: str,
        timeout: float | None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with asyncio.timeout(timeout):
                response = await self._send(method, path, params, body, content_type)
                async with response:
                    if response.status >= 300:
                        failure = self._failure(response.status, await response.read())
                        if re.fullmatch(r"[0-9]{1,4}", seconds := response.headers.get("Retry-After", "")):
                            failure.retry_after = float(seconds)
                        raise failure
                    yield response
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"Kubernetes at {self.host} {HttpError(why_failed(error), self.proxy)}") from None

    async def _send(
        self, method: str, path: str, params: Mapping[str, str] | None, body: Body | None, content_type: str
    ) -> aiohttp.ClientResponse:
        """`content_type` is that of the body or, if there is none, of the answer."""
        if body is None:
            return await self.transport.send(method, path, params, None, {"Accept": content_type})
        return await self.transport.send(method, path, params, to_json(body), {"Content-Type": content_type})

    def _decode(self, data: bytes) -> Json:
        try:
            document = from_json(data)
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise Unreachable(f"Kubernetes at {self.host} answers with something other than JSON")
        return document

    def _failure(self, status: int, data: bytes) -> KubeError:
        try:
            answer = self._decode(data)
        except Unreachable:
            answer = {}
        if answer.get("kind") != "Status":
            message = f"Kubernetes at {self.host}, or a proxy before it, answers HTTP {status}"
            return Refused(status, message) if 400 <= status < 500 else Unreachable(message)
        message = str(answer.get("message") or f"HTTP {status}")
        if status == 403 and (denied := _RBAC.search(message)):
            return Denied(Permission(denied[1], denied[2], denied[3]), denied[4] or "")
        causes = [cause.get("message", "") for cause in (answer.get("details") or {}).get("causes", ())]
        return Refused(status, without_specs(" ".join([message, *(each for each in causes if each not in message)])))


def without_specs(message: str) -> str:
    """A validation error may quote a value, a whole pod spec or a diff of two, and with it the environment."""
    return re.split(r"\n|[{]|(?<=Invalid value)", message, maxsplit=1)[0].strip()[:500]
