import asyncio
from unittest.mock import AsyncMock, Mock

import pytest
from temporalio.testing import ActivityEnvironment

from steadyroll.activities import watch_targets
from steadyroll.client import UnreachableError
from steadyroll.waves.activity_types import SILENT, Watched, WatchInput
from steadyroll.waves.state import Status


async def test_a_check_that_temporal_refuses_is_logged_once_and_asked_again(monkeypatch, caplog):
    refusal = UnreachableError("Temporal says: Request unauthorized.")
    monkeypatch.setattr(watch_targets, "open_rollouts", AsyncMock(side_effect=[refusal, refusal, {}]))
    monkeypatch.setattr(watch_targets, "obstacle", AsyncMock(return_value=None))
    monkeypatch.setattr(watch_targets._Watch, "_rest", lambda *_: asyncio.sleep(0.01))
    asked = WatchInput(targets=(Watched(row=0, workflow_id="eu/prod/statefulset/cache", asked=True),))
    seen = await ActivityEnvironment(Mock()).run(watch_targets.WatchTargets(Mock()), asked)
    assert seen.statuses == {0: Status()}
    assert caplog.text.count("Request unauthorized") == 1


@pytest.mark.parametrize(
    ("watched", "seconds"),
    [
        ({"asked": True}, 5),
        ({"run_id": "a", "asked": True, "pausing": True}, 10),
        ({"run_id": "a", "known": "RemovalPending"}, 10),
        ({"run_id": "a", "known": "OutsideWindow"}, 90),
        ({"run_id": "a", "asked": True, "known": SILENT}, 90),
        ({"known": "TargetBusy"}, 90),
    ],
)
def test_a_watch_fails_over_quickly_only_while_a_start_or_a_pause_waits_for_it(watched, seconds):
    resting = Watched(row=0, workflow_id="eu/prod/statefulset/cache", known="TargetBusy")
    assert WatchInput(targets=(resting, resting.but(**{"known": ""} | watched))).heartbeat_timeout.seconds == seconds
