"""The reader of each workflow type."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from temporalio.api.history.v1 import HistoryEvent

from steadyroll.history.reader import Reader, is_reset
from steadyroll.history.statefulset import StatefulSetReader
from steadyroll.history.timeline import Timeline
from steadyroll.history.waves import WaveReader
from steadyroll.history.worker_deployment import WorkerDeploymentReader

READERS: Mapping[str, type[Reader]] = {
    "StatefulSetRollout": StatefulSetReader,
    "WaveRollout": WaveReader,
    "WorkerDeploymentRollout": WorkerDeploymentReader,
}


def read(workflow_id: str, runs: Sequence[Sequence[HistoryEvent]], now: datetime) -> Timeline:
    """`runs` are those of one rollout, in any order. What a run did before it was reset has happened all the same."""
    parts = sorted(
        ((_own_from(run), run) for run in runs), key=lambda each: each[1][each[0]].event_time.ToNanoseconds()
    )
    reader = READERS[runs[0][0].workflow_execution_started_event_attributes.workflow_type.name](workflow_id)
    for place, (own_from, run) in enumerate(parts):
        # The copies stand in for a run that is gone.
        reader.read(run[own_from:] if place else run)
    return reader.timeline(now)


def _own_from(run: Sequence[HistoryEvent]) -> int:
    return max((place for place, event in enumerate(run) if is_reset(event)), default=0)
