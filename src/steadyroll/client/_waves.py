"""Queries and steers a rollout in waves."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

from temporalio.api.common.v1 import Payloads
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import WorkflowExecutionDescription
from temporalio.converter import ActivitySerializationContext

from steadyroll.client._answer import WHILE_FOLLOWING
from steadyroll.client._errors import ConflictError, NoWorkerError, UnreachableError
from steadyroll.client._queue import POLL
from steadyroll.client._rollout import Rollout, _delivered
from steadyroll.core.ledger import ATTEMPT_DEADLINE, LANDING
from steadyroll.core.parent import parents_note
from steadyroll.core.windows import unknown_zone
from steadyroll.model.base import InputError
from steadyroll.model.origin import MAX_BY, MAX_REASON, checked
from steadyroll.model.progress import Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.wave_spec import WaveNote, WaveResume, WaveSpec
from steadyroll.temporal_codec import for_workflow
from steadyroll.waves.activity_types import WATCH_TARGETS
from steadyroll.waves.rollback import TERMINATED

WORKFLOW = "WaveRollout"


class Waves(Rollout):
    """The `Rollout` of `waves/NAME`. Its steering raises `NoWorkerError` for a cluster that does not answer."""

    # The last heartbeat and its counts, since decoding one may take a call to a codec server.
    _heartbeat: tuple[Payloads, Mapping[str, list[int]]] | None = None

    async def _progress(self, run: WorkflowExecutionDescription, max_age: timedelta) -> Progress:
        progress = await super()._progress(run, max_age)
        if progress.reason == TERMINATED:
            message = "The workflow was ended by force, which cancels its open targets. The rows are from before that."
            return progress.but(message=message)
        if not progress.phase.closed:
            with suppress(UnreachableError):
                return _with_counts(progress, await self._counts(run))
        return progress

    async def pause(self, reason: str = "") -> Progress:
        """Once this returns `Paused`, no pod is removed in any cluster until `resume`."""
        try:
            progress = await self._steer("pause", WaveNote.parse(self._note(reason)))
        except NoWorkerError as error:
            raise NoWorkerError(f"{error} Until then its targets go on: pause each by its own target.") from error
        return await self._confirmed(progress, lambda now: now.reason == Reason.STOPPING_TARGETS)

    async def resume(self, reason: str = "") -> Progress:
        """Lifts this rollout's pause. It approves no wave, and lifts no target's own pause or checkpoint."""
        progress = await self._steer("resume", WaveResume.parse(self._note(reason)))
        return await self._confirmed(progress, lambda now: now.reason == Reason.RESUMING)

    async def approve(self, wave: int, reason: str = "") -> Progress:
        """Lets this wave start, counted from 1. `ConflictError` unless it is the one that waits for approval."""
        approval = WaveResume.parse({**self._note(reason), "wave": wave})
        if (progress := await self.progress()).phase.closed:
            raise self._closed()
        if progress.reason in (Reason.PAUSED, Reason.BAD_SIGNAL):
            raise ConflictError(f"Nothing was approved, since {self.target} is paused. Resume it first.")
        if (progress.reason, progress.wave) != (Reason.AWAITING_APPROVAL, approval.wave):
            waits = progress.reason == Reason.AWAITING_APPROVAL
            now = f"wave {progress.wave} does" if waits else f"it is {progress.phase} ({progress.reason})"
            raise ConflictError(f"Nothing was approved. Wave {wave} of {self.target} does not wait for that: {now}.")
        return await self._steer("resume", approval)

    async def cancel(self, reason: str = "") -> Progress:
        """Returns once every cluster has tidied up. It restores nothing, whatever `onFailure` says."""
        reason = checked("reason", reason, MAX_REASON)
        # A workflow cannot see who cancels it, and its children are to know.
        await self._request_cancel(parents_note(str(self.target), "cancelled", self._by, reason))
        with _delivered("cancellation"):
            while not (progress := await self.progress(max_age=WHILE_FOLLOWING)).phase.closed or not self.closed_at:
                if progress.reason == Reason.NO_WORKER and progress.message.startswith("The rollout is cancelled."):
                    raise NoWorkerError(progress.message)
                await asyncio.sleep(4 * POLL)
        return progress

    async def _taken_up(self) -> None:
        """A worker of 0.1.0 would leave the workflow open, to begin unwatched after an upgrade."""
        fault = None
        # With no answer, whatever the caller asks next says so.
        with suppress(UnreachableError):
            async with self._queue.asking():
                async for event in self._handle.fetch_history_events(wait_new_event=True):
                    if event.HasField("workflow_task_failed_event_attributes"):
                        converter = for_workflow(self._queue.temporal, self.workflow_id)
                        fault = await converter.decode_failure(event.workflow_task_failed_event_attributes.failure)
                    if fault or event.HasField("workflow_task_completed_event_attributes"):
                        break
        if "not registered" in str(fault):
            async with self._queue.asking():
                await self._handle.terminate(reason="The worker is too old for waves.")
            raise ConflictError(
                f"The worker on task queue {self.task_queue} is too old for waves, so nothing was started. Upgrade it "
                "to 0.2.0 or later, or name the task queue of such a worker."
            )

    async def _by_its_own_target(self, *_: object, **__: object) -> NoReturn:
        raise InputError(f"{self.target} takes only pause, resume and cancel; name the set's own target and task queue")

    add_maintenance = remove_maintenance = configure = restart = _by_its_own_target

    @property
    def _by(self) -> str:
        return self._queue.sender.identity[:MAX_BY]

    def _note(self, reason: str) -> dict[str, object]:
        return {"reason": reason, "by": self._by}

    async def _confirmed(self, progress: Progress, is_pending: Callable[[Progress], bool]) -> Progress:
        deadline = time.monotonic() + (self._queue.timeout + ATTEMPT_DEADLINE + LANDING).total_seconds()
        while is_pending(progress) and time.monotonic() < deadline:
            await asyncio.sleep(2 * POLL)
            progress = await self.progress(max_age=WHILE_FOLLOWING)
        if progress.reason == Reason.NO_WORKER or is_pending(progress):
            raise NoWorkerError(f"{progress.message} The signal is recorded.")
        return progress

    async def _counts(self, run: WorkflowExecutionDescription) -> Mapping[str, list[int]]:
        """By row. They change too often for a history, so they are in the heartbeat of the parent's activity."""
        temporal = self._queue.temporal
        async with self._queue.asking():
            for each in run.raw_description.pending_activities:
                running = each.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
                if running and each.activity_type.name == WATCH_TARGETS and each.heartbeat_details.payloads:
                    if self._heartbeat and self._heartbeat[0] == each.heartbeat_details:
                        return self._heartbeat[1]
                    # A codec may have a key for each activity.
                    context = ActivitySerializationContext(
                        namespace=temporal.namespace,
                        workflow_id=self.workflow_id,
                        workflow_type=WORKFLOW,
                        activity_id=each.activity_id,
                        activity_type=WATCH_TARGETS,
                        activity_task_queue=self.task_queue,
                        is_local=False,
                    )
                    converter = temporal.data_converter.with_context(context)
                    counts = dict((await converter.decode(each.heartbeat_details.payloads))[0])
                    self._heartbeat = each.heartbeat_details, counts
                    return counts
        return {}


def _with_counts(progress: Progress, counts: Mapping[str, list[int]]) -> Progress:
    waves, row = [], 0
    for wave in progress.waves:
        targets = []
        for each in wave.targets:
            if (live := counts.get(str(row))) and each.phase and not each.phase.closed:
                each = each.but(updated=live[0], total=live[1])
            targets.append(each)
            row += 1
        waves.append(wave.but(targets=tuple(targets)))
    rows = [each for wave in waves for each in wave.targets]
    total, updated = sum(each.total for each in rows), sum(each.updated for each in rows if not each.undo)
    return progress.but(waves=tuple(waves), total=total, updated=updated)


def check_time_zones(spec: WaveSpec) -> None:
    """A workflow cannot look them up, so a target would be refused only once its wave has come."""
    for number, (wave, rollouts) in enumerate(zip(spec.waves, spec.rollouts(), strict=True), 1):
        for place, (own, (_, each)) in enumerate(zip(wave.targets, rollouts, strict=True), 1):
            if problem := unknown_zone(each.windows):
                where = f"wave {number}, target {place}" if own.get("windows") else "template"
                raise InputError(f"{where}: windows: {problem}")


def differences(spec: WaveSpec, their_input: object) -> list[str]:
    """The fields in which the open rollout's input means something else."""
    try:
        theirs = WaveSpec.parse(their_input)
    except InputError:
        return ["waves"]

    def meaning(each: WaveSpec) -> dict[str, object]:
        waves = [(wave.soak, wave.approve) for wave in each.waves]
        inputs = [[(queue, one.model_dump(mode="json")) for queue, one in wave] for wave in each.rollouts()]
        return {"waves": waves, "targets": inputs, "onFailure": each.on_failure, "allowSkips": each.allow_skips}

    ours, others = meaning(spec), meaning(theirs)
    return [field for field in ours if ours[field] != others[field]]
