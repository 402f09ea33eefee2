"""Runs an `http` or `exec` action in a pod, through the API server. What the pod writes is searched, and never kept."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import quote

from aiohttp import ClientResponse, WSMsgType
from pydantic_core import from_json

from steadyroll.core.permissions import missing_permission, needed_for
from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import KubeError, Refused
from steadyroll.kube.kinds import PODS
from steadyroll.kube.reads import may
from steadyroll.model.actions import Exec, Http, expand
from steadyroll.model.base import quoted
from steadyroll.model.durations import format_duration
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.calls import Answer

# In this protocol, each message starts with the number of its stream.
_PROTOCOL, _STDOUT, _STATUS = "v4.channel.k8s.io", b"\x01", b"\x03"
_SLOW = 3
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_NO_PROGRAM = re.compile("executable file not found|no such file or directory|permission denied")


class _Search:
    """Looks for a text in a stream of any length."""

    def __init__(self, text: str | None) -> None:
        self._wanted, self._tail = (text or "").encode(), b""
        self.found = not text

    def feed(self, chunk: bytes) -> None:
        if not self.found:
            self.found = self._wanted in (seen := self._tail + chunk)
            self._tail = seen[-len(self._wanted) :]

    def answer(self, succeeded: bool, said: str) -> Answer:
        lacking = ", but without the text in contains" * (succeeded and not self.found)
        return Answer(passed=succeeded and self.found, said=said + lacking)


async def run_in_pod(
    api: Api,
    namespace: str,
    name: str,
    uid: str,
    action: Http | Exec,
    candidate: str | None = None,
    just_before: Callable[[], Awaitable[None]] | None = None,
) -> Answer:
    """Raises only if the pod cannot be read, or `just_before` raises. Nothing has been run then."""
    pod = await api.get(PODS.path(namespace, name))
    if pod is None or pod["metadata"]["uid"] != uid:
        return Answer(passed=False, said="the pod is gone")
    variables = {
        "POD_NAME": name,
        "POD_NAMESPACE": namespace,
        "POD_ORDINAL": str(split_pod_name(name)[1]),
        "POD_IP": pod.get("status", {}).get("podIP", ""),
        "CANDIDATE": candidate or "",
    }
    if just_before:
        await just_before()
    began = time.monotonic()
    try:
        async with asyncio.timeout(action.timeout.total_seconds()):
            if isinstance(action, Http):
                answer = await _request(api, pod, action, variables)
            else:
                answer = await _execute(api, pod, action, variables)
    except TimeoutError:
        answer = Answer(passed=False, said=f"no answer within {format_duration(action.timeout)} (its timeout)")
    except KubeError as error:
        answer = await _failure(api, namespace, action, error)
    return answer.but(slow=time.monotonic() - began > _SLOW)


async def _request(api: Api, pod: Json, action: Http, variables: Mapping[str, str]) -> Answer:
    meta, port = pod["metadata"], action.port
    if isinstance(port, str):
        ports = (each for container in _containers(pod) for each in container.get("ports", ()))
        if not (port := next((each["containerPort"] for each in ports if each.get("name") == action.port), 0)):
            return Answer(passed=False, said=f"the pod has no port named {action.port}", fault="missing")
    path = quote(expand(action.path, variables), safe="/?%:@!$&'()*+,;=")
    proxy = PODS.path(meta["namespace"], f"{action.scheme}:{meta['name']}:{port}", "proxy")
    body = None if action.body is None else expand(action.body, variables).encode()
    search = _Search(action.contains)
    async with api.stream(action.method.upper(), proxy + path, body) as response:
        if response.status == 403:
            raise Refused(403, "HTTP 403")
        if succeeded := 200 <= response.status < 300:
            async for chunk in response.content.iter_any():
                search.feed(chunk)
        return search.answer(succeeded, f"HTTP {response.status}").but(cut_off=await _is_cut_off(response))


async def _is_cut_off(response: ClientResponse) -> bool:
    """Whether a gateway, or the API server, gave up on a pod that had the request."""
    if response.status != 503:
        return response.status in (502, 504)
    said = await response.content.read(1024)
    return b"error trying to reach service" in said and b"dial tcp" not in said


async def _execute(api: Api, pod: Json, action: Exec, variables: Mapping[str, str]) -> Answer:
    meta, names = pod["metadata"], [each["name"] for each in _containers(pod)]
    default = meta.get("annotations", {}).get(_DEFAULT_CONTAINER)
    container = action.container or (default if default in names else names[0])
    if container not in names:
        return Answer(
            passed=False, said=f"the pod has no container {container}, only {', '.join(names)}", fault="missing"
        )
    params = [
        ("container", container),
        ("stdout", "true"),
        *(("command", expand(each, variables)) for each in action.command),
    ]
    search = _Search(action.contains)
    async with api.websocket(PODS.path(meta["namespace"], meta["name"], "exec"), params, _PROTOCOL) as socket:
        async for message in socket:
            stream, data = (message.data[:1], message.data[1:]) if message.type is WSMsgType.BINARY else (b"", b"")
            if stream == _STDOUT:
                search.feed(data)
            elif stream == _STATUS and data:
                return _exit(from_json(data, allow_partial=True), search, action, container)
    return Answer(passed=False, said="the connection ended before the command did", cut_off=True)


def _exit(status: Json, search: _Search, action: Exec, container: str) -> Answer:
    if status.get("status") == "Success":
        return search.answer(True, "exit code 0")
    for cause in status.get("details", {}).get("causes", ()):
        if cause.get("reason") == "ExitCode":
            return search.answer(False, f"exit code {cause['message']}")
    # The runtime's own message has an ID that differs with each try, and may quote the command.
    if _NO_PROGRAM.search(status.get("message", "")):
        said = f"container {container} has no program {quoted(action.program)} that it may run"
        said += "; give each argument as an item of its own" * (action.program != action.command[0])
        return Answer(passed=False, said=said, fault="missing")
    return Answer(passed=False, said=f"the command could not be started in container {container}", cut_off=True)


async def _failure(api: Api, namespace: str, action: Http | Exec, error: KubeError) -> Answer:
    """A pod can answer 403 as well, so only an access review tells that a permission is missing."""
    if isinstance(error, Refused) and error.status == 403:
        for feature, permission in needed_for(action):
            if not await may(api, namespace, permission):
                said = missing_permission(permission, namespace, feature).rstrip(".")
                return Answer(passed=False, said=said[0].lower() + said[1:], fault="denied")
    return Answer(passed=False, said=str(error).rstrip("."), cut_off=not isinstance(error, Refused))


def _containers(pod: Json) -> list[Json]:
    return [*pod["spec"]["containers"], *pod["spec"].get("initContainers", ())]
