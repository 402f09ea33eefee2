"""`list`."""

import asyncio
from datetime import UTC, datetime

from steadyroll.cli.change import abridged
from steadyroll.cli.connection import connect, namespace_of
from steadyroll.cli.display import hidden_stall, phase_of
from steadyroll.cli.failure import ExitCode
from steadyroll.cli.options import ConnectionOptions
from steadyroll.cli.screen import print_json
from steadyroll.cli.text import about, columns, plain, print_message, shortened
from steadyroll.cli.wave_table import targets_done
from steadyroll.client import NoWorkerError, Progress, Rollout, UnreachableError

_AT_ONCE = 20


async def list_rollouts(connection: ConnectionOptions, *, everywhere: bool, closed: int, output: str) -> ExitCode:
    namespace = None if everywhere else namespace_of(connection)
    rollouts = await connect(connection)
    found = [*await rollouts.list_waves(closed=closed), *await rollouts.list(namespace, closed=closed)]
    limit, silence = asyncio.Semaphore(_AT_ONCE), dict[str, UnreachableError]()

    async def progress_of(rollout: Rollout) -> Progress | None:
        async with limit:
            try:
                return None if rollout.task_queue in silence and not rollout.closed_at else await rollout.progress()
            except UnreachableError as error:
                if rollout.task_queue == connection.task_queue and not isinstance(error, NoWorkerError):
                    raise
                silence[rollout.task_queue] = error
                return None

    rows = list(zip(found, await asyncio.gather(*map(progress_of, found)), strict=True))
    if output == "json":
        print_json([_document(*row) for row in rows])
    elif rows:
        head = ("NAMESPACE", "TARGET", "PHASE", "REASON", "UPDATED", "SINCE", "AGE", "BY", "CHANGE", "NOTE")
        table = [cells[0 if everywhere else 1 :] for cells in (head, *(_cells(*row) for row in rows))]
        print("\n".join(columns(table)))
    else:
        where = f"in namespace {namespace} " if namespace else ""
        queues = sorted({each.task_queue for each in await rollouts.elsewhere(namespace)}) if namespace else []
        others = f" Some are open with --task-queue {', '.join(queues[:5])}." if queues else ""
        print_message(f"No {'' if closed else 'open '}rollout {where}on task queue {connection.task_queue}.{others}")
    # Waves may run on another team's task queue, with its own worker and key.
    if connection.task_queue in silence:
        raise silence[connection.task_queue]
    return ExitCode.OK


def _document(rollout: Rollout, progress: Progress | None) -> dict[str, object]:
    return {
        "namespace": rollout.target.namespace,
        "target": str(rollout.target),
        "workflowId": rollout.workflow_id,
        "progress": progress and progress.model_dump(mode="json"),
    }


def _cells(rollout: Rollout, progress: Progress | None) -> tuple[str, ...]:
    state: tuple[str, ...] = ("Unknown", "NoWorker", *"-" * 6)
    if progress:
        since, age = (about(datetime.now(UTC) - at) if at else "-" for at in (progress.since, progress.started_at))
        origin = map(shortened, (progress.started_by, abridged(progress.change), progress.note))
        reason = f"{progress.reason},Stalled:{stall}" if (stall := hidden_stall(progress)) else progress.reason
        counts = (
            "{}/{} targets".format(*targets_done(progress))
            if progress.waves
            else f"{progress.updated}/{progress.total}"
        )
        state = (phase_of(progress), reason, counts, since, age, *origin)
    return tuple(map(plain, (rollout.target.namespace or "-", str(rollout.target), *state)))
