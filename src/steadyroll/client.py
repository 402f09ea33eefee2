"""Start, steer, query and await rollouts from Python.

    rollouts = await Rollouts.connect()
    rollout = await rollouts.start(StatefulSetSpec(name="cache", delay=timedelta(seconds=30)))
    await rollout.add_maintenance(3, reason="disk swap")
    print((await rollout.result()).message)

It sends and reads plain JSON, so it works with any Temporal client. Only `result` and `cancel` wait without a limit.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from pydantic.alias_generators import to_camel
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowHistoryEventFilterType,
    WorkflowQueryFailedError,
)
from temporalio.client import WorkflowExecutionStatus as Status
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.connection import temporal_settings
from steadyroll.model.base import Input, InputError, quoted
from steadyroll.model.fleet_spec import FleetLimits, Restart, WorkerDeploymentSpec
from steadyroll.model.ledger import ATTEMPT_DEADLINE, LANDING
from steadyroll.model.names import pod_names
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.signals import Maintenance, Note
from steadyroll.model.spec import Gate, StatefulSetSpec, Tuning
from steadyroll.model.target import DEFAULT_TASK_QUEUE, MEMO_KEY, Target

__all__ = [
    "ClosedError",
    "ConflictError",
    "Gate",
    "InputError",
    "NoWorkerError",
    "NotFoundError",
    "Phase",
    "Progress",
    "Rollout",
    "Rollouts",
    "Spec",
    "StatefulSetSpec",
    "Target",
    "UnreachableError",
    "WorkerDeploymentSpec",
]

Spec = StatefulSetSpec | WorkerDeploymentSpec

_POLL = 0.05
_TIMEOUT = timedelta(seconds=15)
# A worker's long poll lasts a minute, and Temporal lists it for some minutes after it has died.
_POLLED_LATELY = timedelta(seconds=90)
_SETS, _FLEETS = "StatefulSetRollout", "WorkerDeploymentRollout"
_ENDED = {Status.TERMINATED: "was terminated", Status.TIMED_OUT: "reached its execution timeout"}


class UnreachableError(Exception):
    """Temporal, or a worker, does not answer."""


class NoWorkerError(UnreachableError):
    """Temporal answers, but no worker does."""


class NotFoundError(Exception):
    """The target has no rollout that Temporal remembers."""


class ConflictError(Exception):
    """The target has an open rollout with other input."""


class ClosedError(Exception):
    """The rollout has ended, so it cannot be steered."""


class Rollouts:
    """The rollouts of one task queue, and so of one cluster. `timeout` is for each answer of Temporal or a worker."""

    def __init__(self, temporal: Client, task_queue: str = DEFAULT_TASK_QUEUE, timeout: timedelta = _TIMEOUT) -> None:
        self.temporal, self.task_queue, self.timeout = temporal, task_queue, timeout

    @classmethod
    async def connect(cls, task_queue: str = DEFAULT_TASK_QUEUE, *, timeout: timedelta = _TIMEOUT) -> Self:
        """By `TEMPORAL_ADDRESS` and the rest, or a profile, as the `temporal` command does."""
        try:
            settings = temporal_settings()
        except (RuntimeError, ValueError, OSError) as error:
            # Only the first line: a parser goes on to quote the file, which may hold a key.
            why = str(error).partition("\n")[0]
            raise InputError(f"Temporal's settings cannot be read ({why}). Check the TEMPORAL_ variables.") from None
        try:
            async with asyncio.timeout(timeout.total_seconds()):
                return cls(await Client.connect(**settings), task_queue, timeout)
        except (RuntimeError, ValueError, TimeoutError) as error:
            raise _no_temporal(settings["target_host"], error) from error

    async def start(self, spec: Spec) -> "Rollout":
        """Starts a rollout, or attaches to the target's open one if `spec` asks for nothing else.

        Without a worker nothing is started, since it would begin unwatched whenever one came.
        """
        await self.workers()
        workflow_id = spec.target.workflow_id(self.task_queue)
        while (rollout := await self._open(spec.target)) is None:
            with suppress(WorkflowAlreadyStartedError):
                async with self._asking():
                    handle = await self.temporal.start_workflow(
                        _FLEETS if isinstance(spec, WorkerDeploymentSpec) else _SETS,
                        spec.model_dump(mode="json"),
                        id=workflow_id,
                        task_queue=self.task_queue,
                        memo={MEMO_KEY: workflow_id},
                    )
                run = handle.result_run_id or ""
                return Rollout(self, spec.target, workflow_id, run, run, datetime.now(UTC), started_here=True)
            await asyncio.sleep(_POLL)
        if others := await rollout._conflicts(spec):
            raise ConflictError(
                f"{spec.target} has an open rollout with another value of {', '.join(others)}. "
                "Steer that one with configure or maintenance, or cancel it and start again."
            )
        return rollout

    async def find(self, target: Target) -> "Rollout":
        """The target's open rollout, else the one that closed last, under whatever workflow ID."""
        if rollout := await self._open(target):
            return rollout
        usual = await self._described(target, target.workflow_id(self.task_queue))
        later = f" AND CloseTime > '{usual.closed_at.isoformat()}'" if usual and usual.closed_at else ""
        async with self._asking():
            async for each in self._listed(f"ExecutionStatus != 'Running'{later}"):
                if each.target == target:
                    return each
        if usual:
            return usual
        nearby = [str(each.target) for each in await self.list(target.namespace)][:5]
        way = f"Open there: {', '.join(nearby)}." if nearby else "Check the name and the namespace, or start one."
        raise NotFoundError(
            f"No rollout of {target} in namespace {target.namespace} on task queue {self.task_queue}. {way}"
        )

    async def list(self, namespace: str | None = None, *, closed: int = 0) -> Sequence["Rollout"]:
        """The open rollouts, then the `closed` latest ones that have ended. A new one may take a moment to show."""
        ended: list[Rollout] = []
        async with self._asking():
            running = self._listed("ExecutionStatus = 'Running'")
            found = [each async for each in running if namespace in (None, each.target.namespace)]
            if closed:
                async for each in self._listed("ExecutionStatus != 'Running'"):
                    ended += [each] if namespace in (None, each.target.namespace) else []
                    if len(ended) == closed:
                        break
        return [*sorted(found, key=lambda each: (each.target.namespace, str(each.target))), *ended]

    async def workers(self) -> Sequence[str]:
        """Those that have polled the task queue lately, or `NoWorkerError`. One that is starting gets a moment."""
        request = DescribeTaskQueueRequest(
            namespace=self.temporal.namespace,
            task_queue=TaskQueue(name=self.task_queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        deadline = time.monotonic() + self.timeout.total_seconds() / 5
        while True:
            async with self._asking():
                pollers = (await self.temporal.workflow_service.describe_task_queue(request)).pollers
            since = datetime.now(UTC) - _POLLED_LATELY
            if names := [each.identity for each in pollers if each.last_access_time.ToDatetime(UTC) > since]:
                return names
            if time.monotonic() > deadline:
                raise self._no_worker()
            await asyncio.sleep(0.2)

    async def _open(self, target: Target) -> "Rollout | None":
        usual = await self._described(target, target.workflow_id(self.task_queue))
        if usual and not usual.closed_at:
            return usual
        async with self._asking():
            others = [each async for each in self._listed("ExecutionStatus = 'Running'") if each.target == target]
        # Of two, the later one fails on the Lease. And a listing may lag.
        for each in sorted(others, key=lambda each: each.started_at):
            if (rollout := await self._described(target, each.workflow_id)) and not rollout.closed_at:
                return rollout
        return None

    async def _described(self, target: Target, workflow_id: str) -> "Rollout | None":
        async with self._asking():
            try:
                execution = await self.temporal.get_workflow_handle(workflow_id).describe()
            except RPCError as error:
                if error.status is RPCStatusCode.NOT_FOUND and not _is_about_namespace(error):
                    return None
                raise
        return Rollout._of(self, target, execution)

    async def _listed(self, condition: str) -> AsyncIterator["Rollout"]:
        queue = self.task_queue.replace("\\", "\\\\").replace("'", "\\'")
        query = f"WorkflowType IN ('{_SETS}', '{_FLEETS}') AND TaskQueue = '{queue}' AND {condition}"
        async for execution in self.temporal.list_workflows(f"{query} AND ExecutionStatus != 'ContinuedAsNew'"):
            memo = await execution.memo_value(MEMO_KEY, "")
            match str(memo).rsplit("/", 3):
                case [self.task_queue, namespace, "statefulset" | "group" | "workerdeployment" as kind, name]:
                    yield Rollout._of(self, Target(namespace=namespace, kind=kind, name=name), execution)

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.timeout.total_seconds()):
                yield
        except (RPCError, TimeoutError) as error:
            raise _no_temporal(self.temporal.service_client.config.target_host, error) from error

    def _no_worker(self) -> NoWorkerError:
        return NoWorkerError(
            f"No worker answers on task queue {self.task_queue}. Start one with 'steadyroll worker', "
            "or name the right task queue."
        )


@dataclass
class Rollout:
    """One rollout, from `Rollouts`. A steering method returns the progress once the rollout has taken the signal in."""

    _rollouts: Rollouts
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

    @classmethod
    def _of(cls, rollouts: Rollouts, target: Target, run: WorkflowExecution) -> Self:
        first = run.raw_info.first_run_id
        return cls(rollouts, target, run.id, first, run.run_id, run.start_time, run.close_time)

    async def progress(self) -> Progress:
        """An open rollout needs a live worker to answer."""
        async with self._rollouts._asking():
            status = await self._status()
            if status in (Status.COMPLETED, Status.FAILED):
                return await self._recorded_result()
        if status not in (Status.CANCELED, *_ENDED):
            return await self._query()
        last = Progress(phase=Phase.CANCELLED, reason=Reason.CANCELLED, message="The rollout was cancelled.")
        with suppress(UnreachableError):
            last = await self._query()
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
                with suppress(WorkflowFailureError):
                    await self._handle.result()
            except RPCError as error:
                raise _no_temporal(self._rollouts.temporal.service_client.config.target_host, error) from error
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
        """None of these pods is removed after this returns. One that does not exist pauses the rollout, and raises."""
        asked = Maintenance.of({"pods": pods, "duration": duration, "reason": reason})
        names = self._pod_names(asked)
        progress = await self._steer("add_maintenance", asked, lambda now: names.isdisjoint(now.in_flight))
        return _knowing(names, progress)

    async def remove_maintenance(self, *pods: int | str) -> Progress:
        """It does not lift maintenance that comes from an annotation or an owner."""
        asked = Maintenance.of(pods)
        names = self._pod_names(asked)
        return _knowing(names, await self._steer("remove_maintenance", asked))

    async def configure(self, **settings: object) -> Progress:
        """Takes `delay`, `max_unavailable`, `ready_timeout` and `removal`; for a WorkerDeployment, its limits."""
        model = FleetLimits if self.target.kind == "workerdeployment" else Tuning
        if not (changes := model.parse(settings)).given():
            raise InputError(f"give any of {', '.join(model.model_fields)}")
        return await self._steer("configure", changes)

    async def restart(self, *, roles: Sequence[str] | None = None, build_ids: Sequence[str] | None = None) -> Progress:
        """Restarts versions of a WorkerDeployment: by default the current one."""
        if self.target.kind != "workerdeployment":
            raise InputError(f"{self.target} takes no restart signal; start a rollout with restart")
        return await self._steer("restart", Restart.of({"roles": roles, "buildIds": build_ids}))

    async def cancel(self) -> Progress:
        """Returns once the rollout has tidied up and closed, which may mean waiting for a pod that it owes."""
        async with self._rollouts._asking():
            if await self._status() is Status.RUNNING:
                with suppress(ClosedError):
                    async with self._unless_closed():
                        await self._rollouts.temporal.get_workflow_handle(self.workflow_id).cancel()
        with _delivered("cancellation"):
            while not (progress := await self.progress()).phase.closed or not self.closed_at:
                await asyncio.sleep(4 * _POLL)
        return progress

    @property
    def _handle(self) -> WorkflowHandle[object, object]:
        return self._rollouts.temporal.get_workflow_handle(self.workflow_id, run_id=self._run)

    async def _status(self) -> Status | None:
        """Follows continue-as-new and resets, but not to a later rollout under the same ID."""
        run = await self._rollouts.temporal.get_workflow_handle(self.workflow_id).describe()
        if run.run_id != self._run and run.raw_info.first_run_id != self._first_run:
            while (run := await self._handle.describe()).status is Status.CONTINUED_AS_NEW:
                closing = WorkflowHistoryEventFilterType.CLOSE_EVENT
                event = await anext(self._handle.fetch_history_events(event_filter_type=closing))
                self._run = event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id
        self._run, self._first_run, self.closed_at = run.run_id, run.raw_info.first_run_id, run.close_time
        return run.status

    async def _recorded_result(self) -> Progress:
        try:
            return Progress.model_validate(await self._handle.result(follow_runs=False))
        except WorkflowFailureError as failure:
            if isinstance(failure.cause, ApplicationError) and failure.cause.details:
                return Progress.model_validate(failure.cause.details[0])
            return Progress(phase=Phase.FAILED, reason=Reason.INTERNAL_ERROR, message=str(failure.cause))

    async def _query(self) -> Progress:
        rollouts = self._rollouts
        try:
            async with asyncio.timeout(rollouts.timeout.total_seconds()):
                while True:
                    with suppress(RPCError):
                        return Progress.model_validate(await self._handle.query("progress"))
                    # A busy workflow refuses a query too, so only this tells that no worker is there.
                    await rollouts.workers()
                    await asyncio.sleep(4 * _POLL)
        except WorkflowQueryFailedError as error:
            message = f"The worker cannot run workflow {self.workflow_id} ({error}). See the worker's log."
            raise NoWorkerError(message) from error
        except TimeoutError as error:
            # This raises if the fault is Temporal's.
            async with rollouts._asking():
                await self._status()
            raise rollouts._no_worker() from error

    async def _steer(self, name: str, payload: Input, holds: Callable[[Progress], bool] = lambda _: True) -> Progress:
        # The signal goes first: it needs no worker, and Temporal keeps it for the next one.
        async with self._rollouts._asking(), self._unless_closed():
            if await self._status() is not Status.RUNNING:
                raise self._closed()
            handle = self._rollouts.temporal.get_workflow_handle(self.workflow_id)
            await handle.signal(name, payload.model_dump(mode="json"))
        deadline = time.monotonic() + (self._rollouts.timeout + ATTEMPT_DEADLINE + LANDING).total_seconds()
        with _delivered(f"signal {name}"):
            while not (progress := await self.progress()).phase.closed:
                # A pause is in force before any plan has seen it.
                taken = not progress.pending_signals or (name == "pause" and progress.phase is Phase.PAUSED)
                if taken and holds(progress):
                    break
                if time.monotonic() > deadline:
                    raise NoWorkerError(f"The worker does not get to {self.target}. See its log.")
                await asyncio.sleep(_POLL)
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
        return ClosedError(f"The rollout of {self.target} has ended, so there is nothing to steer. See its status.")

    def _pod_names(self, asked: Maintenance) -> frozenset[str]:
        if self.target.kind == "workerdeployment":
            raise InputError("a WorkerDeployment has no ordinals, so it has no maintenance")
        try:
            return frozenset(pod_names(asked.pods, self.target.name if self.target.kind == "statefulset" else None))
        except ValueError as error:
            raise InputError(str(error)) from None

    async def _conflicts(self, spec: Spec) -> list[str]:
        """The fields in which `spec` asks for something else than this rollout does."""
        asked = {name: value for name, value in spec.given().items() if name not in ("namespace", "name", "group")}
        async with self._rollouts._asking():
            first = await anext(self._handle.fetch_history_events(page_size=1))
            payloads = first.workflow_execution_started_event_attributes.input.payloads
            args = await self._rollouts.temporal.data_converter.decode(payloads)
        try:
            theirs = type(spec).parse(args[1]["spec"] if args[:1] == ["continued"] else next(iter(args), None))
        except InputError:
            return [to_camel(name) for name in asked]
        if theirs.uid is None:
            asked.pop("uid", None)
        differ = {name for name, value in asked.items() if _plain(value) != _plain(getattr(theirs, name))}
        # Signals may have changed these two since the start, and they protect pods.
        if asked.get("paused") or asked.get("maintenance"):
            progress = await self.progress()
            marked = {pod for each in progress.maintenance for pod in each.pods}
            if progress.reason != Reason.STARTING and isinstance(spec, StatefulSetSpec):
                differ -= {"maintenance"}
                differ |= set() if marked.issuperset(pod_names(spec.maintenance, spec.name)) else {"maintenance"}
            if progress.reason != Reason.STARTING and spec.paused:
                differ = differ - {"paused"} if progress.phase is Phase.PAUSED else differ | {"paused"}
        return sorted(map(to_camel, differ))


@contextmanager
def _delivered(what: str) -> Iterator[None]:
    """Adds to an error that the request itself is not lost."""
    try:
        yield
    except UnreachableError as error:
        raise type(error)(f"{error} The {what} is recorded, but not confirmed.") from error


def _plain(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def _knowing(pods: frozenset[str], progress: Progress) -> Progress:
    known = {f"{each.name}-{each.first_ordinal + n}" for each in progress.sets for n in range(each.total)}
    if progress.reason == Reason.BAD_SIGNAL and (unknown := sorted(pods - known)):
        raise InputError(
            f"There is no pod {quoted(unknown[0])}. The rollout is paused, in case another was meant; "
            "name the right one, then resume it."
        )
    return progress


def _is_about_namespace(error: RPCError) -> bool:
    return any(each.type_url.endswith("NamespaceNotFoundFailure") for each in error.grpc_status.details)


def _no_temporal(address: str, error: Exception) -> UnreachableError:
    away = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED)
    if isinstance(error, RPCError) and error.status not in away:
        said = error.message.rstrip(".")
        return UnreachableError(f"Temporal at {address} says: {said}. Check TEMPORAL_NAMESPACE and the credentials.")
    text = str(error).lower()
    if any(word in text for word in ("certificate", "tls", "unauthenticated", "permission")):
        return UnreachableError(f"Temporal at {address} refuses the connection ({error}). Check the TLS settings.")
    return UnreachableError(
        f"Temporal at {address} does not answer. Set TEMPORAL_ADDRESS, or run 'steadyroll worker --local'."
    )
