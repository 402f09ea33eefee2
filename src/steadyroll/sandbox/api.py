"""A small raw-JSON client for the sandbox's own API server, and the kubeconfig files that lead to it."""

import base64
import json
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import aiohttp
import yaml

Json = dict[str, Any]


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


# All that a call raises when the server refuses, or is away.
FAILURES = (ApiError, aiohttp.ClientError, TimeoutError)


@dataclass(frozen=True)
class Access:
    """What a kubeconfig of the sandbox holds. `authority` is PEM, and empty for plain HTTP."""

    server: str
    token: str
    authority: str = ""
    namespace: str = "default"

    @classmethod
    def read(cls, kubeconfig: Path) -> Self:
        config = yaml.safe_load(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        return cls(
            cluster["server"],
            config["users"][0]["user"]["token"],
            base64.b64decode(cluster.get("certificate-authority-data", "")).decode(),
            config["contexts"][0]["context"]["namespace"],
        )

    def write(self, kubeconfig: Path) -> Path:
        cluster = {"server": self.server}
        if self.authority:
            cluster["certificate-authority-data"] = base64.b64encode(self.authority.encode()).decode()
        context = {"cluster": "sandbox", "user": "sandbox", "namespace": self.namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": self.token}}],
            "contexts": [{"name": "sandbox", "context": context}],
            "current-context": "sandbox",
        }
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(yaml.safe_dump(config))
        return kubeconfig

    def session(self) -> aiohttp.ClientSession:
        trust = ssl.create_default_context(cadata=self.authority) if self.authority else True
        return aiohttp.ClientSession(
            self.server,
            headers={"Authorization": f"Bearer {self.token}"},
            connector=aiohttp.TCPConnector(ssl=trust),
            timeout=aiohttp.ClientTimeout(total=None),
            read_bufsize=2**22,  # a watch event is one line
        )


class SandboxApi:
    """Calls by path, such as `/api/v1/namespaces/default/pods`. Keyword arguments are query parameters."""

    def __init__(self, kubeconfig: Path) -> None:
        self._session = Access.read(kubeconfig).session()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, path: str, **query: str) -> Json:
        return await self._call("GET", path, query)

    async def list(self, path: str, **query: str) -> list[Json]:
        return list((await self.get(path, **query))["items"])

    async def create(self, path: str, body: Json, **query: str) -> Json:
        return await self._call("POST", path, query, body)

    async def patch(self, path: str, body: Json, *, strategic: bool = False, **query: str) -> Json:
        kind = "strategic-merge-patch" if strategic else "merge-patch"
        return await self._call("PATCH", path, query, body, f"application/{kind}+json")

    async def delete(self, path: str, options: Json | None = None, **query: str) -> Json:
        return await self._call("DELETE", path, query, options)

    async def watch(self, path: str, version: str, **query: str) -> AsyncIterator[tuple[str, Json]]:
        """Each event's type and object after a resource version, until the server ends the watch."""
        async with self._session.get(path, params={"watch": "true", "resourceVersion": version, **query}) as reply:
            if not reply.ok:
                raise ApiError(reply.status, await reply.text())
            async for line in reply.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    async def _call(
        self, method: str, path: str, query: dict[str, str], body: Json | None = None, kind: str = "application/json"
    ) -> Json:
        async with self._session.request(
            method, path, params=query, json=body, headers={"Content-Type": kind}, timeout=aiohttp.ClientTimeout(60)
        ) as reply:
            if not reply.ok:
                raise ApiError(reply.status, f"{method} {path}: {await reply.text()}")
            return dict(await reply.json())
