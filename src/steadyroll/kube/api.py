"""Raw JSON requests to the API server. The generated client's models are ten times slower, and hide the status."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar

import aiohttp
from pydantic_core import from_json, to_json

from steadyroll.core.permissions import Permission
from steadyroll.kube.credentials import Credentials, load_credentials
from steadyroll.kube.errors import Denied, KubeError, Refused, Unreachable
from steadyroll.model.keys import FIELD_MANAGER

Json = dict[str, Any]
Body = Json | Sequence[Json]
T = TypeVar("T")

JSON_PATCH = "application/json-patch+json"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"

_TIMEOUT = 10
_PAGE = 500
_BUSY_PAUSES = (0.1, 0.5)
# Asking for the token may block, so it takes a thread. It is renewed minutes before it expires.
_TOKEN_KEPT = 20
# Each load makes a TLS context of about 1 MiB, which its idle connections keep alive.
_RELOAD_PAUSE = 1
_EXPIRED = "; they may have expired"
_RBAC = re.compile(r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)" in the namespace "([^"]+)"')


async def _writes_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """After a dropped connection aiohttp sends a DELETE or PUT again, and so hides that the first may have landed."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method == "GET" or isinstance(error, aiohttp.ClientConnectorError):
            raise
        raise aiohttp.ClientConnectionError from None


class Api:
    """An async context manager. Every failure is a `KubeError`."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._kubeconfig, self._context = kubeconfig, context
        self._token: tuple[float, str | None] | None = None
        self._reloading, self._reloaded = asyncio.Lock(), -math.inf
        self._why_refused = _EXPIRED

    async def __aenter__(self) -> Self:
        self._credentials: Credentials = await asyncio.to_thread(load_credentials, self._kubeconfig, self._context)
        self._session = aiohttp.ClientSession(
            # Each watch keeps a connection, and must never make a removal wait for one.
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, connect=_TIMEOUT),
            headers={"User-Agent": FIELD_MANAGER},
            read_bufsize=2**21,
            middlewares=(_writes_once,),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @property
    def host(self) -> str:
        return self._credentials.host

    async def _reload(self) -> None:
        """New credentials for the same cluster, whatever the kubeconfig's current context is by now."""
        async with self._reloading:
            if time.monotonic() < self._reloaded + _RELOAD_PAUSE:
                return
            self._reloaded = time.monotonic()
            try:
                loaded = await asyncio.to_thread(load_credentials, self._kubeconfig, self._credentials.context)
                if loaded.host != self.host:
                    raise KubeError(f"The kubeconfig now leads to {loaded.host}. Restart steadyroll to go there")
                self._credentials, self._token, self._why_refused = loaded, None, _EXPIRED
            except KubeError as error:
                self._why_refused = f". {error}"

    async def _authorization(self) -> str | None:
        if self._token is None or time.monotonic() > self._token[0] + _TOKEN_KEPT:
            self._token = time.monotonic(), await asyncio.to_thread(self._credentials.authorization)
        return self._token[1]

    async def request(
        self,
        method: str,
        path: str,
        body: Body | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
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

    async def list(self, path: str, parse: Callable[[Json], T | None], **params: str) -> tuple[list[T], str]:
        """A consistent list and its version. It is read in pages, so that the raw objects are never all in memory."""
        items: list[T] = []
        params = {"limit": str(_PAGE), **params}
        while True:
            page = await self.request("GET", path, params=params)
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
        async with self._open("GET", path, params, None, "", None) as response:
            yield events(response)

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
                # The token was rotated before it was due. Nothing was done, so a write is safe to send again.
                if response.status == 401:
                    response.release()
                    await self._reload()
                    response = await self._send(method, path, params, body, content_type)
                async with response:
                    if response.status >= 300:
                        failure = self._failure(response.status, await response.read())
                        if re.fullmatch(r"[0-9]{1,4}", seconds := response.headers.get("Retry-After", "")):
                            failure.retry_after = float(seconds)
                        raise failure
                    yield response
        except (aiohttp.ClientError, OSError) as error:
            # Only a connection error's own text is sure to hold no header and no body.
            why = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
            raise Unreachable(f"Kubernetes at {self.host} does not answer ({why})") from None

    async def _send(
        self, method: str, path: str, params: Mapping[str, str] | None, body: Body | None, content_type: str
    ) -> aiohttp.ClientResponse:
        credentials = self._credentials
        headers = {} if body is None else {"Content-Type": content_type}
        if authorization := await self._authorization():
            headers["Authorization"] = authorization
        return await self._session.request(
            method,
            credentials.host + path,
            params=params,
            data=None if body is None else to_json(body),
            headers=headers,
            ssl=credentials.tls,
            server_hostname=credentials.server_name,
            proxy=credentials.proxy,
            allow_redirects=False,
        )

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
        if status == 401:
            return Refused(status, f"Kubernetes at {self.host} does not accept the credentials{self._why_refused}")
        if answer.get("kind") != "Status":
            message = f"Kubernetes at {self.host}, or a proxy before it, answers HTTP {status}"
            return Refused(status, message) if 400 <= status < 500 else Unreachable(message)
        message = str(answer.get("message") or f"HTTP {status}")
        if status == 403 and (denied := _RBAC.search(message)):
            return Denied(Permission(denied[1], denied[2], denied[3]), denied[4])
        causes = [cause.get("message", "") for cause in (answer.get("details") or {}).get("causes", ())]
        return Refused(status, without_specs(" ".join([message, *(each for each in causes if each not in message)])))


def without_specs(message: str) -> str:
    """A validation error may quote a value, a whole pod spec or a diff of two, and with it the environment."""
    return re.split(r"\n|[{]|(?<=Invalid value)", message, maxsplit=1)[0].strip()[:500]
