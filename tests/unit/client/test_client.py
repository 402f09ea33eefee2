"""The client's parts that need no server, and what `doctor` makes of them."""

from datetime import UTC, datetime, timedelta
from unittest.mock import AsyncMock, Mock

import pytest
from temporalio.api.taskqueue.v1 import PollerInfo

from steadyroll.cli import doctor
from steadyroll.cli.options import ConnectionOptions
from steadyroll.client import NoWorkerError, Phase, Progress, Rollouts, StatefulSetSpec
from steadyroll.client._input import conflicts


def polled(**seconds_ago):
    now = datetime.now(UTC)
    pollers = [
        PollerInfo(identity=name, last_access_time=now - timedelta(seconds=n)) for name, n in seconds_ago.items()
    ]
    temporal = Mock(namespace="default")
    temporal.workflow_service.describe_task_queue = AsyncMock(return_value=Mock(pollers=pollers))
    return Rollouts(temporal, timeout=timedelta(seconds=1))


async def test_a_worker_that_stopped_polling_does_not_count():
    assert await polled(dead=100, live=5).workers() == ["live"]
    with pytest.raises(NoWorkerError):
        await polled(dead=100).workers()


async def test_doctor_says_how_old_each_poll_is(monkeypatch):
    rollouts = polled(killed=80, live=5)
    monkeypatch.setattr(rollouts, "list", AsyncMock(return_value=[]))
    monkeypatch.setattr(doctor, "connect", AsyncMock(return_value=rollouts))
    _, worker = [each async for each in doctor._temporal(ConnectionOptions())]
    assert worker.message.index("live ") < worker.message.index("killed 1m2")
    assert "none was asked to answer" in worker.message


@pytest.mark.parametrize(
    ("asked", "theirs", "differing"),
    [
        ({}, {"delay": "1h"}, []),
        ({"delay": "60m", "uid": "u"}, {"delay": "1h"}, []),
        ({"delay": "5s", "maxUnavailable": 2}, {"delay": "1h"}, ["delay", "maxUnavailable"]),
        # Signals have lifted both since.
        ({"paused": True, "maintenance": [1]}, {"paused": True, "maintenance": [1]}, ["maintenance", "paused"]),
    ],
)
async def test_a_start_attaches_only_if_it_asks_for_nothing_else(asked, theirs, differing):
    rolling = AsyncMock(return_value=Progress(phase=Phase.ROLLING, reason="Delay", message=""))
    spec = StatefulSetSpec.parse({"name": "cache"} | asked)
    assert await conflicts(spec, {"name": "cache"} | theirs, rolling) == differing
