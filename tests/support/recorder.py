"""An independent record of one namespace's pods, from a watch of its own."""

import asyncio
import time
from bisect import bisect_left
from contextlib import suppress

from steadyroll.sandbox.api import FAILURES, ApiError
from steadyroll.sandbox.behaviour import READY_AT
from tests.support.audit import PodEvent
from tests.support.waiting import until

MARK_INTERVAL = 0.25


def state_of(pod):
    if "deletionTimestamp" in pod["metadata"]:
        return "terminating"
    return "ready" if ready_condition(pod).get("status") == "True" else "unready"


def ready_condition(pod):
    return next((each for each in pod["status"].get("conditions", []) if each["type"] == "Ready"), {})


def image_of(pod):
    """Of a pod or a pod template."""
    return pod["spec"]["containers"][0]["image"]


def _version(item):
    return int(item["metadata"]["resourceVersion"])  # etcd's revision: one counter for all writes


class Recorder:
    """Enter it before the first pod. All times are `time.monotonic()`.

    An event is no later than its receipt. It is no sooner than any mark taken at a lower resource version, nor than
    the time which the kubelet noted before writing it, or before writing an earlier event.
    """

    def __init__(self, api, namespace):
        self._api = api
        self._path = f"/api/v1/namespaces/{namespace}/pods"
        self._changes = []  # (pod, state, time of receipt)
        self._states = {}
        self._marks = []  # (resource version, a time before every higher version)
        self._version = 0
        self.pods = {}  # by name, as last seen
        self.by_uid = {}  # every pod there ever was, as last seen
        self.listeners = []  # each is called with a pod and its new state

    async def __aenter__(self):
        await self.mark()
        self._version = self._marks[0][0]
        self._tasks = [asyncio.create_task(self._watch()), asyncio.create_task(self._keep_marking())]
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def events(self):
        marks = sorted(self._marks)
        events, earliest, passed, owners = [], 0, 0, {}
        for pod, state, at in self._changes:
            metadata = pod["metadata"]
            reached = bisect_left(marks, (_version(pod),))
            noted = float(metadata.get("annotations", {}).get(READY_AT, 0))
            earliest, passed = max(earliest, noted, *(mark for _, mark in marks[passed:reached])), reached
            # An orphaned pod still counts for the set that had it.
            named = (owner["name"] for owner in metadata.get("ownerReferences", []))
            owner = owners[metadata["uid"]] = next(named, owners.get(metadata["uid"], ""))
            events.append(PodEvent(owner, metadata["name"], metadata["uid"], state, at, earliest))
        return events

    async def mark(self):
        """A time that splits the record: what happened before this call is before it, and what follows is after."""
        before = time.monotonic()
        self._marks.append((_version(await self._api.get(self._path, fieldSelector="metadata.name=-")), before))
        return before

    async def sync(self):
        """Wait until the record has caught up with a consistent list of the pods."""
        listing = await self._api.get(self._path)
        listed = {pod["metadata"]["uid"] for pod in listing["items"]}
        newest = max(map(_version, listing["items"]), default=0)

        def caught_up():
            if self._tasks[0].done():
                self._tasks[0].result()
            return self._version >= newest and all(
                pod["metadata"]["uid"] in listed or _version(pod) > _version(listing) for pod in self.pods.values()
            )

        await until(caught_up, interval=0.01)

    async def _keep_marking(self):
        while True:
            await asyncio.sleep(MARK_INTERVAL)
            with suppress(*FAILURES):
                await self.mark()

    async def _watch(self):
        while True:
            with suppress(*FAILURES):
                try:
                    async for kind, pod in self._api.watch(self._path, str(self._version), allowWatchBookmarks="true"):
                        self._record(kind, pod)
                except ApiError as error:
                    if error.status == 410:
                        await self._skip_ahead()
            await asyncio.sleep(0.05)

    def _record(self, kind, pod):
        self._version = _version(pod)
        if kind == "BOOKMARK":
            return
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        state = "gone" if kind == "DELETED" else state_of(pod)
        self.pods[name] = self.by_uid[uid] = pod
        if state == "gone":
            del self.pods[name]
        if self._states.get(uid) != state:
            self._states[uid] = state
            self._changes.append((pod, state, time.monotonic()))
            for listener in self.listeners:
                listener(pod, state)

    async def _skip_ahead(self):
        """Go on after an expired watch, unless that would leave a hole in the record."""
        listing = await self._api.get(self._path)
        if sorted(map(_version, listing["items"])) != sorted(map(_version, self.pods.values())):
            raise RuntimeError(
                "The recorder's watch expired and it missed events. To restart the API server in the middle of a "
                "rollout, start the sandbox with api_server_flags=['--watch-cache=false']."
            )
        self._version = _version(listing)
