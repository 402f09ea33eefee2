"""When a worker asks Temporal to start a notification."""

import asyncio
import dataclasses
from datetime import timedelta
from functools import partial
from unittest.mock import AsyncMock, Mock

import pytest
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.client import WorkflowExecutionStatus
from temporalio.testing import ActivityEnvironment

from steadyroll.cli.notifications import describe
from steadyroll.core.notification import BLOCKED_FOR, Topic
from steadyroll.core.rest import HEARTBEAT_TIMEOUT_AT_REST
from steadyroll.model.reasons import Reason
from steadyroll.telemetry import notifications
from steadyroll.telemetry.notifications import Notifier, NotifySettings
from tests.support.waiting import until
from tests.unit.core.test_notification import NOW, status


async def starts(*statuses, after=timedelta(0), topics=frozenset(Topic), answers=None):
    """How many are asked for, while activities with these statuses come and go."""
    client = AsyncMock()
    client.start_workflow.side_effect = answers
    environment = ActivityEnvironment(client)
    environment.info = dataclasses.replace(environment.info, started_time=NOW + after)

    async def follow():
        async with Notifier("eu1", NotifySettings([], topics, BLOCKED_FOR, partial(describe, "eu1"))) as notifier:
            for each in statuses:
                with notifier.following(each):
                    pass
        await asyncio.sleep(0.02)

    await environment.run(follow)
    return client.start_workflow.await_count


async def test_a_checkpoint_is_queued_once_however_short_its_activities():
    assert await starts(status(Reason.CHECKPOINT), status(Reason.CHECKPOINT)) == 1
    assert await starts(status(Reason.CHECKPOINT), topics={Topic.STALLED}) == 0


@pytest.mark.parametrize(
    ("after", "count"),
    [(BLOCKED_FOR - timedelta(milliseconds=5), 0), (BLOCKED_FOR, 1), (timedelta(days=1), 0)],
    ids=["it ends just in time", "it has lasted", "Temporal may have forgotten the first message"],
)
async def test_being_blocked(after, count):
    assert await starts(status(Reason.POD_UNAVAILABLE), after=after) == count


@pytest.mark.parametrize(
    ("run", "wait", "count"),
    [("RUNNING", "STARTED", 1), ("TERMINATED", "STARTED", 0), ("RUNNING", "CANCEL_REQUESTED", 0)],
)
async def test_a_wait_at_rest_that_was_dropped_says_nothing(run, wait, count):
    pending = PendingActivityInfo(activity_id="7", state=f"PENDING_ACTIVITY_STATE_{wait}")
    described = Mock(status=WorkflowExecutionStatus[run], raw_description=Mock(pending_activities=[pending]))
    client = AsyncMock(get_workflow_handle=Mock(return_value=Mock(describe=AsyncMock(return_value=described))))
    environment = ActivityEnvironment(client)
    just_before = NOW + BLOCKED_FOR - timedelta(milliseconds=1)
    environment.info = dataclasses.replace(
        environment.info, activity_id="7", started_time=just_before, heartbeat_timeout=HEARTBEAT_TIMEOUT_AT_REST
    )

    async def follow():
        async with Notifier("eu1", NotifySettings([], set(Topic), BLOCKED_FOR, partial(describe, "eu1"))) as notifier:
            with notifier.following(status(Reason.POD_UNAVAILABLE)):
                await until(lambda: client.get_workflow_handle.called, interval=0.001)

    await environment.run(follow)
    assert client.start_workflow.await_count == count


async def test_a_start_that_fails_is_tried_again(monkeypatch):
    monkeypatch.setattr(notifications, "_PAUSES", (0, 0, 0))
    assert await starts(status(Reason.CHECKPOINT), answers=[RuntimeError("down"), None]) == 2
