"""Windows hold a version's restart, and nothing else."""

from datetime import timedelta

from steadyroll.model.reasons import Reason
from tests.unit.worker_deployment.builders import START, Scene, version

OPENS = START + timedelta(hours=2)
LATER = [f"{OPENS:%a %H:%M}-{OPENS + timedelta(hours=1):%H:%M} UTC"]


def test_limits_are_written_at_once_and_the_restart_waits():
    scene = Scene(version(max_unavailable="25%"), restart=True, windows=LATER)
    assert scene.plan().step.kind == "limit"
    scene.change(max_unavailable="5%")
    progress = scene.plan().progress
    assert (progress.phase, progress.reason, progress.next_at) == ("Rolling", Reason.OUTSIDE_WINDOW, OPENS)
    assert progress.change == "maxUnavailablePerVersion 5%; restart of v1"
    assert scene.plan(after=7200).step.kind == "restart"


def test_with_no_restart_it_enforces():
    assert Scene(windows=LATER).plan().step.reason == Reason.LIMITS_HOLD


def test_an_unknown_time_zone_fails_before_any_write():
    step = Scene(version(max_unavailable="25%"), windows=["1:00-2:00 Mars"]).plan().step
    assert (step.reason, "Mars" in step.message) == (Reason.INVALID_INPUT, True)
