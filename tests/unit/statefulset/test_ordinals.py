"""Slots, delays and timeouts belong to the ordinal, and a rollback is judged by the pods."""

import pytest

from steadyroll.model.keys import SET_PAUSED
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import Revisions
from steadyroll.statefulset.snapshot import Strategy
from tests.unit.statefulset.world import CRASHING, World, new, old, olds, statefulset, zone


def revisions(world):
    return [pod.revision for _, pod in sorted(world.pods.items())]


def test_a_replacement_that_is_scaled_away_and_back_serves_the_whole_delay():
    world = World(statefulset(*olds(3)), delay="12s")
    world.removes()
    world.passes(20)
    world.comes_back("cache-2")
    world.decide()
    world.edit(replicas=2)
    del world.pods["cache-2"]
    world.passes(4)
    assert world.says(Reason.DELAY, "cache-2", "scaled away")
    world.edit(replicas=3)
    world.comes_back("cache-2")
    world.decide()
    world.passes(11)
    assert world.says(Reason.DELAY, "cache-2")
    world.passes(1)
    assert world.removes() == ["cache-1"]


def test_one_that_stays_away_gives_up_its_slot_when_the_delay_is_over():
    world = World(statefulset(*olds(3)), delay="12s")
    world.removes()
    world.edit(replicas=2)
    del world.pods["cache-2"]
    assert world.rolls().reason == Reason.COMPLETED


def test_the_timeout_outlasts_a_replacement_that_keeps_being_recreated():
    world = World(statefulset(*olds(3)), readyTimeout="8s")
    world.removes()
    for _ in range(2):
        world.comes_back("cache-2", ready=False, trouble="Failed")
        assert world.says(Reason.WAITING_FOR_POD)
        world.passes(4)
    world.comes_back("cache-2", ready=False)
    assert world.says(Reason.READY_TIMEOUT, "cache-2")


@pytest.mark.parametrize("replicas", [3, 4], ids=["a drain", "a scale-up"])
def test_a_bad_pod_that_the_rollout_did_not_bring_is_a_stall(replicas):
    world = World(statefulset(*olds(3), replicas=replicas), onStall="rollback")
    world.comes_back(f"cache-{replicas - 1}", **CRASHING)
    assert world.says(Reason.POD_UNAVAILABLE)
    assert world.progress.in_flight == ()
    world.passes(900)
    assert world.rolls(bad=["v2"]).reason == Reason.ROLLED_BACK
    assert revisions(world) == ["v1"] * replicas


def test_a_good_one_serves_the_delay():
    world = World(statefulset(old(), old(), new(ready=False, never_ready=True)), delay="30s")
    world.decide()
    world.turns("cache-2", ready=True)
    assert world.says(Reason.DELAY, "cache-2")


def test_a_bad_pod_in_a_set_that_is_not_being_changed_sets_off_no_rollback():
    world = World(zone("a", *olds(2)), zone("b", new(), new(**CRASHING)), onStall="rollback")
    world.decide()
    world.passes(9000)
    assert world.says(Reason.OTHER_SET_UNAVAILABLE, "b-1")


def drained_below_the_partition(ordered, **spec):
    strategy = Strategy("RollingUpdate", partition=3)
    cache = statefulset(*olds(4), strategy=strategy, update_revision="v1", ordered=ordered)
    world = World(cache, images={"main": "v2"}, **spec)
    assert world.rolls(bad=["v2"]).reason == Reason.WAITING_FOR_POD
    world.comes_back("cache-0", **CRASHING)
    world.decide()
    world.passes(900)
    return world


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("way", ["rollback", "undo", "revert", "revert, then undo"])
def test_going_back_restores_a_pod_below_the_partition(way, ordered):
    world = drained_below_the_partition(ordered, onStall="rollback" if way == "rollback" else "wait")
    if "undo" in way:
        world.cancel()
        assert world.says(Reason.CANCELLED)
        world.start(undo=True)
    if "revert" in way:
        world.edit(update_revision="v1")
    assert world.rolls(bad=["v2"]).reason == (Reason.ROLLED_BACK if way == "rollback" else Reason.COMPLETED)
    assert (revisions(world), world.sets["cache"].strategy.partition) == (["v1"] * 4, 3)
    assert set(world.removed) == {"cache-0", "cache-3"}


def test_a_rollback_names_the_pod_in_maintenance_that_it_leaves():
    world = drained_below_the_partition(False, onStall="rollback")
    world.mark("cache-0")
    assert "but for cache-0" in world.rolls(bad=["v2"]).message
    assert world.progress.skipped == ("cache-0",)


def rolling_back_beside_a_paused_set():
    world = World(zone("a", new(), old()), zone("b", *olds(2)), onStall="rollback", order="ascending")
    world.decide()
    world.comes_back("a-1")
    world.edit("a", annotations={SET_PAUSED: "true"})
    world.rolls(bad=["v2"])
    world.passes(900)
    return world


def test_and_the_pods_of_a_paused_set():
    world = rolling_back_beside_a_paused_set()
    assert "but for a-0 and a-1" in world.rolls(bad=["v2"]).message


def test_a_set_that_is_unpaused_meanwhile_goes_back_too():
    world = rolling_back_beside_a_paused_set()
    assert world.removes() == ["b-0"]
    world.edit("a", annotations={})
    assert world.rolls(bad=["v2"]).reason == Reason.ROLLED_BACK
    assert revisions(world) == ["v1"] * 4


def test_a_pruned_revision_is_not_promised():
    world = World(statefulset(*olds(2)))
    world.rolls()
    world.lookup_results[Revisions] = ("v2",)
    assert world.start(undo=True).says(Reason.NO_FORMER_REVISION, "revisionHistoryLimit")
    assert not world.warns("restored")


def test_a_pause_does_not_hide_a_stall():
    world = World(statefulset(*olds(3)))
    world.rolls(bad=["v2"])
    world.pause()
    world.passes(900)
    assert world.warns("cache-2", "readyTimeout")
    assert (world.progress.phase, world.progress.stall, world.progress.sets[0].pods) == (
        "Paused",
        "ReadyTimeout",
        "oox",
    )


def test_the_signal_restart_replaces_every_pod_that_exists_by_then():
    world = World(statefulset(new(), new()), restart=True)
    world.removes()
    world.passes(5)
    world.comes_back("cache-1")
    world.state = world.state.restarting(world.now)
    assert world.rolls().reason == Reason.COMPLETED
    assert world.removed == ["cache-1", "cache-1", "cache-0"]


def test_a_zone_with_no_old_pod_left_stalls_too():
    world = World(zone("a", new(**CRASHING), new(**CRASHING)), zone("b", *olds(2)))
    world.decide()
    world.decide()
    world.passes(900)
    assert world.says(Reason.READY_TIMEOUT, "a-0")


def test_a_pod_that_fails_in_a_zone_whose_revision_works_is_no_stall():
    world = World(zone("a", new(), new(**CRASHING)), zone("b", *olds(2)), onStall="rollback")
    world.decide()
    world.decide()
    world.passes(900)
    assert world.says(Reason.OTHER_SET_UNAVAILABLE, "a-1")


def test_a_missing_pod_is_explained_by_the_pod_below_the_partition_that_blocks_it():
    partitioned = {"strategy": Strategy("RollingUpdate", partition=1), "ordered": True}
    world = World(statefulset(old(**CRASHING), None, **partitioned))
    assert world.says(Reason.POD_UNAVAILABLE, "cache-0 is not Ready", "below the partition", "describe pod cache-0")


def test_a_restart_with_skips_does_not_promise_that_a_plain_rollout_finishes_it():
    world = World(statefulset(new(), new()), restart=True, maintenance=[0])
    assert "Only another restart" in world.rolls().message
