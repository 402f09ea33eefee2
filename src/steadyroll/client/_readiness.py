"""Whether the target of a wave can start: its task queue has a worker, and it has no open rollout."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from steadyroll.client._errors import UnreachableError
from steadyroll.client._queue import Queue, decoding
from steadyroll.client._rollout import Rollout
from steadyroll.model.target import MEMO_KEY, Target

# For an answer of a rollout that a `WaveRollout` waits for. A dead worker shows sooner, in the retry of an activity.
WHILE_WATCHING = timedelta(hours=1)


async def open_rollouts(
    queue: Queue, usual_ids: Iterable[str], known: dict[str, Rollout] | None = None
) -> dict[str, str]:
    """By a target's usual workflow ID, that of its open rollout, or of its group's. At least for these targets.

    Whoever asks again and again passes the same `known`, so that a group is queried only when it has changed.
    """
    known = {} if known is None else known
    found, query = {}, "WorkflowType = 'StatefulSetRollout' AND ExecutionStatus = 'Running'"
    places, groups = {each.rsplit("/", 2)[0] for each in usual_ids}, []
    async with queue.asking():
        async for run in queue.temporal.list_workflows(query):
            # Another team's task queue may have another key.
            with suppress(UnreachableError), decoding():
                found[usual_id := str(await run.memo_value(MEMO_KEY, ""))] = run.id
                match usual_id.rsplit("/", 2):
                    case [place, "group", name] if place in places:
                        target = Target(namespace=place.rpartition("/")[2], kind="group", name=name)
                        group = Rollout._of(replace(queue, name=run.task_queue), target, run)
                        groups.append((place, known.setdefault(run.run_id, group)))

    async def add_sets(place: str, group: Rollout) -> None:
        # If its worker is gone, that is reported instead.
        with suppress(UnreachableError):
            for each in (await group.progress(max_age=WHILE_WATCHING)).sets:
                found.setdefault(f"{place}/statefulset/{each.name}", group.workflow_id)

    await asyncio.gather(*(add_sets(*each) for each in groups))
    return found


async def obstacle(queue: Queue, usual_id: str, listed: Mapping[str, str]) -> str | None:
    """Names the target's open rollout, if it has one. Raises `NoWorkerError`."""
    await queue.polls()
    # A listing may lag, both ways.
    for workflow_id in {usual_id, listed.get(usual_id, usual_id)}:
        if (run := await queue.describe(workflow_id)) and not run.close_time:
            return f"It has an open rollout, workflow {workflow_id[:400]}. Let that end, or cancel it."
    return None
