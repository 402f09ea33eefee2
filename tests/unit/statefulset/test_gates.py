"""Checkpoints, gates, rollback and undo."""

import math
from datetime import timedelta

import pytest

from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import Query, Reading, Revisions
from steadyroll.statefulset.steps import Remove
from tests.unit.statefulset.world import CRASHING, ROLLING_UPDATE, World, new, old, olds, statefulset, zone


def reads(*values):
    return Reading("ok", tuple((f'{{pod="{number}"}}', value) for number, value in enumerate(values)))


HEALTHY = reads(0.95)


def gated(*sets, reading=HEALTHY, timeout=None, **spec):
    gate = {"prometheus": "hits", "atLeast": 0.9, "atMost": 1, "timeout": timeout}
    world = World(*(sets or [statefulset(*olds(3))]), gates=[gate], **spec)
    world.lookup_results[Query] = reading
    return world


def test_replicas_first_then_a_look_then_the_primary():
    world = World(statefulset(*olds(3)), last=[1], pauseAfter=[2], maxUnavailable=3)
    assert world.rolls().reason == Reason.CHECKPOINT
    assert "resume" in world.progress.message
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
    world.lookup_results[Query] = HEALTHY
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
    world.lookup_results[Query] = reads(0.1)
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
    world.lookup_results[Query] = reads(0.1)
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


def test_a_stalled_restart_does_not_advise_undoing_the_release_before():
    world = World(statefulset(*olds(2)))
    world.rolls()
    world.start(restart=True, onStall="rollback").rolls(bad={"v2"})
    world.passes(900)
    assert world.says(Reason.NO_FORMER_REVISION, "There is no former revision to roll back to.")


def cut_short_at_its_last_pod():
    world = World(statefulset(*olds(2)))
    world.removes()
    world.comes_back("cache-1")
    world.removes()
    world.comes_back("cache-0", ready=False)
    world.decide()
    world.cancel()
    assert world.says(Reason.CANCELLED)
    return world


def test_a_successor_does_not_roll_back_a_release_that_has_served_for_a_month():
    world = cut_short_at_its_last_pod()
    world.turns("cache-0", ready=True)
    world.passes(30 * 86400)
    world.turns("cache-0", **CRASHING)
    world.start(onStall="rollback").rolls()
    world.passes(900)
    assert world.rolls().reason == Reason.NO_FORMER_REVISION
    assert (world.sets["cache"].update_revision, len(world.removed)) == ("v2", 2)


def test_a_successor_names_the_undo_of_a_release_that_was_cut_short_at_its_last_pod():
    world = cut_short_at_its_last_pod()
    world.turns("cache-0", **CRASHING)
    world.start(onStall="rollback").rolls()
    world.passes(900)
    assert world.says(Reason.NO_FORMER_REVISION, "An undo takes back the last change of cache.")
    assert world.start(undo=True).rolls().reason == Reason.COMPLETED
    assert {pod.revision for pod in world.pods.values()} == {"v1"}


def test_a_rollback_names_a_set_that_an_earlier_rollout_changed():
    world = World(zone("a", old()), zone("b", *olds(2)))
    world.removes()
    world.comes_back("a-0")
    world.rolls(bad={"v2"})
    world.start(onStall="rollback").rolls(bad={"v2"})
    world.passes(900)
    ending = world.rolls()
    assert ending.reason == Reason.ROLLED_BACK
    assert "The rollback leaves out a," in ending.message
    assert world.pods["a-0"].revision == "v2"
    assert world.start(undo=True).says(Reason.NO_FORMER_REVISION)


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
    world.lookup_results[Revisions] = ("v2",)
    assert world.says(Reason.NO_FORMER_REVISION)
    world.lookup_results[Revisions] = ("v0", "v1", "v2")
    world.start(undo=True).rolls()
    assert {pod.revision for pod in world.pods.values()} == {"v1"}


def fails_for(world, seconds):
    """Every reading in that time leaves the gate shut, and short of its timeout."""
    for _ in range(seconds // 30):
        assert world.says(Reason.GATE_FAILING)
        world.passes(30)


def test_a_gates_timeout_starts_again_once_it_has_passed():
    world = gated(reading=reads(0.1), timeout="5m")
    fails_for(world, 270)
    world.lookup_results[Query] = HEALTHY
    # No removal lands, which would end the count by itself.
    assert isinstance(world.decide(), Remove)
    world.lookup_results[Query] = reads(0.1)
    fails_for(world, 300)
    assert world.says(Reason.GATE_TIMEOUT)


@pytest.mark.parametrize(("pause", "left"), [(30, 0), (3600, 300)], ids=["a short one counts", "a long one does not"])
def test_a_gates_timeout_and_a_pause(pause, left):
    world = gated(reading=reads(0.1), timeout="5m", onStall="fail")
    fails_for(world, 270)
    world.pause()
    world.passes(pause)
    assert world.says(Reason.PAUSED)
    world.resume()
    fails_for(world, left)
    assert world.says(Reason.FAILED_ON_STALL)


def test_a_gate_does_not_get_the_timeout_of_another_with_the_same_query():
    floor, aim = {"prometheus": "hits", "atLeast": 0.5, "timeout": "1m"}, {"prometheus": "hits", "atLeast": 0.9}
    world = World(statefulset(*olds(3)), gates=[floor, aim], onStall="fail")
    world.lookup_results[Query] = reads(0.7)
    for _ in range(20):
        assert world.says(Reason.GATE_FAILING, "at least 0.9")
        world.passes(15)
    world.lookup_results[Query] = reads(0.1)
    fails_for(world, 60)
    assert world.says(Reason.FAILED_ON_STALL, "at least 0.5")


def test_a_fix_gets_the_whole_timeout_of_a_gate():
    world = gated(timeout="5m", onStall="rollback")
    world.removes()
    world.lookup_results[Query] = reads(0.1)
    world.rolls()
    fails_for(world, 270)
    world.edit(update_revision="v3")
    world.comes_back("cache-2")
    fails_for(world, 300)
    assert world.rolls().reason == Reason.ROLLED_BACK


def test_a_fix_gets_the_whole_ready_timeout():
    world = stalled()
    world.edit(update_revision="v3")
    world.turns("cache-2", terminating=True)
    assert world.rolls().reason == Reason.COMPLETED
    assert {pod.revision for pod in world.pods.values()} == {"v3"}


@pytest.mark.parametrize("pushed", ["while deferred", "before"])
def test_a_template_that_follows_an_undo_is_gated(pushed):
    world = gated(statefulset(new(), new(), new()), reading=reads(0), undo=True, maintenance=0, waitForMaintenance=True)
    world.lookup_results[Revisions] = ("v1", "v2")
    if pushed == "before":
        world.removes()
        world.edit(update_revision="v3")
        world.lookup_results[Query] = HEALTHY
    assert world.rolls().reason == Reason.IN_MAINTENANCE
    world.lookup_results[Query] = reads(0)
    if pushed == "before":
        world.unmark("cache-0")
    else:
        world.edit(update_revision="v3")
    assert world.rolls().reason == Reason.GATE_FAILING


def test_a_rollback_does_not_take_a_change_to_another_set_through_the_gate():
    world = gated(zone("a", old(), old()), zone("b", new(), new()), onStall="rollback")
    world.rolls(bad={"v2"})
    world.passes(900)
    world.lookup_results[Query] = reads(0)
    assert world.removes() == ["a-1"]
    world.edit("b", update_revision="v3")
    assert world.rolls().reason == Reason.GATE_FAILING
    assert world.removed == ["a-1", "a-1"]


@pytest.mark.parametrize("ordered", [True, False], ids=["is not recreated", "needs a fix"])
def test_a_checkpoint_does_not_wait_for_a_canary_that_waits_for_a_repair(ordered):
    world = World(statefulset(*olds(3), ordered=ordered), pauseAfter=[1])
    world.removes()
    world.turns("cache-0", **CRASHING)
    world.rolls(bad={"v2"})
    world.edit(update_revision="v3")
    assert world.rolls().reason == Reason.CHECKPOINT
    world.resume()
    assert world.rolls().reason == Reason.COMPLETED


@pytest.mark.parametrize("deferred", [False, True], ids=["closed", "deferred, then cancelled"])
def test_a_skipped_pod_does_not_take_undo_two_releases_back(deferred):
    world = World(statefulset(*olds(3)), maintenance=[0], waitForMaintenance=deferred)
    world.rolls()
    if deferred:
        world.cancel()
        world.rolls()
    world.start(images={"main": "v3"}).rolls()
    world.start(undo=True).rolls()
    assert {pod.revision for pod in world.pods.values()} == {"v2"}


def test_a_gate_that_holds_a_scale_down_past_its_timeout_is_a_stall():
    cache = statefulset(new(ready=False), new(), new(), replicas=2, ordered=True)
    world = gated(cache, reading=reads(0.1), timeout="30s", onStall="fail", maintenance=[0])
    assert world.says(Reason.GATE_FAILING)
    world.passes(30)
    assert world.says(Reason.FAILED_ON_STALL)
