import asyncio
from unittest.mock import AsyncMock, Mock

from temporalio.testing import ActivityEnvironment

from steadyroll.activities import watch_targets
from steadyroll.client import UnreachableError
from steadyroll.waves.activity_types import Watched, WatchInput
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
