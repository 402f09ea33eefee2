"""When a worker asks Temporal to start a notification."""

import asyncio
import dataclasses
from datetime import timedelta
from functools import partial
from unittest.mock import AsyncMock

import pytest
from temporalio.testing import ActivityEnvironment

from steadyroll.cli.notifications import describe
from steadyroll.core.notification import BLOCKED_FOR, Topic
from steadyroll.model.reasons import Reason
from steadyroll.telemetry import notifications
from steadyroll.telemetry.notifications import Notifier, NotifySettings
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


async def test_a_start_that_fails_is_tried_again(monkeypatch):
    monkeypatch.setattr(notifications, "_PAUSES", (0, 0, 0))
    assert await starts(status(Reason.CHECKPOINT), answers=[RuntimeError("down"), None]) == 2
