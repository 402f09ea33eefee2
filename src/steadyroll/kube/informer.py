"""One list-then-watch for each kind, selector and namespace, shared by everything that waits."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from steadyroll.core.snapshot import Resource
from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import KubeError
from steadyroll.kube.kinds import Kind

R = TypeVar("R", bound=Resource)

# A watch outlives its last user by this long, since the next wait usually starts at once.
_LINGER = 30.0
_LONGEST_BACKOFF = 5.0
# How long a watch may be silent before its objects are listed again: while pods roll, and otherwise.
SILENCE_WHILE_ROLLING = 10.0
SILENCE_AT_REST = 60.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ListWatch(Generic[R]):
    kind: Kind
    parse: Callable[[Json], R | None]
    selector: str = ""


class Informer(Generic[R]):
    """The objects of one kind in one namespace. They may lag, and mean nothing unless `synced`."""

    def __init__(self, api: Api, list_watch: ListWatch[R], namespace: str) -> None:
        self._api, self._list_watch, self._path = api, list_watch, list_watch.kind.path(namespace)
        self._params = {"labelSelector": list_watch.selector} if list_watch.selector else {}
        self._items: dict[str, R] = {}
        self._by_owner: dict[str, dict[str, R]] = {}
        self._heard = time.monotonic()
        self._silence: asyncio.Timeout | None = None
        self.synced = False
        self.error: KubeError | None = None
        # Each is called with an object before and after its change, or with None when anything may have changed.
        self.handlers: list[Callable[[R | None], None]] = []

    @property
    def items(self) -> Mapping[str, R]:
        return self._items

    @property
    def by_owner(self) -> Mapping[str, Mapping[str, R]]:
        return self._by_owner

    def relist_if_silent(self, seconds: float) -> None:
        """A proxy may keep a watch open and pass nothing on, which looks just like a quiet namespace."""
        if self._silence and not self._silence.expired() and time.monotonic() - self._heard > seconds:
            self._silence.reschedule(0)

    async def run(self) -> None:
        backoff = 0.0
        while True:
            started = time.monotonic()
            try:
                await self._list_and_watch()
            except TimeoutError:
                continue
            except Exception as error:
                if self.error is None and not isinstance(error, KubeError):
                    log.exception("Watching %s failed", self._path)
                self.synced, self.error = False, error if isinstance(error, KubeError) else KubeError(repr(error))
                self._notify(None)
            backoff = 0.05 if time.monotonic() - started > 1 else min(backoff * 2 + 0.05, _LONGEST_BACKOFF)
            await asyncio.sleep(backoff)

    async def _list_and_watch(self) -> None:
        items, version = await self._api.list(self._path, self._list_watch.parse, **self._params)
        before, self._items, self._by_owner, self._heard = self._items, {}, {}, time.monotonic()
        for each in items:
            self._put(each.name, each)
        if not self.synced or self._items != before:
            self._notify(None)
        try:
            async with (
                asyncio.timeout(None) as self._silence,
                self._api.watch(self._path, version, **self._params) as events,
            ):
                self.synced, self.error = True, None
                async for kind, raw in events:
                    self._heard = time.monotonic()
                    if kind != "BOOKMARK":
                        item = None if kind == "DELETED" else self._list_watch.parse(raw)
                        for each in filter(None, (self._put(raw["metadata"]["name"], item), item)):
                            self._notify(each)
        finally:
            self._silence = None

    def _put(self, name: str, item: R | None) -> R | None:
        before = self._items.pop(name, None)
        if before and before.owner:
            del self._by_owner[before.owner.uid][name]
        if item:
            self._items[name] = item
            if item.owner:
                self._by_owner.setdefault(item.owner.uid, {})[name] = item
        return before

    def _notify(self, item: R | None) -> None:
        for handler in self.handlers:
            handler(item)


class SharedInformers:
    """An async context manager."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._running: dict[tuple[ListWatch[Any], str], tuple[Informer[Any], asyncio.Task[None]]] = {}
        self._lingering: dict[tuple[ListWatch[Any], str], asyncio.TimerHandle] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks = [task for _, task in self._running.values()]
        for timer in self._lingering.values():
            timer.cancel()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def running(self, kind: Kind, namespace: str) -> dict[ListWatch[Any], Informer[Any]]:
        return {
            each: informer
            for (each, where), (informer, _) in self._running.items()
            if where == namespace and each.kind == kind
        }

    @contextmanager
    def subscribe(
        self, list_watch: ListWatch[R], namespace: str, handler: Callable[[R | None], None]
    ) -> Iterator[Informer[R]]:
        key = (list_watch, namespace)
        if timer := self._lingering.pop(key, None):
            timer.cancel()
        if key not in self._running:
            informer = Informer(self._api, list_watch, namespace)
            self._running[key] = informer, asyncio.create_task(informer.run())
        informer = self._running[key][0]
        informer.handlers.append(handler)
        try:
            yield informer
        finally:
            informer.handlers.remove(handler)
            if not informer.handlers:
                self._lingering[key] = asyncio.get_running_loop().call_later(_LINGER, self._stop, key)

    def _stop(self, key: tuple[ListWatch[Any], str]) -> None:
        del self._lingering[key]
        self._running.pop(key)[1].cancel()
