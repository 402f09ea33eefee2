"""Start, steer, query and await rollouts from Python.

    rollouts = await Rollouts.connect()
    rollout = await rollouts.start(StatefulSetSpec(name="cache", delay=timedelta(seconds=30)))
    await rollout.add_maintenance(3, reason="disk swap")
    print((await rollout.result()).message)

It sends and reads plain JSON, so it works with any Temporal client.
"""

import asyncio
from datetime import timedelta
from typing import Literal, Self

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError, WorkflowHandle
from temporalio.exceptions import ApplicationError

from steadyroll.connection import temporal_settings
from steadyroll.model.base import Input, InputError
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.signals import Maintenance, Note
from steadyroll.model.spec import Gate, StatefulSetSpec, Tuning
from steadyroll.model.target import DEFAULT_TASK_QUEUE, MEMO_KEY, Target

__all__ = ["Gate", "InputError", "Phase", "Progress", "Rollout", "Rollouts", "StatefulSetSpec", "Target"]

_POLL = 0.05


class Rollout:
    """One rollout. A steering method returns the progress once the rollout has taken the signal in."""

    def __init__(self, handle: WorkflowHandle[object, object]) -> None:
        self.handle = handle

    async def progress(self) -> Progress:
        """Needs a live worker. Works on a closed rollout too."""
        status = (await self.handle.describe()).status
        progress = Progress.model_validate(await self.handle.query("progress"))
        # Such a workflow still answers, with its last state.
        if status in (WorkflowExecutionStatus.TERMINATED, WorkflowExecutionStatus.TIMED_OUT):
            message = "The workflow was terminated, and could not tidy up. A later rollout or release does."
            return progress.but(phase=Phase.CANCELLED, reason="Terminated", message=message, next_at=None, eta=None)
        return progress

    async def result(self) -> Progress:
        """Waits until the rollout closes, in whatever phase."""
        try:
            return Progress.model_validate(await self.handle.result())
        except WorkflowFailureError as failure:
            if isinstance(failure.cause, ApplicationError) and failure.cause.details:
                return Progress.model_validate(failure.cause.details[0])
            return await self.progress()

    async def pause(self, reason: str = "") -> Progress:
        """No pod is removed after this returns, until `resume`."""
        await self._signal("pause", Note.of(reason))
        while True:
            progress = await self.progress()
            resumed_meanwhile = not progress.pending_signals and progress.reason != "RemovalPending"
            if progress.phase is Phase.PAUSED or resumed_meanwhile:
                return progress
            await asyncio.sleep(_POLL)

    async def resume(self, reason: str = "") -> Progress:
        return await self._steer("resume", Note.of(reason))

    async def add_maintenance(self, *pods: int | str, duration: timedelta | None = None, reason: str = "") -> Progress:
        """A pod is safe once it shows in `skipped`; one in `in_flight` was being removed already."""
        return await self._steer(
            "add_maintenance", Maintenance.of({"pods": pods, "duration": duration, "reason": reason})
        )

    async def remove_maintenance(self, *pods: int | str) -> Progress:
        return await self._steer("remove_maintenance", Maintenance.of(pods))

    async def configure(
        self,
        *,
        delay: timedelta | None = None,
        max_unavailable: int | str | None = None,
        ready_timeout: timedelta | None = None,
        removal: Literal["evict", "delete"] | None = None,
    ) -> Progress:
        fields = {"delay": delay, "maxUnavailable": max_unavailable, "readyTimeout": ready_timeout, "removal": removal}
        if not (tuning := Tuning.parse(fields)).given():
            raise InputError("give any of delay, max_unavailable, ready_timeout and removal")
        return await self._steer("configure", tuning)

    async def cancel(self) -> Progress:
        """Returns once the rollout has tidied up and closed."""
        await self.handle.cancel()
        return await self.result()

    async def _signal(self, name: str, payload: Input) -> None:
        await self.handle.signal(name, payload.model_dump(mode="json"))

    async def _steer(self, name: str, payload: Input) -> Progress:
        await self._signal(name, payload)
        while (progress := await self.progress()).pending_signals and not progress.phase.closed:
            await asyncio.sleep(_POLL)
        return progress


class Rollouts:
    """The rollouts of one task queue, and so of one cluster."""

    def __init__(self, temporal: Client, task_queue: str = DEFAULT_TASK_QUEUE) -> None:
        self.temporal, self.task_queue = temporal, task_queue

    @classmethod
    async def connect(cls, task_queue: str = DEFAULT_TASK_QUEUE) -> Self:
        """By `TEMPORAL_ADDRESS` and the rest, or a profile, as the `temporal` command does."""
        return cls(await Client.connect(**temporal_settings()), task_queue)

    async def start(self, spec: StatefulSetSpec) -> Rollout:
        """Raises Temporal's `WorkflowAlreadyStartedError` while the target has an open rollout."""
        workflow_id = spec.target.workflow_id(self.task_queue)
        handle = await self.temporal.start_workflow(
            "StatefulSetRollout",
            spec.model_dump(mode="json"),
            id=workflow_id,
            task_queue=self.task_queue,
            memo={MEMO_KEY: workflow_id},
        )
        return Rollout(handle)

    def get(self, target: Target) -> Rollout:
        """The target's latest rollout under the usual workflow ID."""
        return Rollout(self.temporal.get_workflow_handle(target.workflow_id(self.task_queue)))
