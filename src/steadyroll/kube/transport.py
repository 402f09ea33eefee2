"""The one way to the API server: its URL, TLS, proxy and credentials, for requests and WebSockets alike."""

import asyncio
import math
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import aiohttp

from steadyroll.kube.access import Access, load_access, reload_access
from steadyroll.kube.credentials import Credential, Credentials, Fixed
from steadyroll.kube.errors import KubeError, NoCredential, Refused, Unreachable
from steadyroll.model.base import InputError
from steadyroll.model.keys import FIELD_MANAGER
from steadyroll.network.http import HttpError, explained, session_through
from steadyroll.network.proxies import Proxy
from steadyroll.network.tls import Tls

# Both are shorter than a request's own limit, so that the message names the cause.
_CONNECT_TIMEOUT = _CREDENTIAL_TIMEOUT = 8
# The least time between two readings of the kubeconfig: after a 401, and after other failures.
_RELOAD_PAUSE, _SLOW_RELOAD_PAUSE = 1, 5


async def _writes_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """After a dropped connection aiohttp sends a DELETE or PUT again, and so hides that the first may have landed."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method == "GET" or isinstance(error, aiohttp.ClientConnectorError):
            raise
        raise aiohttp.ClientConnectionError from None


@dataclass(frozen=True, repr=False)
class Route:
    """All that `session.request` or `session.ws_connect` needs beside the URL. The session knows the proxy."""

    session: aiohttp.ClientSession
    headers: tuple[tuple[str, str], ...]
    ssl: ssl.SSLContext
    credential: Credential


class Transport:
    def __init__(self, access: Access) -> None:
        self._access, self._credentials = access, Credentials(access.source)
        self._tls = access.tls, access.tls.context()
        # A former proxy's session stays open for the requests that are under way.
        self._sessions: dict[Proxy | None, aiohttp.ClientSession] = {}
        self._reloading, self._reloaded, self._reload_error = asyncio.Lock(), -math.inf, ""

    @classmethod
    async def open(cls, kubeconfig: str | None, context: str | None) -> Self:
        access = await asyncio.to_thread(load_access, kubeconfig, context)
        try:
            return cls(access)
        except InputError as error:
            raise KubeError(f"Cannot use {access.origin}: {error}. Correct that, or set KUBECONFIG.") from None

    async def close(self) -> None:
        await self._credentials.close()
        for session in self._sessions.values():
            await session.close()

    @property
    def host(self) -> str:
        return self._access.host

    @property
    def proxy(self) -> Proxy | None:
        return self._access.proxy

    async def route(self, patience: float | None = _CREDENTIAL_TIMEOUT) -> Route:
        """Raises `NoCredential`: nothing is ever sent without the credential that the kubeconfig asks for."""
        while True:
            access = self._access
            try:
                credential = await self._credentials.get(patience)
            except NoCredential as error:
                await self._reload(_SLOW_RELOAD_PAUSE)
                raise NoCredential(f"{error}{self._reload_error}") from None
            if access is self._access:
                break
        tls = access.tls
        if credential.certificate:
            tls = replace(tls, certificate=credential.certificate, key=credential.key)
        headers = access.impersonation
        if credential.authorization:
            headers += (("Authorization", credential.authorization),)
        return Route(self._session(access.proxy), headers, self._context(tls), credential)

    async def send(
        self, method: str, path: str, params: Mapping[str, str] | None, data: bytes | None, headers: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        """Any reply but a 401. Raises `KubeError`."""
        refused = None
        # A token may be replaced before it is due. A 401 means that nothing was done, so a write can be sent again.
        for _ in range(2):
            if (route := await self.route()).credential is refused:
                break
            try:
                with explained(self.proxy):
                    response = await route.session.request(
                        method,
                        self.host + path,
                        params=params,
                        data=data,
                        headers=[*headers.items(), *route.headers],
                        ssl=route.ssl,
                        allow_redirects=False,
                    )
            except HttpError as error:
                # A gateway refuses an expired certificate by ending the connection.
                if route.credential.certificate:
                    self._credentials.refused(route.credential)
                await self._reload(_SLOW_RELOAD_PAUSE)
                raise Unreachable(f"Kubernetes at {self.host} {error}{self._reload_error}") from None
            if response.status != 401:
                self._credentials.accepted(route.credential)
                return response
            response.release()
            self._credentials.refused(refused := route.credential)
            await self._reload(_RELOAD_PAUSE)
        source = self._access.source
        whose = "" if isinstance(source, Fixed) else f" from {source}"
        why = self._reload_error or "; they may have expired"
        raise Refused(401, f"Kubernetes at {self.host} does not accept the credentials{whose}{why}")

    async def _reload(self, pause: float) -> None:
        """Picks up a new token, certificate, plugin or proxy."""
        async with self._reloading:
            if time.monotonic() < self._reloaded + pause:
                return
            self._reloaded = time.monotonic()
            try:
                access = await asyncio.to_thread(reload_access, self._access)
                if access.tls != self._access.tls:
                    self._context(access.tls)
            except (KubeError, InputError) as error:
                lead = "" if isinstance(error, KubeError) else f"Cannot use {self._access.origin}: "
                self._reload_error = f". {lead}{error}"
                return
            self._reload_error = ""
            if access != self._access:
                self._access, former = access, self._credentials
                if access.source != former.source:
                    self._credentials = Credentials(access.source)
                    await former.close()

    def _context(self, tls: Tls) -> ssl.SSLContext:
        """Connections are pooled by context, so a new certificate gets new ones."""
        if tls != self._tls[0]:
            self._tls = tls, tls.context()
        return self._tls[1]

    def _session(self, proxy: Proxy | None) -> aiohttp.ClientSession:
        if proxy not in self._sessions:
            self._sessions[proxy] = session_through(
                proxy,
                timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_TIMEOUT),
                headers={"User-Agent": FIELD_MANAGER},
                # A pod can set cookies through the pod proxy.
                cookie_jar=aiohttp.DummyCookieJar(),
                read_bufsize=2**21,
                middlewares=(_writes_once,),
            )
        return self._sessions[proxy]
