"""Watches one source, and reconciles each target when it changes. An idle target costs no request."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from temporalio.service import RPCError

from steadyroll.core.snapshot import Workload
from steadyroll.kube.api import Api
from steadyroll.kube.errors import Denied, KubeError, Refused
from steadyroll.kube.events import post_event
from steadyroll.kube.informer import SILENCE_AT_REST
from steadyroll.kube.worker_deployments import is_not_installed
from steadyroll.model.target import Target
from steadyroll.watcher.assess import Problem
from steadyroll.watcher.changes import ChangeTracker
from steadyroll.watcher.reconcile import ReconcileResult, reconcile
from steadyroll.watcher.runs import Runs
from steadyroll.watcher.source import Observation, Source

_AT_ONCE = 10
_RECONCILE_TIMEOUT = 30.0
# Nothing reports that a rollout has closed, so it is asked: soon after a change, and then ever more rarely.
_SOONEST, _RAREST = 0.25, 15.0
# Helm updates a group's sets one after another, so they may disagree for a moment.
_REPORT_AFTER = 2.0

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, api: Api, runs: Runs, source: Source) -> None:
        self._api, self._runs, self._source = api, runs, source
        self._changed = asyncio.Event()
        self._limit = asyncio.Semaphore(_AT_ONCE)
        self._changes = ChangeTracker()
        self._observations: Mapping[Target, Observation] = {}
        # The targets that are being reconciled, and what cuts the wait for the next reconcile short.
        self._busy: dict[Target, asyncio.Event] = {}
        self._posted: dict[Target, set[tuple[str, str]]] = {}
        self._trouble: set[str] = set()

    async def run(self) -> None:
        with ExitStack() as stack:
            self._source.subscribe(stack, self._on_change)
            self._changed.set()
            async with asyncio.TaskGroup() as tasks:
                while True:
                    await self._next_change()
                    began = time.process_time()
                    try:
                        self._dispatch(tasks)
                    except Exception:
                        log.exception("Watching %s failed, and goes on with their next change", self._source.title)
                    # A busy namespace changes faster than it is summed up.
                    await asyncio.sleep(min(0.02 + 10 * (time.process_time() - began), 1))

    def _on_change(self, workloads: Sequence[Workload]) -> None:
        for each in workloads:
            self._changes.see(each)
        self._changed.set()

    async def _next_change(self) -> None:
        while True:
            informers = self._source.informers
            self._log_errors([informer.error for informer in informers if informer.error])
            for informer in informers:
                informer.relist_if_silent(SILENCE_AT_REST)
            if not all(each.synced or (each.error and self._source.does_without(each.error)) for each in informers):
                await asyncio.sleep(1 if self._trouble else 0.05)
            elif self._changed.is_set():
                return self._changed.clear()
            else:
                await _wait(self._changed, 5)

    def _log_errors(self, errors: Sequence[KubeError]) -> None:
        logged, self._trouble = self._trouble, {str(error) for error in errors}
        for text, error in {str(error): error for error in errors}.items():
            if text not in logged and not is_not_installed(error):
                level = logging.INFO if self._source.does_without(error) else logging.WARNING
                log.log(level, "Cannot watch %s, and will keep trying: %s", self._source.title, text)

    def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        before, self._observations = self._observations, self._source.observations()
        self._changes.keep(name for observation in self._observations.values() for name in observation.versions)
        # A target that is gone is reconciled once more, to clear `Watched.handled`.
        for target in {**before, **self._observations}:
            was, now = before.get(target), self._observations.get(target)
            urgent = not (was and now) or was.settings != now.settings or self._changes.returned(now.versions)
            if target in self._busy:
                if urgent:
                    self._busy[target].set()
            elif urgent or was != now:
                self._busy[target] = asyncio.Event()
                tasks.create_task(self._reconcile_until_done(target))

    async def _reconcile_until_done(self, target: Target) -> None:
        """Reconciles until there is nothing left to wait for."""
        hurry, pause, logged = self._busy[target], _SOONEST, None
        since: dict[tuple[str, str], float] = {}
        while True:
            hurry.clear()
            observation, again = self._observations.get(target), True
            try:
                async with self._limit, asyncio.timeout(_RECONCILE_TIMEOUT):
                    result = await self._reconcile(target)
                    again = await self._report_problems(target, result.problems, since) or result.requeue
            except Exception as error:
                lost_a_race = isinstance(error, Refused) and error.status == 409
                if not lost_a_race and logged != (logged := str(error) or "no answer in time"):
                    bug = not isinstance(error, KubeError | RPCError | TimeoutError)
                    message = "Cannot watch %s in namespace %s, and will keep trying: %s"
                    log.warning(message, target, target.namespace, logged, exc_info=bug)
            if not again and not hurry.is_set() and observation == self._observations.get(target):
                del self._busy[target]
                return
            await _wait(hurry, pause)
            pause = _SOONEST if hurry.is_set() else min(pause * 1.5, _RAREST)

    async def _reconcile(self, target: Target) -> ReconcileResult:
        versions = observation.versions if (observation := self._observations.get(target)) else {}
        try:
            result = await reconcile(self._api, self._runs, self._source, target, self._changes.returned(versions))
        except Denied as error:
            labelled = observation.labelled if observation else []
            return ReconcileResult(
                bool(labelled), tuple(Problem(each, "MissingRight", str(error)) for each in labelled[:1])
            )
        for name, version in versions.items():
            self._changes.reconciled(name, version)
        return result

    async def _report_problems(
        self, target: Target, problems: Sequence[Problem], since: dict[tuple[str, str], float]
    ) -> bool:
        """Posts each once, when it has lasted. True while some have yet to."""
        current = {(each.about.uid, each.message): each for each in problems}
        for key in since.keys() - current.keys():
            del since[key]
        posted = self._posted.pop(target, set()) & current.keys()
        if current:
            self._posted[target] = posted
        for key in current.keys() - posted:
            if time.monotonic() - since.setdefault(key, time.monotonic()) >= _REPORT_AFTER:
                each = current[key]
                log.warning("In namespace %s: %s", target.namespace, each.message)
                # The permission to post Events is optional, and the log has it.
                with suppress(Denied):
                    subject = self._source.subject(each.about)
                    await post_event(self._api, subject, each.message, each.reason, each.message, warning=True)
                posted.add(key)
        return len(posted) < len(current)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
