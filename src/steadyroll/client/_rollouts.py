"""Starts and finds the rollouts of a task queue."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Self, overload

from temporalio.client import Client, WorkflowExecution
from temporalio.converter import DataConverter, PayloadCodec
from temporalio.exceptions import WorkflowAlreadyStartedError

from steadyroll.client._errors import ClosedError, ConflictError, NotFoundError, UnreachableError
from steadyroll.client._input import Spec, conflicts
from steadyroll.client._queue import POLL, Queue, decoding, literal, no_temporal
from steadyroll.client._rollout import Rollout
from steadyroll.client._undo import Canceller
from steadyroll.client._waves import WORKFLOW as _WAVES
from steadyroll.client._waves import Waves, check_time_zones, differences
from steadyroll.model.base import InputError
from steadyroll.model.origin import BY_MEMO, MAX_BY, MAX_REASON, REASON_MEMO, checked
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.target import DEFAULT_TASK_QUEUE, MEMO_KEY, Target
from steadyroll.model.wave_spec import WaveSpec
from steadyroll.temporal_codec import configured_codec, with_codec
from steadyroll.temporal_settings import described, temporal_settings

_TIMEOUT = timedelta(seconds=15)
_SETS, _WORKER_DEPLOYMENTS = "StatefulSetRollout", "WorkerDeploymentRollout"
_TYPES = {"workerdeployment": _WORKER_DEPLOYMENTS, "waves": _WAVES}


class Rollouts:
    """The rollouts of one task queue, and so of one cluster. `timeout` is for each answer of Temporal or a worker.

    `by` is recorded as who starts and steers: by default the client's identity if it was given one, else user@host.
    """

    def __init__(
        self, temporal: Client, task_queue: str = DEFAULT_TASK_QUEUE, timeout: timedelta = _TIMEOUT, *, by: str = ""
    ) -> None:
        self.temporal, self.task_queue, self.timeout = temporal, task_queue, timeout
        self._queue = Queue(temporal, task_queue, timeout, checked("by", by, MAX_BY))

    @classmethod
    async def connect(
        cls,
        task_queue: str = DEFAULT_TASK_QUEUE,
        *,
        timeout: timedelta = _TIMEOUT,
        codec: PayloadCodec | None = None,
        by: str = "",
    ) -> Self:
        """By `TEMPORAL_ADDRESS` and the rest, or a profile, as the `temporal` command does. `codec` wins over those."""
        settings = temporal_settings()
        converter = with_codec(DataConverter.default, codec or configured_codec(settings.get("namespace", "default")))
        try:
            async with asyncio.timeout(timeout.total_seconds()):
                temporal = await Client.connect(**settings, data_converter=converter)
        except (RuntimeError, ValueError, TimeoutError) as error:
            address = described(settings["target_host"], settings.get("http_connect_proxy_config"))
            raise no_temporal(address, error) from error
        return cls(temporal, task_queue, timeout, by=by)

    @overload
    async def start(self, spec: WaveSpec, *, reason: str = "") -> Waves: ...

    @overload
    async def start(self, spec: Spec, *, reason: str = "") -> Rollout: ...

    async def start(self, spec: Spec | WaveSpec, *, reason: str = "") -> Rollout:
        """Starts a rollout, or attaches to the target's open one if `spec` asks for nothing else.

        Without a worker nothing is started, since it would begin unwatched whenever one came.
        """
        return await (
            self._start_waves(spec, reason) if isinstance(spec, WaveSpec) else self._start(spec, spec, reason)
        )

    async def _start_waves(self, spec: WaveSpec, reason: str) -> Rollout:
        """The open one may run on any task queue."""
        reason = checked("reason", reason, MAX_REASON)
        check_time_zones(spec)
        while (rollout := await self._open(spec.target)) is None:
            await self.workers()
            if isinstance(started := await self._start_new(spec, reason), Waves):
                await started._taken_up()
                return started
            await asyncio.sleep(POLL)
        if others := differences(spec, await rollout._input()):
            raise ConflictError(f"{spec.target} has an open rollout that differs in {', '.join(others)}.", others)
        return rollout

    async def restart(self, spec: Spec, *, reason: str = "") -> Rollout:
        """A rollout that replaces each pod that exists now: the open one, told to do so, or else a new one."""
        given = {key: value for key, value in spec.model_dump(mode="json").items() if key != "restart"}
        anew, alike = type(spec).parse({**given, "restart": True}), type(spec).parse(given)
        while not (rollout := await self._start(anew, alike, reason)).started_here:
            try:
                await rollout.restart(reason=reason)
                break
            except ClosedError:
                await rollout.result()
        return rollout

    async def undo(self, spec: StatefulSetSpec, *, cancel_open: bool = False, reason: str = "") -> Rollout:
        """Goes back to the former revision. `cancel_open` first cancels the open rollout, unless that goes back too."""
        if not isinstance(spec, StatefulSetSpec):
            raise InputError(f"{spec.target} has no revisions to undo")
        spec = StatefulSetSpec.parse({**spec.model_dump(mode="json"), "undo": True})
        if not cancel_open:
            return await self.start(spec, reason=reason)
        return await self._undo(Canceller(spec, reason, lambda _: None))

    async def _undo(self, canceller: Canceller) -> Rollout:
        reason = checked("reason", canceller.reason, MAX_REASON)
        await self.workers()
        while True:
            rollout = await self._open(canceller.spec.target)
            if rollout and not await canceller.clear(rollout):
                return await self.start(canceller.spec, reason=reason)
            # The watcher, or a person, may come first.
            if not rollout and (started := await self._start_new(canceller.spec, reason)):
                return started
            await asyncio.sleep(POLL)

    async def _start_new(self, spec: Spec | WaveSpec, reason: str) -> Rollout | None:
        """None if the target's usual workflow ID is in use."""
        workflow_id, sender = spec.target.workflow_id(self.task_queue), self._queue.sender
        try:
            async with self._queue.asking():
                handle = await sender.start_workflow(
                    _TYPES.get(spec.target.kind, _SETS),
                    spec.model_dump(mode="json"),
                    id=workflow_id,
                    task_queue=self.task_queue,
                    memo={MEMO_KEY: workflow_id, BY_MEMO: sender.identity} | ({REASON_MEMO: reason} if reason else {}),
                )
        except WorkflowAlreadyStartedError:
            return None
        run = handle.result_run_id or ""
        made = Waves if isinstance(spec, WaveSpec) else Rollout
        return made(self._queue, spec.target, workflow_id, run, run, datetime.now(UTC), started_here=True)

    async def _start(self, spec: Spec, alike: Spec, reason: str) -> Rollout:
        """Starts `spec`, or attaches to a rollout that agrees with `alike`."""
        reason = checked("reason", reason, MAX_REASON)
        await self.workers()
        while (rollout := await self._open(spec.target)) is None:
            if started := await self._start_new(spec, reason):
                return started
            await asyncio.sleep(POLL)
        if others := await conflicts(alike, await rollout._input(), rollout.progress):
            raise ConflictError(
                f"{spec.target} has an open rollout with another value of {', '.join(others)}. "
                "Steer that one with configure or maintenance, or cancel it and start again.",
                others,
            )
        return rollout

    async def find(self, target: Target) -> Rollout:
        """The target's open rollout, else the one that closed last, under whatever workflow ID."""
        if rollout := await self._open(target):
            return rollout
        usual = await self._described(target, target.workflow_id(self.task_queue))
        later = f" AND CloseTime > '{usual.closed_at.isoformat()}'" if usual and usual.closed_at else ""
        async with self._queue.asking():
            async for each in self._listed(f"ExecutionStatus != 'Running'{later}", waves=target.kind == "waves"):
                if each.target == target:
                    return each
        if usual:
            return usual
        if target.kind == "waves":
            nearby = [str(each.target) for each in await self.list_waves()][:5]
            raise NotFoundError(
                f"No rollout of {target}. " + (f"Open: {', '.join(nearby)}." if nearby else "Start one.")
            )
        nearby = [str(each.target) for each in await self.list(target.namespace)][:5]
        way = f"Open there: {', '.join(nearby)}." if nearby else "Check the name and the namespace, or start one."
        raise NotFoundError(
            f"No rollout of {target} in namespace {target.namespace} on task queue {self.task_queue}. {way}"
        )

    async def list(self, namespace: str | None = None, *, closed: int = 0) -> Sequence[Rollout]:
        """The open rollouts, then the `closed` latest ones that have ended. A new one may take a moment to show."""
        ended: list[Rollout] = []
        async with self._queue.asking():
            running = self._listed("ExecutionStatus = 'Running'")
            found = [each async for each in running if namespace in (None, each.target.namespace)]
            if closed:
                async for each in self._listed("ExecutionStatus != 'Running'"):
                    ended += [each] if namespace in (None, each.target.namespace) else []
                    if len(ended) == closed:
                        break
        return [*sorted(found, key=lambda each: (each.target.namespace, str(each.target))), *ended]

    async def list_waves(self, *, closed: int = 0) -> Sequence[Rollout]:
        """As `list`, for the rollouts in waves. They belong to no cluster, so those of every task queue are given."""
        async with self._queue.asking():
            found = [each async for each in self._listed("ExecutionStatus = 'Running'", waves=True)]
            ended = self._listed("ExecutionStatus != 'Running'", waves=True)
            latest = [each for _ in range(closed) if (each := await anext(ended, None))]
        return [*sorted(found, key=lambda each: each.target.name), *latest]

    async def elsewhere(self, namespace: str) -> Sequence[Rollout]:
        """The open rollouts on other task queues. Those may serve other clusters, which may use the same names."""
        async with self._queue.asking():
            running = self._listed("ExecutionStatus = 'Running'", here=False)
            return [each async for each in running if each.target.namespace == namespace]

    async def by_id(self, workflow_id: str) -> Rollout | None:
        """The latest rollout with this workflow ID, on whatever task queue."""
        execution = await self._queue.describe(workflow_id)
        return await self._rollout(execution) if execution else None

    async def workers(self) -> Sequence[str]:
        """Those that have polled the task queue lately, or `NoWorkerError`. One that is starting gets a moment."""
        return [*await self._queue.polls()]

    async def _open(self, target: Target) -> Rollout | None:
        usual = await self._described(target, target.workflow_id(self.task_queue))
        if usual and not usual.closed_at:
            return usual
        async with self._queue.asking():
            running = self._listed("ExecutionStatus = 'Running'", waves=target.kind == "waves")
            others = [each async for each in running if each.target == target]
        # Of two, the later one fails on the Lease. And a listing may lag.
        for each in sorted(others, key=lambda each: each.started_at):
            if (rollout := await self._described(target, each.workflow_id)) and not rollout.closed_at:
                return rollout
        return None

    async def _described(self, target: Target, workflow_id: str) -> Rollout | None:
        execution = await self._queue.describe(workflow_id)
        if execution and target.kind == "waves":
            return Waves._of(replace(self._queue, name=execution.task_queue), target, execution)
        return Rollout._of(self._queue, target, execution) if execution else None

    async def _listed(self, condition: str, *, here: bool = True, waves: bool = False) -> AsyncIterator[Rollout]:
        queue = literal(self.task_queue)
        query = f"WorkflowType IN ('{_SETS}', '{_WORKER_DEPLOYMENTS}') AND TaskQueue {'=' if here else '!='} {queue}"
        query = f"WorkflowType = '{_WAVES}'" if waves else query
        async for execution in self.temporal.list_workflows(
            f"{query} AND {condition} AND ExecutionStatus != 'ContinuedAsNew'"
        ):
            if rollout := await self._rollout(execution):
                yield rollout

    async def _rollout(self, execution: WorkflowExecution) -> Rollout | None:
        try:
            with decoding():
                memo = await execution.memo_value(MEMO_KEY, "")
        except UnreachableError:
            if execution.task_queue == self.task_queue:
                raise
            # Another task queue may have another key. The usual workflow ID says the same as the memo.
            memo = execution.id
        match str(memo).rsplit("/", 3):
            case [execution.task_queue, namespace, "statefulset" | "group" | "workerdeployment" as kind, name]:
                queue = replace(self._queue, name=execution.task_queue)
                return Rollout._of(queue, Target(namespace=namespace, kind=kind, name=name), execution)
            case ["waves", name] if execution.workflow_type == _WAVES:
                queue = replace(self._queue, name=execution.task_queue)
                return Waves._of(queue, Target(namespace="", kind="waves", name=name), execution)
        return None
