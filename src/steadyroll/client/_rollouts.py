"""Starts and finds the rollouts of a task queue."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Self

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.client._errors import ConflictError, NotFoundError
from steadyroll.client._input import Spec, conflicts
from steadyroll.client._queue import POLL, Queue, no_temporal
from steadyroll.client._rollout import Rollout
from steadyroll.connection import temporal_settings
from steadyroll.model.fleet_spec import WorkerDeploymentSpec
from steadyroll.model.target import DEFAULT_TASK_QUEUE, MEMO_KEY, Target

_TIMEOUT = timedelta(seconds=15)
_SETS, _FLEETS = "StatefulSetRollout", "WorkerDeploymentRollout"


class Rollouts:
    """The rollouts of one task queue, and so of one cluster. `timeout` is for each answer of Temporal or a worker."""

    def __init__(self, temporal: Client, task_queue: str = DEFAULT_TASK_QUEUE, timeout: timedelta = _TIMEOUT) -> None:
        self.temporal, self.task_queue, self.timeout = temporal, task_queue, timeout
        self._queue = Queue(temporal, task_queue, timeout)

    @classmethod
    async def connect(cls, task_queue: str = DEFAULT_TASK_QUEUE, *, timeout: timedelta = _TIMEOUT) -> Self:
        """By `TEMPORAL_ADDRESS` and the rest, or a profile, as the `temporal` command does."""
        settings = temporal_settings()
        try:
            async with asyncio.timeout(timeout.total_seconds()):
                return cls(await Client.connect(**settings), task_queue, timeout)
        except (RuntimeError, ValueError, TimeoutError) as error:
            raise no_temporal(settings["target_host"], error) from error

    async def start(self, spec: Spec) -> Rollout:
        """Starts a rollout, or attaches to the target's open one if `spec` asks for nothing else.

        Without a worker nothing is started, since it would begin unwatched whenever one came.
        """
        await self.workers()
        workflow_id = spec.target.workflow_id(self.task_queue)
        while (rollout := await self._open(spec.target)) is None:
            with suppress(WorkflowAlreadyStartedError):
                async with self._queue.asking():
                    handle = await self.temporal.start_workflow(
                        _FLEETS if isinstance(spec, WorkerDeploymentSpec) else _SETS,
                        spec.model_dump(mode="json"),
                        id=workflow_id,
                        task_queue=self.task_queue,
                        memo={MEMO_KEY: workflow_id},
                    )
                run = handle.result_run_id or ""
                return Rollout(self._queue, spec.target, workflow_id, run, run, datetime.now(UTC), started_here=True)
            await asyncio.sleep(POLL)
        if others := await conflicts(spec, await rollout._input(), rollout.progress):
            raise ConflictError(
                f"{spec.target} has an open rollout with another value of {', '.join(others)}. "
                "Steer that one with configure or maintenance, or cancel it and start again."
            )
        return rollout

    async def find(self, target: Target) -> Rollout:
        """The target's open rollout, else the one that closed last, under whatever workflow ID."""
        if rollout := await self._open(target):
            return rollout
        usual = await self._described(target, target.workflow_id(self.task_queue))
        later = f" AND CloseTime > '{usual.closed_at.isoformat()}'" if usual and usual.closed_at else ""
        async with self._queue.asking():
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

    async def workers(self) -> Sequence[str]:
        """Those that have polled the task queue lately, or `NoWorkerError`. One that is starting gets a moment."""
        return [*await self._queue.polls()]

    async def _open(self, target: Target) -> Rollout | None:
        usual = await self._described(target, target.workflow_id(self.task_queue))
        if usual and not usual.closed_at:
            return usual
        async with self._queue.asking():
            others = [each async for each in self._listed("ExecutionStatus = 'Running'") if each.target == target]
        # Of two, the later one fails on the Lease. And a listing may lag.
        for each in sorted(others, key=lambda each: each.started_at):
            if (rollout := await self._described(target, each.workflow_id)) and not rollout.closed_at:
                return rollout
        return None

    async def _described(self, target: Target, workflow_id: str) -> Rollout | None:
        async with self._queue.asking():
            try:
                execution = await self.temporal.get_workflow_handle(workflow_id).describe()
            except RPCError as error:
                if error.status is RPCStatusCode.NOT_FOUND and not _is_about_namespace(error):
                    return None
                raise
        return Rollout._of(self._queue, target, execution)

    async def _listed(self, condition: str) -> AsyncIterator[Rollout]:
        queue = self.task_queue.replace("\\", "\\\\").replace("'", "\\'")
        query = f"WorkflowType IN ('{_SETS}', '{_FLEETS}') AND TaskQueue = '{queue}' AND {condition}"
        async for execution in self.temporal.list_workflows(f"{query} AND ExecutionStatus != 'ContinuedAsNew'"):
            memo = await execution.memo_value(MEMO_KEY, "")
            match str(memo).rsplit("/", 3):
                case [self.task_queue, namespace, "statefulset" | "group" | "workerdeployment" as kind, name]:
                    yield Rollout._of(self._queue, Target(namespace=namespace, kind=kind, name=name), execution)


def _is_about_namespace(error: RPCError) -> bool:
    return any(each.type_url.endswith("NamespaceNotFoundFailure") for each in error.grpc_status.details)
