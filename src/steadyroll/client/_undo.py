"""Cancels the rollout that stands in the way of an undo, but only where that undo would take back its release."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from steadyroll.client._answer import WHILE_FOLLOWING
from steadyroll.client._errors import ConflictError
from steadyroll.client._history import History, PastRollout
from steadyroll.client._input import is_too_old_for
from steadyroll.client._queue import POLL
from steadyroll.client._rollout import Rollout
from steadyroll.core.messages import listed
from steadyroll.core.windows import unknown_zone
from steadyroll.history.timeline import Overview
from steadyroll.model.base import InputError
from steadyroll.model.names import pod_names
from steadyroll.model.progress import Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import StatefulSetSpec


@dataclass
class Canceller:
    """For one undo. `spec` is its input, to which the maintenance of a cancelled rollout is added."""

    spec: StatefulSetSpec
    reason: str
    # Called just before a cancellation is sent.
    on_cancel: Callable[[Rollout], None]
    # The last progress of the rollout that was cancelled.
    cancelled: Progress | None = None

    async def clear(self, rollout: Rollout) -> bool:
        """False if the rollout is an undo itself, which is left alone."""
        theirs = None
        with suppress(InputError):
            theirs = StatefulSetSpec.parse(await rollout._input())
        if theirs and theirs.undo:
            return False
        # A dead worker is listed for a while, so only an answer shows that one is there to tidy up and to undo.
        progress = await rollout.progress()
        if self.cancelled is None:
            self._check_input(theirs, progress)
        elif not (theirs and theirs.auto) or _revisions(await _planned(rollout)) != _revisions(self.cancelled):
            raise ConflictError(
                f"The rollout of {rollout.target} was cancelled, but another one has started since, and may be a fix. "
                "It was left alone, and no undo was started."
            )
        if problem := _nothing_to_undo(theirs, progress, await _overview(rollout)):
            raise ConflictError(f"The open rollout of {rollout.target} {problem}. Nothing was cancelled.")
        self.on_cancel(rollout)
        self.cancelled = await rollout.cancel(self.reason)
        # It may have stalled, and begun its rollback, just before the cancellation came.
        if (ended := await _overview(rollout)) and ended.going_back:
            raise ConflictError(
                f"The rollout of {rollout.target} had begun to roll back by itself when it was cancelled, so no undo "
                "was started. If pods still run the bad revision, check the template, and start a rollout."
            )
        self._keep_maintenance(self.cancelled)
        return True

    def _check_input(self, theirs: StatefulSetSpec | None, progress: Progress) -> None:
        """What the worker would refuse only once the open rollout is gone."""
        spec, known = self.spec, _pods(progress)
        if spec.uid and theirs and theirs.uid not in (None, spec.uid):
            raise ConflictError(f"The open rollout of {spec.target} is for an object with another UID.", ["uid"])
        if is_too_old_for(spec, progress):
            raise InputError("The worker is too old for this input. Upgrade it to 0.2.0. Nothing was cancelled.")
        if problem := unknown_zone(spec.windows):
            raise InputError(f"windows: {problem}. Nothing was cancelled.")
        for field, pods in (("only", spec.only), ("maintenance", spec.maintenance), ("last", spec.last)):
            if known and (unknown := [pod for pod in pod_names(pods, spec.name) if pod not in known]):
                raise InputError(f"{field}: {spec.target} has no pod {listed(unknown)}. Nothing was cancelled.")

    def _keep_maintenance(self, progress: Progress) -> None:
        """It would end with the rollout, and whoever asked for it has not lifted it."""
        known = _pods(progress)
        kept = [pod for each in progress.maintenance if each.source == "rollout" for pod in each.pods if pod in known]
        if kept:
            pods = dict.fromkeys((*pod_names(self.spec.maintenance, self.spec.name), *kept))
            self.spec = self.spec.but(maintenance=tuple(pods))


def _nothing_to_undo(theirs: StatefulSetSpec | None, progress: Progress, overview: Overview | None) -> str | None:
    if overview and overview.going_back:
        return "is rolling back already, and undoing that could bring the bad release back"
    if overview and theirs and theirs.images and not overview.wrote_images:
        return "has yet to write its images, so an undo would take back the release before it. Cancelling it is enough"
    if overview and not overview.rolled_to and (progress.restarted_at or (theirs and theirs.restart)):
        return (
            "only restarts the pods, so an undo would take back the release before it. "
            "If that is what you want, cancel it, and then undo"
        )
    return None


async def _overview(rollout: Rollout) -> Overview | None:
    past = PastRollout(rollout.workflow_id, rollout._first_run, rollout._run)
    return await History(rollout._queue, rollout.target).overview(past)


async def _planned(rollout: Rollout) -> Progress:
    """Once it has read the cluster, or has had the time to."""
    deadline = time.monotonic() + rollout._queue.timeout.total_seconds()
    while (progress := await rollout.progress(max_age=WHILE_FOLLOWING)).reason == Reason.STARTING:
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(POLL)
    return progress


def _revisions(progress: Progress) -> dict[str, str]:
    return {each.name: each.revision for each in progress.sets}


def _pods(progress: Progress) -> set[str]:
    return {f"{each.name}-{each.first_ordinal + n}" for each in progress.sets for n in range(each.total)}
