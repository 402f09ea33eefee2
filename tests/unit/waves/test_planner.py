import pytest

from steadyroll.model.reasons import Reason
from steadyroll.waves.activity_types import Watched, digest
from steadyroll.waves.state import Status
from tests.unit.waves.parent import NOTE, Parent, started, status

BUSY = status(Reason.TARGET_BUSY, message="It has an open rollout, workflow theirs.")
OURS = {"message": f"Paused: {NOTE}. Send the signal resume to go on."}
APPROVED = {"targets": "eu us", "approve": True}


def test_waves_go_in_order_with_a_soak_of_days_and_an_approval():
    parent = started({"targets": "staging", "soak": "72h"}, APPROVED)
    assert parent.ends("staging").does() == []
    assert parent.says(Reason.SOAK, "Wave 1 of 2")
    assert (parent.progress.next_at - parent.now).days == 3
    assert parent.passes(days=3, seconds=-1).does() == []
    assert parent.passes(seconds=1).does() == ["ask 2"]
    assert parent.passes(days=30).does() == []
    assert parent.says(Reason.AWAITING_APPROVAL, "eu and us", '{"wave": 2}')
    assert parent.resume(2).does() == ["start eu us"]
    assert parent.ends("eu").does() == []
    assert parent.says(Reason.ROLLING_WAVE, "rolls us")
    assert parent.ends("us").does() == ["done"]
    assert parent.says(Reason.COMPLETED, "3 targets in 2 waves")


def test_an_approval_that_is_early_repeated_or_for_another_wave_approves_nothing():
    parent = started("staging", APPROVED, {"targets": "asia", "approve": True})
    assert parent.resume(2).ends("staging").resume(2).does() == ["ask 2"]
    assert parent.resume().resume(1).resume(3).pause().resume().does() == []
    assert parent.resume(2).resume(2).does() == ["start eu us"]
    assert parent.ends("eu").ends("us").does() == ["ask 3"]
    assert parent.resume(2).does() == []
    assert "wave 2 approved nothing, since wave 3 was waiting" in parent.progress.warnings[-1]


def test_an_approval_lifts_no_pause():
    parent = Parent(APPROVED)
    assert parent.does() == ["ask 1"]
    assert parent.pause().resume(1).does() == []
    assert parent.says(Reason.PAUSED)
    assert parent.resume().does() == ["start eu us"]


def test_a_large_wave_starts_in_batches():
    parent = Parent(" ".join(f"q{n}" for n in range(60)))
    assert [len(each.split()) - 1 for each in parent.does()] == [25, 25, 10]


@pytest.mark.parametrize(("obstacle", "words"), [(None, "task queue us"), (BUSY, "A rollout is open on us")])
def test_a_target_of_any_wave_that_is_not_ready_at_first_starts_nothing(obstacle, words):
    parent = Parent("staging", "eu us")
    parent.obstacles = {"us": obstacle}
    assert parent.does() == ["done"]
    assert parent.says(Reason.TARGET_NOT_READY, words)


@pytest.mark.parametrize(("obstacle", "reason"), [(None, Reason.NO_WORKER), (BUSY, Reason.TARGET_BUSY)])
@pytest.mark.parametrize("waited_for", ["the wave before", "an approval", "a resume"])
def test_a_target_that_is_not_ready_later_holds_its_whole_wave(obstacle, reason, waited_for):
    parent = started("staging", {"targets": "eu us", "approve": waited_for == "an approval"})
    if waited_for != "the wave before":
        (parent.pause() if waited_for == "a resume" else parent).ends("staging").does()
    parent.obstacles = {"us": obstacle}
    assert parent.ends("staging").resume(2).resume().does() == []
    assert parent.says(reason, "us")
    parent.obstacles = {}
    assert parent.does() == ["start eu us"]


def test_a_rollout_that_appears_after_the_check_is_waited_for():
    parent = started("eu us")
    parent.state, parent.obstacles = parent.state.found_busy(parent.row("us")), {"us": BUSY}
    assert parent.does() == []
    assert parent.says(Reason.TARGET_BUSY, "us", "workflow theirs")
    parent.obstacles = {}
    assert parent.does() == ["start us"]


@pytest.mark.parametrize(
    ("heard", "reason"),
    [
        (None, Reason.NO_WORKER),
        (status(Reason.READY_TIMEOUT), Reason.TARGET_STALLED),
        (status(Reason.UNREACHABLE), Reason.TARGET_BLOCKED),
        (status(Reason.IN_MAINTENANCE), Reason.TARGET_BLOCKED),
        (status(Reason.CHECKPOINT), Reason.ROLLING_WAVE),
    ],
)
def test_a_child_that_does_not_go_on_holds_its_wave_and_is_named(heard, reason):
    parent = started("eu us", "asia")
    assert parent.ends("eu").hears("us", heard).passes(days=9).does() == []
    assert parent.says(reason, "us")


@pytest.mark.parametrize("end", [Reason.NOT_FOUND, Reason.ROLLED_BACK, Reason.PODS_SKIPPED, Reason.CANCELLED])
def test_a_failure_cancels_the_rest_of_its_wave_and_starts_no_other(end):
    parent = started("eu us", "asia")
    assert parent.ends("eu", end).does() == ["cancel us"]
    assert parent.says(Reason.STOPPING_TARGETS, "since eu ended", "us")
    parent.ends("us", Reason.CANCELLED).hears("us", None).hears("eu", status(Reason.CANCELLED))
    assert parent.does() == ["done"]
    assert parent.says(Reason.TARGET_FAILED, f"eu ended as {end.phase}")


def test_skips_may_be_allowed():
    parent = started("staging", "eu", allowSkips=True)
    assert parent.ends("staging", Reason.PODS_SKIPPED).does() == ["start eu"]
    assert parent.ends("eu").does() == ["done"]
    assert parent.says(Reason.PODS_SKIPPED, "staging")


def test_paused_is_reported_once_every_cluster_has_said_so_since():
    parent = started("eu us").hears("us", status(Reason.CHECKPOINT))
    assert parent.pause().does() == ["pause eu us"]
    assert parent.says(Reason.STOPPING_TARGETS, "by eu and us")
    assert parent.hears("eu", status(Reason.REMOVAL_PENDING)).hears("us", None).says(Reason.NO_WORKER, "queue us")
    assert parent.hears("us", status(Reason.CHECKPOINT)).says(Reason.STOPPING_TARGETS, "by eu.")
    assert parent.hears("eu", status(Reason.PAUSED, **OURS)).says(Reason.PAUSED)
    assert parent.hears("eu", None).says(Reason.PAUSED)


def test_a_bad_signal_first_pauses_the_children_and_is_then_reported():
    parent = started("eu")
    assert parent.pause(Reason.BAD_SIGNAL).does() == ["pause eu", "report"]
    assert parent.hears("eu", status(Reason.PAUSED, **OURS)).does() == []
    assert parent.says(Reason.BAD_SIGNAL)


def test_a_child_that_a_person_resumes_goes_on_until_the_next_pause():
    parent = started("eu")
    parent.pause().does()
    assert parent.hears("eu", Status()).does() == []
    assert parent.says(Reason.STOPPING_TARGETS, "Not paused: eu")
    assert parent.pause().does() == ["pause eu"]


def test_a_resume_waits_for_each_childs_answer():
    parent = started("eu us")
    parent.pause().does()
    assert parent.resume().does() == []
    assert parent.hears("eu", status(Reason.PAUSED, **OURS)).hears("us", None).does() == ["resume eu"]
    assert parent.hears("eu", Status()).says(Reason.NO_WORKER, "us")
    assert parent.hears("us", status(Reason.PAUSED, **OURS)).does() == ["resume us"]
    assert parent.says(Reason.RESUMING, "us")


def test_an_old_workers_own_pause_is_neither_replaced_nor_lifted():
    rolling, ours = Status(old_worker=True), status(Reason.PAUSED, old_worker=True, **OURS)
    theirs = status(Reason.PAUSED, old_worker=True, message="Paused: mine.")
    parent = started("a b c d").hears("a", rolling).hears("b", rolling).hears("c", rolling).hears("d", rolling)
    assert parent.pause().does() == []
    assert parent.hears("a", rolling).hears("b", theirs).hears("c", rolling).hears("d", None).does() == ["pause a c d"]
    assert parent.hears("a", ours).hears("c", ours).hears("d", ours).says(Reason.PAUSED)
    parent.resume().hears("a", ours).hears("b", theirs).hears("c", theirs).hears("d", ours)
    assert parent.does() == ["resume a d"]


def test_a_child_that_starts_paused_gets_no_signal_before_its_worker_is_known():
    parent = started("eu", template={"paused": True})
    assert parent.pause().hears("eu", None).does() == []
    assert parent.hears("eu", status(Reason.PAUSED)).does() == ["pause eu"]


def test_cancelled_is_reported_once_every_child_has_ended():
    parent = started("eu us", "asia", onFailure="rollback")
    assert parent.cancel().does() == ["cancel eu us"]
    parent.ends("eu", Reason.CANCELLED).hears("eu", status(Reason.CANCELLED, replaced=1))
    assert parent.hears("us", None).does() == []
    assert parent.says(Reason.NO_WORKER, "cancelled", "queue us")
    assert parent.ends("us", Reason.CANCELLED).hears("us", status(Reason.CANCELLED)).does() == ["done"]
    assert parent.says(Reason.CANCELLED, "Changed, and left so: eu.")


def test_a_child_at_work_is_no_news():
    assert digest(status(Reason.DELAY, updated=2, message="Waiting.")) == digest(Status())
    assert len({digest(each) for each in (Status(), None, status(Reason.PAUSED), status(Reason.PAUSED, **OURS))}) == 4


def test_a_child_that_waits_for_its_window_is_named_with_the_time():
    waiting = status(Reason.OUTSIDE_WINDOW, message="cache-2 waits until Mon 22:00.")
    assert digest(waiting) != digest(Status())
    parent = started("eu us").hears("us", waiting)
    assert parent.says(Reason.ROLLING_WAVE, "waits for us", "OutsideWindow")
    assert [each.message for each in parent.progress.waves[0].targets] == ["", waiting.message]


def test_a_watch_outlasts_a_siblings_end_but_not_a_pause():
    parent = started("eu us")
    before, us = parent.state, parent.row("us")
    assert Watched.is_same(before, parent.ends("eu").hears("us", status(Reason.DELAY)).state, us)
    paused = parent.pause().state
    assert not Watched.is_same(before, paused, us)
    assert not Watched.is_same(paused, paused.but(pause_request=None), us)
