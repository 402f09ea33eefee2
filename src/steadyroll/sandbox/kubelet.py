"""The simulated scheduler and kubelet: binds pods, boots them and stops them. `behaviour` lists its controls."""

import asyncio
import logging
import math
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from steadyroll.sandbox import behaviour
from steadyroll.sandbox.api import FAILURES, ApiError, Json, SandboxApi
from steadyroll.sandbox.pod_status import UNSCHEDULABLE, PodStatus, SimulatedState

log = logging.getLogger("kubelet")

RETRY_SECONDS = 0.2
# The first part of a pod's boot, in which its container does not run yet.
CREATING_SECONDS = 1.0
# A fault shows as a failed attempt and as a backoff, in turns. The backoff doubles, as a real kubelet's does.
ATTEMPTS = {SimulatedState.CRASHING: SimulatedState.EXITED, SimulatedState.NO_IMAGE: SimulatedState.PULL_FAILED}
ATTEMPT_SECONDS, FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 0.2, 10.0, 300.0


class PodLife:
    """Takes one pod from its creation to its end. The task is cancelled when the pod is gone."""

    def __init__(self, api: SandboxApi, pod: Json, drained: dict[str, set[str]], nodes: set[str]) -> None:
        self._api = api
        self._pod = pod
        self._drained, self._nodes = drained, nodes
        self._changed = asyncio.Event()
        self._status = PodStatus()
        self._entered = self._booting_since = self._backoff = 0.0
        self._uid, self._name, self.namespace = (pod["metadata"][key] for key in ("uid", "name", "namespace"))
        self._path = f"/api/v1/namespaces/{self.namespace}/pods/{self._name}"

    def wake(self, pod: Json | None = None) -> None:
        self._pod = pod or self._pod
        self._changed.set()

    async def live(self) -> None:
        await self._schedule()
        await self._run()
        await self._stop()

    async def _schedule(self) -> None:
        if self._pod["spec"].get("nodeName"):
            return
        if self._is_drained():
            await self._write_status(UNSCHEDULABLE)
        while self._is_drained() and not self._is_terminating():
            await self._wait()
        binding = {"metadata": {"name": self._name, "uid": self._uid}, "target": {"name": await self._node()}}
        await _insist(lambda: self._api.create(f"{self._path}/binding", binding))

    async def _node(self) -> str:
        zones, ordinal = (
            _annotation(self._pod, behaviour.ZONES).replace(",", " ").split(),
            self._name.rpartition("-")[2],
        )
        if not (zones and ordinal.isdecimal()):
            return behaviour.NODE
        zone = zones[int(ordinal) % len(zones)]
        name = f"{behaviour.NODE}-{zone}"
        if name not in self._nodes:
            self._nodes.add(name)
            node = {"metadata": {"name": name, "labels": {behaviour.ZONE_LABEL: zone}}}
            await _insist(lambda: self._api.create("/api/v1/nodes", node))
        return name

    async def _run(self) -> None:
        while not self._is_terminating():
            now = time.monotonic()
            state, until = self._state_at(now)
            if state is self._status.state:
                await self._wait(None if until is None else until - now)
            else:
                await self._enter(state, now)

    def _state_at(self, now: float) -> tuple[SimulatedState, float | None]:
        """The state to be in, and when it ends by itself if the pod is in it already."""
        state, fault, boot = self._status.state, self._fault(), self._seconds(behaviour.BOOT_SECONDS)
        created = self._entered + min(boot, CREATING_SECONDS)
        if state is None or (state is SimulatedState.CREATING and now < created):
            return SimulatedState.CREATING, created
        if fault and (attempt := ATTEMPTS.get(fault)):
            if state is attempt:
                until = self._entered + ATTEMPT_SECONDS
                return (attempt if now < until else fault), until
            until = self._entered + self._backoff
            return (fault if state is fault and now < until else attempt), until
        if fault:
            return fault, None
        booted = self._booting_since + boot
        if state is SimulatedState.READY or (now >= booted and (state.runs or state is SimulatedState.CREATING)):
            return SimulatedState.READY, None
        return SimulatedState.UNREADY, booted

    async def _enter(self, state: SimulatedState, now: float) -> None:
        before = self._status.state
        if not (before and before.runs) and before is not SimulatedState.CREATING:
            self._booting_since = now
        if state in ATTEMPTS:
            self._backoff = min(2 * self._backoff or FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)
        self._entered = now
        self._status.enter(state)
        stamp = {behaviour.READY_AT: repr(time.monotonic())} if state is SimulatedState.READY else None
        await self._write_status(self._status.patch(self._pod["spec"]["containers"]), stamp)

    async def _stop(self) -> None:
        since = time.monotonic()
        while True:
            needed = self._seconds(behaviour.STOP_SECONDS)
            grace = self._pod["metadata"].get("deletionGracePeriodSeconds", 0)
            killed = grace < needed < behaviour.HOLD_SECONDS
            if (left := since + (grace if killed else needed) - time.monotonic()) <= 0:
                break
            await self._wait(left)
        if self._status.state:
            self._status.end(killed=killed)
            await self._write_status(self._status.patch(self._pod["spec"]["containers"]))
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
        await _insist(lambda: self._api.delete(self._path, options))

    def _fault(self) -> SimulatedState | None:
        tags = {container["image"].rpartition(":")[2] for container in self._pod["spec"]["containers"]}
        told = _annotation(self._pod, behaviour.STATE)
        if "missing" in tags:
            return SimulatedState.NO_IMAGE
        if "crash" in tags or told == "crash":
            return SimulatedState.CRASHING
        if "hang" in tags or told == "unready" or self._is_drained():
            return SimulatedState.UNREADY
        return None

    def _is_drained(self) -> bool:
        return self._name in self._drained.get(self.namespace, ())

    def _is_terminating(self) -> bool:
        return "deletionTimestamp" in self._pod["metadata"]

    def _seconds(self, key: str) -> float:
        if text := _annotation(self._pod, key):
            with suppress(ValueError):
                if 0 <= (seconds := float(text)) < math.inf:
                    return seconds
            log.warning("%s: %s is %r, not a number of seconds; using the default", self._path, key, text)
        return behaviour.DEFAULT_SECONDS[key]

    async def _wait(self, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        self._changed.clear()

    async def _write_status(self, status: Json, annotations: dict[str, str] | None = None) -> None:
        # With the UID, a late write cannot land on the pod's successor.
        metadata = {"uid": self._uid} | ({"annotations": annotations} if annotations else {})
        patch = {"metadata": metadata, "status": status}
        await _insist(lambda: self._api.patch(f"{self._path}/status", patch, strategic=True))


class Kubelet:
    def __init__(self, api: SandboxApi, namespace: str | None = None) -> None:
        """With a `namespace`, it leaves the pods of all others alone."""
        self._api = api
        self._pods_path = f"/api/v1/namespaces/{namespace}/pods" if namespace else "/api/v1/pods"
        self._tasks = asyncio.TaskGroup()
        self._pods: dict[str, tuple[PodLife, asyncio.Task[None]]] = {}
        self._drained: dict[str, set[str]] = {}
        self._nodes: set[str] = set()

    async def run(self) -> None:
        async with self._tasks:
            self._tasks.create_task(self._follow("/api/v1/namespaces", self._on_namespace))
            self._tasks.create_task(self._follow(self._pods_path, self._on_pod))
            await _insist(lambda: self._api.create("/api/v1/nodes", {"metadata": {"name": behaviour.NODE}}))

    def _on_namespace(self, namespace: Json, exists: bool) -> None:
        name = namespace["metadata"]["name"]
        before = self._drained.pop(name, set())
        if exists and (pods := _annotation(namespace, behaviour.DRAINED)):
            self._drained[name] = {pod.strip() for pod in pods.split(",")}
        if before or name in self._drained:
            for life, _ in self._pods.values():
                if life.namespace == name:
                    life.wake()

    def _on_pod(self, pod: Json, exists: bool) -> None:
        uid = pod["metadata"]["uid"]
        if uid in self._pods and exists:
            self._pods[uid][0].wake(pod)
        elif uid in self._pods:
            self._pods.pop(uid)[1].cancel()
        elif exists:
            life = PodLife(self._api, pod, self._drained, self._nodes)
            self._pods[uid] = life, self._tasks.create_task(life.live())

    async def _follow(self, path: str, tell: Callable[[Json, bool], None]) -> None:
        """List, then watch, and list again whenever the watch ends."""
        known: dict[str, Json] = {}
        while True:
            try:
                listing = await self._api.get(path)
                before, known = known, {item["metadata"]["uid"]: item for item in listing["items"]}
                for uid, item in (before | known).items():
                    tell(item, uid in known)
                async for kind, item in self._api.watch(path, listing["metadata"]["resourceVersion"]):
                    known[item["metadata"]["uid"]] = item
                    if kind == "DELETED":
                        del known[item["metadata"]["uid"]]
                    tell(item, kind != "DELETED")
            except FAILURES as error:
                log.warning("Cannot follow %s: %r", path, error)
            await asyncio.sleep(RETRY_SECONDS)


async def _insist(write: Callable[[], Awaitable[Json]]) -> None:
    """Repeat a write until it lands, or has lost its point: the object is gone, replaced or already so."""
    while True:
        try:
            await write()
            return
        except FAILURES as error:
            log.warning("%r", error)
            if isinstance(error, ApiError) and error.status in (404, 409, 422):
                return
        await asyncio.sleep(RETRY_SECONDS)


def _annotation(item: Json, key: str) -> str:
    return str(item["metadata"].get("annotations", {}).get(key, ""))


async def _main(kubeconfig: Path) -> None:
    async with SandboxApi(kubeconfig) as api:
        await Kubelet(api).run()


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    asyncio.run(_main(Path(sys.argv[1])))
