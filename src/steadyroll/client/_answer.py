"""Tells when a query would only repeat its last answer. Temporal Cloud bills each query, but no describe.

A long poll of the history would tell the same. But it must first read the whole history, and it holds one of the
connection's streams, of which a worker that follows 1,000 rollouts would have none left for its own polls.
"""

import time
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio.client import WorkflowExecutionDescription

from steadyroll.model.progress import Progress

# For whoever follows a rollout. Only a query proves that a worker is still there.
WHILE_FOLLOWING = timedelta(minutes=1)


@dataclass(frozen=True)
class Answer:
    progress: Progress
    # The workflow as it was described before the query.
    described: WorkflowExecutionDescription
    at: float = field(default_factory=time.monotonic)

    def holds(self, now: WorkflowExecutionDescription, max_age: timedelta) -> bool:
        # While a workflow task runs, Temporal keeps a new signal out of the history.
        busy = now.raw_description.HasField("pending_workflow_task")
        recent = time.monotonic() - self.at < max_age.total_seconds()
        return recent and not busy and _version(now) == _version(self.described)


def _version(run: WorkflowExecutionDescription) -> object:
    """Progress changes only with the history. A retry adds no event, but may mean that the worker is gone."""
    attempts = {each.activity_id: each.attempt for each in run.raw_description.pending_activities}
    return run.run_id, run.status, run.history_length, attempts
