from datetime import UTC, datetime

import pytest

from steadyroll.cli.options import ConnectionOptions
from steadyroll.cli.wording import reworded
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.target import Target


@pytest.mark.parametrize(
    ("change", "offered"),
    [("restart", False), ("restart, only cache-0", False), ("main: app:v1 -> app:v2; restart", True)],
)
def test_a_restart_that_fails_a_gate_is_a_bad_release_only_with_a_new_template(change, offered):
    failing = Progress(phase=Phase.BLOCKED, reason=Reason.GATE_FAILING, message="A gate fails.", replaced=1)
    progress = failing.but(change=change, restarted_at=datetime(2030, 1, 1, tzinfo=UTC))
    target = Target(namespace="shop", kind="statefulset", name="cache")
    assert ("--cancel-open" in reworded(progress, target, ConnectionOptions()).message) is offered
