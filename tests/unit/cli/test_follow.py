"""How long a command waits for an open rollout to notice a change."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from steadyroll.cli import follow
from steadyroll.cli.exit_codes import ClusterState
from steadyroll.cli.options import ConnectionOptions, Ending
from steadyroll.client import UnreachableError
from steadyroll.model.progress import Phase, Progress, SetProgress


@pytest.mark.parametrize(("idle_for", "patience"), [(0, 60), (3600, 150)])
async def test_a_rollout_at_rest_is_given_the_time_to_fail_over(monkeypatch, idle_for, patience):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(follow, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(follow, "between_reads", lambda _: 0)
    since = datetime.now(UTC) - timedelta(seconds=idle_for)
    seen = SetProgress.model_construct(name="cache", revision="v2")
    progress = Progress(phase=Phase.DEFERRED, reason="Maintenance", message="", since=since, sets=(seen,))

    async def read_cluster():
        clock.now += 1
        return ClusterState(revisions={"cache": "v3"})

    rollout = SimpleNamespace(target="statefulset/cache", progress=AsyncMock(return_value=progress))
    with pytest.raises(UnreachableError, match="has not noticed the latest change"):
        await follow.Follower(ConnectionOptions(), Ending()).follow(rollout, read_cluster)
    assert clock.now == patience + 1
