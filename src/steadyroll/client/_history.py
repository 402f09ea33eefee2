"""Finds a target's rollouts in Temporal, and reads their histories. It asks no worker."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import WorkflowExecution, WorkflowExecutionStatus

from steadyroll.client._errors import NotFoundError, UnreachableError
from steadyroll.client._events import Events
from steadyroll.client._queue import Queue, decoding, literal, needs_codec
from steadyroll.history.kinds import READERS, read
from steadyroll.history.payloads import StillEncodedError
from steadyroll.history.reader import is_reset
from steadyroll.history.timeline import Overview, Timeline
from steadyroll.model.target import MEMO_KEY, Target


@dataclass(frozen=True)
class PastRollout:
    """A rollout, open or closed, by the latest of its runs."""

    workflow_id: str
    first_run: str
    last_run: str


@dataclass(frozen=True)
class History:
    queue: Queue
    target: Target

    async def rollouts(self) -> AsyncIterator[PastRollout]:
        """The latest first, under whatever workflow ID."""
        usual, seen = self.target.workflow_id(self.queue.name), set[str]()
        async for run in self._runs(usual):
            # A listing may lag, and so show a run that has since continued as new.
            if run.status is WorkflowExecutionStatus.CONTINUED_AS_NEW:
                run = await self.queue.describe(run.id) or run
            if (first := run.raw_info.first_run_id) not in seen:
                seen.add(first)
                yield PastRollout(run.id, first, run.run_id)

    async def overview(self, rollout: PastRollout) -> Overview | None:
        """From its start and its last few events alone."""
        events = Events(self.queue, rollout.workflow_id)
        run_ids = dict.fromkeys((rollout.first_run, rollout.last_run))
        starts = [each for each in await asyncio.gather(*map(events.first, run_ids)) if each]
        if not starts or not (tail := await events.last(rollout.last_run)):
            return None
        return _read(rollout, [await events.decoded([*starts, *(each for each in tail if each.event_id > 1)])])

    async def timeline(self, rollout: PastRollout) -> Timeline:
        events, run_ids = Events(self.queue, rollout.workflow_id), list[str]()
        run_id = rollout.last_run
        while run_id and (start := await events.first(run_id)):
            run_ids.append(run_id)
            run_id = start.workflow_execution_started_event_attributes.continued_execution_run_id
            # A retry or a cron run has a former run too, which was another rollout.
            run_id = "" if run_ids[-1] == rollout.first_run else run_id
        runs = await asyncio.gather(*map(events.all, run_ids))
        if any(is_reset(event) for run in runs for event in run):
            runs += await asyncio.gather(*map(events.all, await self._abandoned(rollout, run_ids)))
        if not any(runs):
            raise NotFoundError(f"The history of rollout {rollout.first_run} is gone. {await self.retention()}")
        return _read(rollout, [run for run in runs if run])

    async def retention(self) -> str:
        """A sentence. Not everyone may describe the namespace."""
        temporal, length = self.queue.temporal, "its namespace's retention period"
        with suppress(UnreachableError):
            async with self.queue.asking():
                request = DescribeNamespaceRequest(namespace=temporal.namespace)
                config = (await temporal.workflow_service.describe_namespace(request)).config
            length = f"{config.workflow_execution_retention_ttl.ToTimedelta() / timedelta(hours=1):g}h"
        return f"Temporal keeps a rollout for {length} after its end."

    async def _abandoned(self, rollout: PastRollout, known: Sequence[str]) -> list[str]:
        """The runs that a reset has replaced. No later run leads back to all of them."""
        async with self.queue.asking():
            listed = self.queue.temporal.list_workflows(f"WorkflowId = {literal(rollout.workflow_id)}")
            others = [each.run_id async for each in listed if each.run_id not in known]
        runs = [await self.queue.describe(rollout.workflow_id, each) for each in others]
        return [run.run_id for run in runs if run and run.raw_info.first_run_id == rollout.first_run]

    async def _runs(self, usual: str) -> AsyncIterator[WorkflowExecution]:
        latest = await self.queue.describe(usual)
        types = ", ".join(map(literal, READERS))
        among = f"WorkflowType IN ({types}) AND TaskQueue = {literal(self.queue.name)}"
        # Waves may run on any task queue.
        among = "WorkflowType = 'WaveRollout'" if self.target.kind == "waves" else among
        listed = self.queue.temporal.list_workflows(f"{among} AND ExecutionStatus != 'ContinuedAsNew'")
        while True:
            async with self.queue.asking():
                each = await anext(listed, None)
                if each and each.id != usual and await self._memo(each) != usual:
                    continue
            run = each and await self.queue.describe(each.id, each.run_id)
            # The listing may not show the latest one yet.
            if latest and (each is None or (run and _recency(latest) >= _recency(run))):
                if latest.workflow_type in READERS:
                    yield latest
                latest = None
            if each is None:
                return
            if run:
                yield run

    async def _memo(self, run: WorkflowExecution) -> object:
        try:
            with decoding():
                return await run.memo_value(MEMO_KEY, "")
        except UnreachableError:
            # Waves on another task queue may have another key.
            if run.task_queue == self.queue.name:
                raise
            return None


def _recency(run: WorkflowExecution) -> datetime:
    return run.close_time or datetime.max.replace(tzinfo=UTC)


def _read(rollout: PastRollout, runs: Sequence[Sequence[HistoryEvent]]) -> Timeline:
    try:
        return read(rollout.workflow_id, runs, datetime.now(UTC))
    except StillEncodedError:
        raise needs_codec() from None
    except ValidationError as error:
        raise UnreachableError(
            f"The history of workflow {rollout.workflow_id} cannot be read ({error.errors()[0]['msg']}). "
            "A later release may have written it: upgrade steadyroll."
        ) from None
