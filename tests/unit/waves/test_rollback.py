from datetime import UTC, datetime

import pytest

from steadyroll.core.messages import hold
from steadyroll.core.unreachable import while_unreachable
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.statefulset.state import State
from steadyroll.waves.rollback import undo_of
from steadyroll.waves.state import Status
from tests.unit.waves.parent import WROTE, started, status

UNREAD = while_unreachable(
    State(spec=StatefulSetSpec(name="cache"), cancelled=True), hold(Reason.UNREACHABLE, ""), datetime.now(UTC)
).message


def failing_in_wave_3():
    parent = started("staging", "eu us", "asia", "never", onFailure="rollback")
    parent.ends("staging", **WROTE).does()
    parent.ends("eu", **WROTE).ends("us", **WROTE).does()
    return parent.ends("asia", Reason.FAILED_ON_STALL, **WROTE)


def test_the_latest_wave_is_undone_first():
    parent = failing_in_wave_3()
    assert parent.does() == ["undo asia"]
    assert parent.says(Reason.ROLLING_BACK, "Undoing asia")
    assert parent.ends("asia").does() == ["undo eu us"]
    assert parent.ends("eu").does() == []
    assert parent.ends("us").does() == ["undo staging"]
    assert parent.ends("staging").does() == ["done"]
    assert parent.says(Reason.ROLLED_BACK, "staging, eu, us and asia")


def test_an_undo_that_fails_or_finds_another_rollout_stops_no_other():
    parent = failing_in_wave_3()
    parent.does()
    parent.state = parent.state.found_busy(parent.row("asia"))
    assert parent.does() == ["undo eu us"]
    assert parent.ends("eu", Reason.NO_FORMER_REVISION).does() == []
    assert parent.ends("us").does() == ["undo staging"]
    assert parent.ends("staging").does() == ["done"]
    assert parent.says(Reason.ROLLBACK_INCOMPLETE, "revision: staging and us.", "Not undone: eu and asia.")


def test_an_undo_that_skips_pods_is_named_even_if_skips_are_allowed():
    parent = started("staging", "eu", onFailure="rollback", allowSkips=True)
    parent.ends("staging", **WROTE).does()
    assert parent.ends("eu", Reason.NOT_FOUND).does() == ["undo staging"]
    assert parent.ends("staging", Reason.PODS_SKIPPED).does() == ["done"]
    assert parent.says(Reason.ROLLED_BACK, "Pods were skipped in staging.")


def test_a_pause_holds_a_rollback_and_a_cancel_ends_it():
    parent = failing_in_wave_3()
    assert parent.pause().does() == []
    assert parent.says(Reason.PAUSED)
    assert "Wave 3 failed" in parent.progress.warnings[0]
    assert parent.resume().does() == ["undo asia"]
    assert parent.pause().does() == ["pause asia"]
    assert parent.cancel().does() == ["cancel asia"]
    assert parent.ends("asia", Reason.CANCELLED).hears("asia", None).does() == ["done"]


def test_a_rollback_waits_to_hear_what_a_cancelled_child_wrote():
    parent = started("eu us", onFailure="rollback")
    assert parent.ends("eu", Reason.NOT_FOUND).does() == ["cancel us"]
    assert parent.ends("us", Reason.CANCELLED).hears("us", None).does() == []
    assert parent.says(Reason.NO_WORKER, "us")
    assert parent.hears("us", status(Reason.CANCELLED, **WROTE)).does() == ["undo us"]


@pytest.mark.parametrize(
    ("last", "reason", "words"),
    [
        (status(Reason.NOTHING_TO_DO, total=3), Reason.TARGET_FAILED, ""),
        (status(Reason.NOTHING_TO_DO, total=3, old_worker=True), Reason.TARGET_FAILED, ""),
        (status(Reason.INVALID_INPUT), Reason.TARGET_FAILED, ""),
        (status(Reason.CANCELLED, total=3), Reason.TARGET_FAILED, ""),
        (status(Reason.ROLLED_BACK, **WROTE), Reason.ROLLED_BACK, ""),
        (status(Reason.COMPLETED, total=3, replaced=3), Reason.ROLLBACK_INCOMPLETE, "had the images already"),
        (status(Reason.CANCELLED, total=3, updated=1), Reason.ROLLBACK_INCOMPLETE, "was reset"),
        (status(Reason.CANCELLED, total=3, had_images=("cache",)), Reason.ROLLBACK_INCOMPLETE, "of cache had the"),
        (status(Reason.COMPLETED, total=3, old_worker=True), Reason.ROLLBACK_INCOMPLETE, "older than 0.2.0"),
        (status(Reason.CANCELLED, message=UNREAD), Reason.ROLLBACK_INCOMPLETE, "without saying"),
        (Status(phase="Cancelled", reason="Terminated"), Reason.ROLLBACK_INCOMPLETE, "without saying"),
    ],
)
def test_a_target_that_is_not_known_to_have_been_changed_is_not_undone(last, reason, words):
    parent = started("eu us", onFailure="rollback")
    parent.ends("eu", Reason.NOT_FOUND).does()
    assert parent.ends("us", Reason.CANCELLED).hears("us", last).does() == ["done"]
    assert parent.says(reason)
    assert words in parent.progress.waves[0].targets[1].message


@pytest.mark.parametrize("failed", ["eu", "us"])
def test_a_group_with_a_set_that_had_the_images_is_undone_in_part_and_named(failed):
    parent = started("eu", "us", onFailure="rollback")
    if failed == "us":
        parent.ends("eu", had_images=("db",), **WROTE).does()
        parent.ends("us", Reason.NOT_FOUND)
    else:
        parent.ends("eu", Reason.FAILED_ON_STALL, had_images=("db",), **WROTE)
    assert parent.does() == ["undo eu"]
    assert parent.ends("eu").does() == ["done"]
    assert parent.says(Reason.ROLLBACK_INCOMPLETE, "Not undone: eu.")
    assert "Back on" not in parent.progress.message
    assert "Undone in part, since the template of db had the images" in parent.progress.waves[0].targets[0].message


def test_an_undo_keeps_the_pace_the_chosen_pods_and_the_maintenance_and_stops_for_nobody():
    given = {"name": "cache", "images": {"main": "v2"}, "restart": True, "paused": True, "pauseAfter": [1]}
    spec = StatefulSetSpec.parse(given | {"maxUnavailable": 2, "onStall": "rollback", "only": [1, 2]})
    undo = undo_of(spec, status(Reason.CANCELLED, maintenance=("cache-1",), **WROTE))
    assert StatefulSetSpec.parse(undo).model_dump(mode="json") == {
        "name": "cache",
        "maxUnavailable": 2,
        "onStall": "fail",
        "only": [1, 2],
        "maintenance": ["cache-1"],
        "undo": True,
        "undoOnly": WROTE["changes"],
    }
