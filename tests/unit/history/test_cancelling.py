"""What `undo --cancel-open` does in the races that a real server cannot be made to show."""

from unittest.mock import AsyncMock, Mock

import pytest

from steadyroll.client import ConflictError, InputError, NoWorkerError, StatefulSetSpec, _undo
from tests.unit.cli.test_display import TARGET, progress

UNDO = StatefulSetSpec(namespace="prod", name="cache", undo=True)


@pytest.fixture
def rollout(monkeypatch):
    monkeypatch.setattr(_undo, "_overview", AsyncMock(return_value=Mock(going_back=False)))
    made = AsyncMock(target=TARGET, _queue=Mock(**{"timeout.total_seconds.return_value": 1}))
    made._input.return_value = {"name": "cache", "auto": True}
    made.progress.return_value = made.cancel.return_value = progress()
    return made


def canceller(spec=UNDO):
    return _undo.Canceller(spec, "", lambda _: None)


async def test_nothing_is_cancelled_if_a_worker_that_is_still_listed_has_died(rollout):
    rollout.progress.side_effect = NoWorkerError
    with pytest.raises(NoWorkerError):
        await canceller().clear(rollout)
    rollout.cancel.assert_not_called()


async def test_nothing_is_cancelled_for_input_that_the_worker_is_too_old_for(rollout):
    with pytest.raises(InputError, match="too old"):
        await canceller(UNDO.but(only=[1])).clear(rollout)
    rollout.cancel.assert_not_called()


async def test_no_undo_follows_a_rollback_that_began_just_before_the_cancellation(rollout):
    _undo._overview.side_effect = [Mock(going_back=False), Mock(going_back=True)]
    with pytest.raises(ConflictError, match="had begun to roll back"):
        await canceller().clear(rollout)


async def test_a_fix_that_the_watcher_starts_in_between_is_left_alone(rollout):
    undo = canceller()
    assert await undo.clear(rollout)
    rollout.progress.return_value = progress(sets=[progress().sets[0].but(revision="fix")])
    with pytest.raises(ConflictError, match="may be a fix"):
        await undo.clear(rollout)
    rollout.cancel.assert_called_once()
