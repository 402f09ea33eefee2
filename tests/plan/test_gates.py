"""Checkpoints, gates, rollback and undo."""

import math
from datetime import timedelta

import pytest

from steadyroll.model.progress import Phase
from steadyroll.model.questions import Query, Reading, Revisions
from steadyroll.model.reasons import Reason
from tests.plan.world import CRASHING, ROLLING_UPDATE, World, new, old, olds, statefulset, zone


def reads(*values):
    return Reading("ok", tuple((f'{{pod="{number}"}}', value) for number, value in enumerate(values)))


HEALTHY = reads(0.95)


def gated(*sets, reading=HEALTHY, timeout=None, **spec):
    gate = {"prometheus": "hits", "atLeast": 0.9, "atMost": 1, "timeout": timeout}
    world = World(*(sets or [statefulset(*olds(3))]), gates=[gate], **spec)
    world.answers[Query] = reading
    return world


def test_replicas_first_then_a_look_then_the_primary():
    world = World(statefulset(*olds(3)), last=[1], pauseAfter=[2], maxUnavailable=3)
    assert world.rolls().reason == Reason.CHECKPOINT
    assert (world.removed, world.progress.available, world.removes()) == (["cache-2", "cache-0"], 3, [])
    world.resume()
    assert world.rolls().reason == Reason.COMPLETED


def test_the_last_pod_waits_for_the_rest_of_a_wide_window():
    world = World(statefulset(*olds(3)), last=[2], maxUnavailable=3)
    assert world.removes() == ["cache-1", "cache-0"]
    world.comes_back("cache-1")
    assert world.removes() == []


@pytest.mark.parametrize(
    ("marks", "stops"), [([1], [1]), (["25%", "50%"], [2, 3]), ([3, "50%"], [3]), (["100%", 9], []), (["set"], [2, 4])]
)
def test_each_checkpoint_fires_once_and_is_not_overshot(marks, stops):
    world = World(*(zone(name, *olds(2)) for name in "abc"), pauseAfter=marks, maxUnavailable=2)
    seen = []
    while world.rolls().reason == Reason.CHECKPOINT:
        seen.append(len(world.removed))
        world.resume()
    assert (seen, len(world.removed)) == (stops, 6)


def test_a_fix_reaches_a_broken_canary_and_the_look_still_happens():
    world = World(statefulset(*olds(3)), pauseAfter=[1])
    world.rolls(bad={"v2"})
    world.edit(update_revision="v3")
    assert world.rolls().reason == Reason.CHECKPOINT
    assert world.removed == ["cache-2", "cache-2"]


SHUT = {
    "too low": (reads(0.95, 0.5), '0.5 for {pod="1"}, and must be at least 0.9'),
    "too high": (reads(math.inf), "at most 1"),
    "no series": (reads(), "no series"),
    "NaN": (reads(math.nan), "NaN"),
    "an error": (Reading("error", error="no answer"), "no answer"),
}


@pytest.mark.parametrize(("reading", "shown"), SHUT.values(), ids=SHUT)
def test_a_gate_fails_closed_and_is_read_again_after_its_interval(reading, shown):
    world = gated(reading=reading)
    assert world.says(Reason.GATE_FAILING, "hits", shown)
    world.answers[Query] = HEALTHY
    world.passes(29)
    assert world.removes() == []
    world.passes(1)
    assert world.removes() == ["cache-2"]


def test_the_first_reading_after_a_replacement_waits_an_interval():
    world = gated(maxUnavailable=2)
    assert world.removes() == ["cache-2"]
    world.passes(10)
    world.comes_back("cache-2")
    assert world.says(Reason.GATE_INTERVAL).until == world.now + timedelta(seconds=30)


def test_a_gate_holds_the_next_zone_back():
    world = gated(zone("a", old()), zone("b", old()))
    world.removes()
    world.answers[Query] = reads(0.1)
    assert world.rolls().reason == Reason.GATE_FAILING
    assert world.removed == ["a-0"]


@pytest.mark.parametrize("reading", [reads(0), Reading("no address")])
def test_a_gate_never_holds_a_repair(reading):
    assert gated(statefulset(old(**CRASHING), old()), reading=reading).removes() == ["cache-0"]


@pytest.mark.parametrize(
    ("reading", "reason", "cause"),
    [
        (Reading("rejected", error="parse error"), Reason.INVALID_INPUT, "parse error"),
        (Reading("no address"), Reason.NO_PROMETHEUS, "--prometheus"),
    ],
)
def test_a_gate_that_cannot_work_stops_before_any_write(reading, reason, cause):
    world = gated(reading=reading, images={"main": "v3"})
    assert world.says(reason, cause)
    assert (world.patches, world.leases) == ([], {})


@pytest.mark.parametrize(
    ("on_stall", "reason"),
    [("wait", Reason.GATE_TIMEOUT), ("fail", Reason.FAILED_ON_STALL), ("rollback", Reason.ROLLED_BACK)],
)
def test_a_gate_past_its_timeout_is_a_stall(on_stall, reason):
    world = gated(timeout="5m", onStall=on_stall)
    world.removes()
    world.answers[Query] = reads(0.1)
    world.rolls()
    for _ in range(10):
        assert world.says(Reason.GATE_FAILING)
        world.passes(30)
    assert world.rolls().reason == reason
    assert world.removed == ["cache-2"] * (1 + (on_stall == "rollback"))


def stalled(**spec):
    """Pod 3 is on v2 and fine, and pod 2 is on v2 and broken."""
    world = World(statefulset(*olds(4), **spec.pop("fields", {})), onStall="rollback", **spec)
    world.removes()
    world.comes_back("cache-3")
    world.rolls(bad={"v2"})
    world.passes(900)
    return world


def test_a_rollback_replaces_only_what_differs_and_the_broken_first():
    world = stalled(fields={"strategy": ROLLING_UPDATE}, pauseAfter=[3], restart=True)
    assert world.rolls().reason == Reason.ROLLED_BACK
    assert world.removed == ["cache-3", "cache-2", "cache-2", "cache-3"]
    assert (world.progress.phase, world.sets["cache"].strategy) == (Phase.ROLLED_BACK, ROLLING_UPDATE)


def test_a_fix_that_is_pushed_during_a_rollback_stays():
    world = stalled()
    world.removes()
    world.edit(update_revision="v3")
    world.rolls(bad={"v3"})
    world.passes(1000)
    assert world.says(Reason.READY_TIMEOUT)
    assert world.sets["cache"].update_revision == "v3"
    world.edit(update_revision="v4")
    assert world.rolls().reason == Reason.COMPLETED


def test_gitops_putting_the_bad_template_back_ends_the_rollout():
    world = stalled()
    world.removes()
    world.edit(update_revision="v2", managers={"template": ("flux",)})
    assert world.says(Reason.CHANGE_REVERTED, "flux")


def test_a_restart_has_nothing_to_roll_back_to():
    world = World(statefulset(new(), new()), restart=True, onStall="rollback")
    world.rolls(bad={"v2"})
    world.passes(900)
    assert world.says(Reason.NO_FORMER_REVISION)


def test_a_deferred_rollout_goes_back_to_the_revision_that_it_proved():
    world = World(statefulset(*olds(3)), maintenance=[0], waitForMaintenance=True, onStall="rollback")
    world.rolls()
    world.edit(update_revision="v3")
    world.rolls(bad={"v3"})
    world.passes(900)
    world.rolls()
    assert world.sets["cache"].update_revision == "v2"


def test_undo_goes_back_one_rollout_and_only_once():
    world = World(statefulset(*olds(2)))
    world.rolls()
    world.start(images={"main": "v3"}).rolls()
    assert world.start(undo=True).rolls().reason == Reason.COMPLETED
    assert {pod.revision for pod in world.pods.values()} == {"v2"}
    assert world.start(undo=True).says(Reason.NO_FORMER_REVISION)


def test_undo_finishes_a_rollback_that_was_cut_short():
    world = stalled()
    world.removes()
    assert world.start(undo=True).rolls().reason == Reason.COMPLETED
    assert {pod.revision for pod in world.pods.values()} == {"v1"}


def test_undo_after_another_driver_takes_the_previous_revision():
    world = World(statefulset(new(), new()), undo=True)
    assert world.says(Reason.NO_FORMER_REVISION)
    world.answers[Revisions] = ("v0", "v1", "v2")
    world.start(undo=True).rolls()
    assert {pod.revision for pod in world.pods.values()} == {"v1"}
