"""Queries, steers and awaits one rollout."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from temporalio.client import (
    WorkflowExecution,
    WorkflowExecutionDescription,
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowHistoryEventFilterType,
    WorkflowQueryFailedError,
)
from temporalio.client import WorkflowExecutionStatus as Status
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.client._answer import WHILE_FOLLOWING, Answer
from steadyroll.client._errors import ClosedError, ConflictError, NoWorkerError, UnreachableError
from steadyroll.client._events import Events
from steadyroll.client._queue import POLL, Queue, decoding, no_temporal
from steadyroll.core.ledger import ATTEMPT_DEADLINE, LANDING
from steadyroll.core.windows import unknown_zone
from steadyroll.history.payloads import origin_of
from steadyroll.model.base import Input, InputError, quoted
from steadyroll.model.names import pod_names
from steadyroll.model.origin import MAX_REASON, checked
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.signals import Maintenance, Note
from steadyroll.model.spec import Tuning
from steadyroll.model.target import Target
from steadyroll.model.worker_deployment_spec import Restart, WorkerDeploymentTuning
from steadyroll.temporal_codec import for_workflow

_ENDED = {Status.TERMINATED: "was terminated", Status.TIMED_OUT: "reached its execution timeout"}


@dataclass
class Rollout:
    """One rollout, from `Rollouts`. A steering method returns the progress once the rollout has taken the signal in."""

    _queue: Queue
    target: Target
    workflow_id: str
    _first_run: str
    _run: str
    # Of its present run.
    started_at: datetime
    # As of the last call.
    closed_at: datetime | None = None
    # False if `start` attached to it.
    started_here: bool = False
    _origin: dict[str, object] | None = field(default=None, compare=False, repr=False)
    _answer: Answer | None = field(default=None, compare=False, repr=False)

    @classmethod
    def _of(cls, queue: Queue, target: Target, run: WorkflowExecution) -> Self:
        first = run.raw_info.first_run_id
        return cls(queue, target, run.id, first, run.run_id, run.start_time, run.close_time)

    @property
    def task_queue(self) -> str:
        return self._queue.name

    async def progress(self, *, max_age: timedelta = timedelta(0)) -> Progress:
        """An open rollout needs a live worker to answer.

        With `max_age`, the last answer is used again for that long, unless the workflow has changed.
        """
        async with self._queue.asking():
            run = await self._describe()
        progress = await self._progress(run, max_age)
        if progress.started_by:
            return progress
        # A workflow cannot see the identity of whoever started it without a memo, and a worker of 0.1.0 reads no memo.
        if self._origin is None:
            events, self._origin = Events(self._queue, self.workflow_id), {}
            with suppress(UnreachableError):
                if start := await events.first(self._first_run):
                    by, note = origin_of((await events.decoded([start]))[0].workflow_execution_started_event_attributes)
                    self._origin = {"started_at": start.event_time.ToDatetime(UTC), "started_by": by, "note": note}
        return progress.but(**self._origin)

    async def _progress(self, run: WorkflowExecutionDescription, max_age: timedelta) -> Progress:
        if (status := run.status) in (Status.COMPLETED, Status.FAILED):
            async with self._queue.asking():
                return await self._recorded_result()
        if status not in (Status.CANCELED, *_ENDED):
            return await self._answered(run, max_age)
        last = Progress(phase=Phase.CANCELLED, reason=Reason.CANCELLED, message="The rollout was cancelled.")
        with suppress(UnreachableError):
            last = await self._answered(run, max_age)
        if status is Status.CANCELED:
            return last
        # Such a workflow still answers, with its last state.
        message = f"The workflow {_ENDED[status]}, and could not tidy up. A later rollout or release does."
        ended = {"since": self.closed_at, "next_at": None, "eta": None, "pending_signals": 0}
        return last.but(phase=Phase.CANCELLED, reason="Terminated", message=message, **ended)

    async def result(self) -> Progress:
        """Waits until the rollout closes, in whatever phase."""
        while True:
            try:
                with suppress(WorkflowFailureError), decoding():
                    await self._handle.result()
            except RPCError as error:
                raise no_temporal(self._queue.address, error) from error
            # After a reset it goes on in another run.
            if (progress := await self.progress()).phase.closed:
                return progress

    async def pause(self, reason: str = "") -> Progress:
        """Once this returns `Paused`, no pod is removed until `resume`."""
        return await self._steer("pause", Note.of(reason), lambda now: now.reason != Reason.REMOVAL_PENDING)

    async def resume(self, reason: str = "") -> Progress:
        return await self._steer("resume", Note.of(reason))

    async def add_maintenance(
        self, *pods: int | str, duration: timedelta | str | None = None, reason: str = ""
    ) -> Progress:
        """The rollout removes none of these pods after this returns. One that does not exist pauses it, and raises."""
        asked = Maintenance.of({"pods": pods, "duration": duration, "reason": reason})
        names = self._pod_names(asked)
        progress = await self._steer("add_maintenance", asked, lambda now: names.isdisjoint(now.in_flight))
        return _knowing(names, progress)

    async def remove_maintenance(self, *pods: int | str, reason: str = "") -> Progress:
        """It does not lift maintenance that comes from an annotation or an owner."""
        asked = Maintenance.of({"pods": pods, "reason": reason or None})
        names = self._pod_names(asked)
        return _knowing(names, await self._steer("remove_maintenance", asked))

    async def configure(self, *, reason: str = "", **settings: object) -> Progress:
        """Takes `delay`, `max_unavailable`, `ready_timeout`, `removal`, `windows`, or a WorkerDeployment's limits."""
        model = WorkerDeploymentTuning if self.target.kind == "workerdeployment" else Tuning
        if not (changes := model.parse(settings)).given():
            raise InputError(f"give any of {', '.join(model.model_fields)}")
        if problem := unknown_zone(changes.windows):
            raise InputError(f"windows: {problem}")
        if "windows" in changes.given():
            await self._check_worker("for windows", "Upgrade it to 0.2.0 or later.")
        return await self._steer("configure", changes, reason=await self._if_understood("configure", reason))

    async def restart(
        self, *, roles: Sequence[str] | None = None, build_ids: Sequence[str] | None = None, reason: str = ""
    ) -> Progress:
        """Has each pod that exists now replaced once more; of a WorkerDeployment, the current version or these.

        `ClosedError` means that the rollout ended without taking the request.
        """
        if self.target.kind == "workerdeployment":
            chosen = Restart.of({"roles": roles, "buildIds": build_ids})
            progress = await self._steer("restart", chosen, reason=await self._if_understood("restart", reason))
            if progress.phase.closed:
                raise self._closed()
            if refused("restart", progress):
                raise InputError(progress.message)
            return progress
        if roles is not None or build_ids is not None:
            raise InputError(f"{self.target} has no roles or build IDs; restart it without them")
        note, before = Note.of(reason or None), await self._able_to_restart()
        # A rollout that is closing looks open for a moment, and takes no signal.
        progress = await self._steer(
            "restart", note, lambda now: now.restarted_at != before.restarted_at or refused("restart", now)
        )
        if progress.restarted_at != before.restarted_at:
            return progress
        if progress.phase.closed:
            raise self._closed()
        raise ConflictError(f"The rollout of {self.target} did not take the restart. {progress.message}")

    async def _check_worker(self, feature: str, way_out: str) -> Progress:
        """A worker of 0.1.0 would pause the rollout on a signal that it does not understand."""
        if (progress := await self.progress()).worker_version is None and not progress.phase.closed:
            raise ConflictError(
                f"The worker on task queue {self.task_queue} is too old {feature}, so nothing was sent. {way_out}"
            )
        return progress

    async def _if_understood(self, signal: str, reason: str) -> str:
        if reason := checked("reason", reason, MAX_REASON):
            await self._check_worker(
                f"to take a reason with {signal}", "Leave out the reason, or upgrade the worker to 0.2.0 or later."
            )
        return reason

    async def _able_to_restart(self) -> Progress:
        """A signal that the rollout refuses would pause it, so none is sent."""
        progress = await self._check_worker(
            f"to restart {self.target} within its open rollout",
            "Upgrade the worker to 0.2.0 or later, or restart once that rollout has ended.",
        )
        if progress.phase.closed:
            raise self._closed()
        if isinstance(given := await self._input(), dict) and given.get("release"):
            message = (
                f"The open rollout of {self.target} is a release, which removes no pod. Restart once it has ended."
            )
            raise ConflictError(message, ["release"])
        return progress

    async def cancel(self, reason: str = "") -> Progress:
        """Returns once the rollout has tidied up and closed, which may mean waiting for a pod that it owes."""
        await self._request_cancel(checked("reason", reason, MAX_REASON))
        with _delivered("cancellation"):
            while not (progress := await self.progress(max_age=WHILE_FOLLOWING)).phase.closed or not self.closed_at:
                await asyncio.sleep(4 * POLL)
        return progress

    async def _request_cancel(self, reason: str) -> None:
        async with self._queue.asking():
            if (await self._describe()).status is Status.RUNNING:
                with suppress(ClosedError):
                    async with self._unless_closed():
                        # Never a later rollout under the same ID.
                        own = self._queue.sender.get_workflow_handle(
                            self.workflow_id, first_execution_run_id=self._first_run
                        )
                        await own.cancel(reason=reason)

    @property
    def _handle(self) -> WorkflowHandle[object, object]:
        return self._queue.temporal.get_workflow_handle(self.workflow_id, run_id=self._run)

    async def _describe(self) -> WorkflowExecutionDescription:
        """Follows continue-as-new and resets, but not to a later rollout under the same ID."""
        run = await self._queue.temporal.get_workflow_handle(self.workflow_id).describe()
        if run.run_id != self._run and run.raw_info.first_run_id != self._first_run:
            while (run := await self._handle.describe()).status is Status.CONTINUED_AS_NEW:
                closing = WorkflowHistoryEventFilterType.CLOSE_EVENT
                event = await anext(self._handle.fetch_history_events(event_filter_type=closing))
                self._run = event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id
        self._run, self._first_run, self.closed_at = run.run_id, run.raw_info.first_run_id, run.close_time
        return run

    async def _recorded_result(self) -> Progress:
        try:
            return Progress.model_validate(await self._handle.result(follow_runs=False))
        except WorkflowFailureError as failure:
            if isinstance(failure.cause, ApplicationError) and failure.cause.details:
                return Progress.model_validate(failure.cause.details[0])
            return Progress(phase=Phase.FAILED, reason=Reason.INTERNAL_ERROR, message=str(failure.cause))

    async def _answered(self, run: WorkflowExecutionDescription, max_age: timedelta) -> Progress:
        if not (self._answer and self._answer.holds(run, max_age)):
            # A query that fails must not leave the former answer in force.
            self._answer = None
            self._answer = Answer(await self._query(), run)
        return self._answer.progress

    async def _query(self) -> Progress:
        try:
            async with asyncio.timeout(self._queue.timeout.total_seconds()):
                while True:
                    with suppress(RPCError), decoding():
                        return Progress.model_validate(await self._handle.query("progress"))
                    # A busy workflow refuses a query too, so only this tells that no worker is there.
                    await self._queue.polls()
                    await asyncio.sleep(4 * POLL)
        except WorkflowQueryFailedError as error:
            message = f"The worker cannot run workflow {self.workflow_id} ({error}). See the worker's log."
            raise NoWorkerError(message) from error
        except TimeoutError as error:
            # This raises if the fault is Temporal's.
            async with self._queue.asking():
                await self._describe()
            raise self._queue.no_worker() from error

    async def _steer(
        self, name: str, payload: Input, holds: Callable[[Progress], bool] = lambda _: True, reason: str = ""
    ) -> Progress:
        # The signal goes first: it needs no worker, and Temporal keeps it for the next one.
        async with self._queue.asking(), self._unless_closed():
            if (await self._describe()).status is not Status.RUNNING:
                raise self._closed()
            handle = self._queue.sender.get_workflow_handle(self.workflow_id)
            await handle.signal(name, payload.model_dump(mode="json") | ({"reason": reason} if reason else {}))
        deadline = time.monotonic() + (self._queue.timeout + ATTEMPT_DEADLINE + LANDING).total_seconds()
        with _delivered(f"signal {name}"):
            while not (progress := await self.progress(max_age=WHILE_FOLLOWING)).phase.closed:
                # A pause is in force before any plan has seen it.
                taken = not progress.pending_signals or (name == "pause" and progress.phase is Phase.PAUSED)
                if taken and holds(progress):
                    break
                if time.monotonic() > deadline:
                    raise NoWorkerError(f"The worker does not get to {self.target}. See its log.")
                await asyncio.sleep(POLL)
        return progress

    @asynccontextmanager
    async def _unless_closed(self) -> AsyncIterator[None]:
        try:
            yield
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                raise self._closed() from None
            raise

    def _closed(self) -> ClosedError:
        return ClosedError(f"The rollout of {self.target} has ended, so there is nothing to steer.")

    def _pod_names(self, asked: Maintenance) -> frozenset[str]:
        if self.target.kind == "workerdeployment":
            raise InputError("a WorkerDeployment has no ordinals, so it has no maintenance")
        try:
            return frozenset(pod_names(asked.pods, self.target.name if self.target.kind == "statefulset" else None))
        except ValueError as error:
            raise InputError(str(error)) from None

    async def _input(self) -> object:
        """As it was given, or as it stood at the last continue-as-new."""
        async with self._queue.asking():
            first = await anext(self._handle.fetch_history_events(page_size=1))
            payloads = first.workflow_execution_started_event_attributes.input.payloads
            args = await for_workflow(self._queue.temporal, self.workflow_id).decode(payloads)
        return args[1]["spec"] if args[:1] == ["continued"] else next(iter(args), None)


@contextmanager
def _delivered(what: str) -> Iterator[None]:
    """Adds to an error that the request itself is not lost."""
    try:
        yield
    except UnreachableError as error:
        raise type(error)(f"{error} The {what} is recorded, but not confirmed.") from error


def refused(signal: str, progress: Progress) -> bool:
    """The rollout may be paused by some other signal that it did not understand."""
    named = progress.message.startswith((f"The signal {signal} ", f"The signal {quoted(signal)} "))
    return progress.reason == Reason.BAD_SIGNAL and named


def _knowing(pods: frozenset[str], progress: Progress) -> Progress:
    known = {f"{each.name}-{each.first_ordinal + n}" for each in progress.sets for n in range(each.total)}
    if progress.reason == Reason.BAD_SIGNAL and (unknown := sorted(pods - known)):
        raise InputError(
            f"There is no pod {quoted(unknown[0])}. The rollout is paused, in case another was meant; "
            "name the right one, then resume it."
        )
    return progress
