from datetime import timedelta
from types import SimpleNamespace

import pytest
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionResponse

from steadyroll.client import Phase, Progress
from steadyroll.client._answer import Answer

PAUSED = Progress(phase=Phase.PAUSED, reason="Paused", message="Paused by signal.")
HOUR = timedelta(hours=1)


def described(run_id="a", history_length=10, attempt=1, heard=0, **more):
    wait = {"activity_id": "1", "attempt": attempt, "last_heartbeat_time": {"seconds": heard}}
    raw = DescribeWorkflowExecutionResponse(pending_activities=[wait], **more)
    return SimpleNamespace(run_id=run_id, status=None, history_length=history_length, raw_description=raw)


def test_an_answer_outlasts_a_heartbeat_but_not_its_age():
    answer = Answer(PAUSED, described())
    assert answer.holds(described(heard=60), HOUR)
    assert not answer.holds(described(), timedelta(0))


@pytest.mark.parametrize(
    "change",
    [{"run_id": "b"}, {"history_length": 11}, {"attempt": 2}, {"pending_workflow_task": {"attempt": 1}}],
    ids=["another run", "an event", "a wait has lost its worker", "a signal may be buffered"],
)
def test_a_change_of_the_workflow_ends_an_answer(change):
    assert not Answer(PAUSED, described()).holds(described(**change), HOUR)
