"""Keeps an eye on one source, and has each target looked at when it changes. An idle target costs no request."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from temporalio.service import RPCError

from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.errors import Denied, KubeError, Refused
from steadyroll.activities.kube.events import post_event
from steadyroll.activities.kube.fleets import is_not_installed
from steadyroll.activities.kube.watch import Mirror
from steadyroll.activities.news import SILENCE_AT_REST
from steadyroll.model.snapshot import Workload
from steadyroll.model.target import Target
from steadyroll.plan.survey import Complaint
from steadyroll.watcher.look import Finding, look
from steadyroll.watcher.runs import Runs
from steadyroll.watcher.source import Glance, Source
from steadyroll.watcher.trails import Trails

_AT_ONCE = 10
_LOOK_TIMEOUT = 30.0
# Nothing reports that a rollout has closed, so it is asked: soon after a change, and then ever more rarely.
_SOONEST, _RAREST = 0.25, 15.0
# Helm updates a group's sets one after another, so they may disagree for a moment.
_COMPLAIN_AFTER = 2.0

log = logging.getLogger(__name__)


class Patrol:
    def __init__(self, api: Api, runs: Runs, source: Source) -> None:
        self._api, self._runs, self._source = api, runs, source
        self._changed = asyncio.Event()
        self._limit = asyncio.Semaphore(_AT_ONCE)
        self._trails = Trails()
        self._glances: Mapping[Target, Glance] = {}
        # The targets that are being looked at, and what cuts the wait for the next look short.
        self._busy: dict[Target, asyncio.Event] = {}
        self._posted: dict[Target, set[tuple[str, str]]] = {}
        self._trouble: set[str] = set()

    async def run(self) -> None:
        with ExitStack() as stack:
            mirrors = self._source.follow(stack, self._on_change)
            self._changed.set()
            async with asyncio.TaskGroup() as tasks:
                while True:
                    await self._next_change(mirrors)
                    began = time.process_time()
                    try:
                        self._dispatch(tasks)
                    except Exception:
                        log.exception("Watching %s failed, and goes on with their next change", self._source.title)
                    # A busy namespace changes faster than it is summed up.
                    await asyncio.sleep(min(0.02 + 10 * (time.process_time() - began), 1))

    def _on_change(self, workloads: Sequence[Workload]) -> None:
        for each in workloads:
            self._trails.see(each)
        self._changed.set()

    async def _next_change(self, mirrors: Sequence[Mirror[Any]]) -> None:
        while True:
            self._say_why([mirror.error for mirror in mirrors if mirror.error])
            for mirror in mirrors:
                mirror.list_again_if_silent(SILENCE_AT_REST)
            if not all(each.live or (each.error and self._source.does_without(each.error)) for each in mirrors):
                await asyncio.sleep(1 if self._trouble else 0.05)
            elif self._changed.is_set():
                return self._changed.clear()
            else:
                await _wait(self._changed, 5)

    def _say_why(self, errors: Sequence[KubeError]) -> None:
        said, self._trouble = self._trouble, {str(error) for error in errors}
        for text, error in {str(error): error for error in errors}.items():
            if text not in said and not is_not_installed(error):
                level = logging.INFO if self._source.does_without(error) else logging.WARNING
                log.log(level, "Cannot watch %s, and will keep trying: %s", self._source.title, text)

    def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        before, self._glances = self._glances, self._source.glances()
        self._trails.keep(name for glance in self._glances.values() for name in glance.versions)
        # A target that is gone has a last look, which drops its marks.
        for target in {**before, **self._glances}:
            was, now = before.get(target), self._glances.get(target)
            urgent = not (was and now) or was.settings != now.settings or self._trails.returned(now.versions)
            if target in self._busy:
                if urgent:
                    self._busy[target].set()
            elif urgent or was != now:
                self._busy[target] = asyncio.Event()
                tasks.create_task(self._attend(target))

    async def _attend(self, target: Target) -> None:
        """Looks until there is nothing left to wait for."""
        hurry, pause, said = self._busy[target], _SOONEST, None
        since: dict[tuple[str, str], float] = {}
        while True:
            hurry.clear()
            glance, again = self._glances.get(target), True
            try:
                async with self._limit, asyncio.timeout(_LOOK_TIMEOUT):
                    finding = await self._look(target)
                    again = await self._complain(target, finding.complaints, since) or finding.look_again
            except Exception as error:
                lost_a_race = isinstance(error, Refused) and error.status == 409
                if not lost_a_race and said != (said := str(error) or "no answer in time"):
                    bug = not isinstance(error, KubeError | RPCError | TimeoutError)
                    message = "Cannot look after %s in namespace %s, and will keep trying: %s"
                    log.warning(message, target, target.namespace, said, exc_info=bug)
            if not again and not hurry.is_set() and glance == self._glances.get(target):
                del self._busy[target]
                return
            await _wait(hurry, pause)
            pause = _SOONEST if hurry.is_set() else min(pause * 1.5, _RAREST)

    async def _look(self, target: Target) -> Finding:
        versions = glance.versions if (glance := self._glances.get(target)) else {}
        try:
            finding = await look(self._api, self._runs, self._source, target, self._trails.returned(versions))
        except Denied as error:
            labelled = glance.labelled if glance else []
            return Finding(bool(labelled), tuple(Complaint(each, "MissingRight", str(error)) for each in labelled[:1]))
        for name, version in versions.items():
            self._trails.looked_at(name, version)
        return finding

    async def _complain(
        self, target: Target, complaints: Sequence[Complaint], since: dict[tuple[str, str], float]
    ) -> bool:
        """Posts each once, when it has lasted. True while some have yet to."""
        current = {(each.about.uid, each.message): each for each in complaints}
        for key in since.keys() - current.keys():
            del since[key]
        posted = self._posted.pop(target, set()) & current.keys()
        if current:
            self._posted[target] = posted
        for key in current.keys() - posted:
            if time.monotonic() - since.setdefault(key, time.monotonic()) >= _COMPLAIN_AFTER:
                each = current[key]
                log.warning("In namespace %s: %s", target.namespace, each.message)
                # Events are an optional right, and the log has it.
                with suppress(Denied):
                    subject = self._source.subject(each.about)
                    await post_event(self._api, subject, each.message, each.reason, each.message, warning=True)
                posted.add(key)
        return len(posted) < len(current)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
