"""Under OrderedReady, Kubernetes creates no pod above one that is down."""

import pytest

from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import CreationRefusal
from steadyroll.statefulset.steps import Create
from tests.unit.statefulset.world import CRASHING, World, new, old, olds, statefulset

DOWN = old(ready=False)


def ordered(*pods, **fields):
    return statefulset(*pods, ordered=True, **fields)


def test_pods_above_one_in_maintenance_are_created():
    world = World(ordered(old(), DOWN, *olds(3)), maintenance=[1])
    assert world.rolls().reason == Reason.PODS_SKIPPED
    assert world.removed == ["cache-4", "cache-3", "cache-2", "cache-0"]
    assert world.created == ["cache-4", "cache-3", "cache-2"]


def test_no_pod_is_removed_above_a_stranger_that_is_down():
    world = World(ordered(new(ready=False), *olds(2)), maxUnavailable=3)
    assert world.says(Reason.WOULD_NOT_BE_RECREATED, "cache-2", "cache-0", "maintenance")


def test_nor_with_creation_off():
    world = World(ordered(DOWN, old()), maintenance=[0], createBlockedPods=False)
    assert world.says(Reason.WOULD_NOT_BE_RECREATED, "createBlockedPods")


def test_nor_when_the_dry_run_fails():
    world = World(ordered(DOWN, old()), maintenance=[0])
    world.lookup_results[CreationRefusal] = "exceeded quota"
    assert world.says(Reason.WOULD_NOT_BE_RECREATED, "exceeded quota")


def test_a_wide_window_does_not_strand_a_higher_pod():
    world = World(ordered(*olds(4)), maxUnavailable=2)
    assert world.removes() == ["cache-3", "cache-2"]
    world.comes_back("cache-2")
    assert world.removes() == []
    world.comes_back("cache-3", ready=False)
    assert world.removes() == ["cache-1"]


def test_a_pod_that_a_broken_one_holds_back_does_not_hold_back_its_repair():
    world = World(ordered(*olds(3)))
    world.removes()
    world.turns("cache-0", **CRASHING)
    del world.pods["cache-2"]
    assert world.removes() == ["cache-0"]
    assert world.rolls().reason == Reason.COMPLETED


STOPS = {
    "paused": (World.pause, Reason.PAUSED),
    "cancelled": (World.cancel, Reason.CANCELLED),
    "released": (lambda world: world.start(release=True), Reason.RELEASED),
    "succeeded": (lambda world: world.start(createBlockedPods=False), Reason.POD_UNAVAILABLE),
}


@pytest.mark.parametrize(("stop", "reason"), STOPS.values(), ids=STOPS)
def test_an_owed_pod_is_created_whatever_happens(stop, reason):
    world = World(ordered(DOWN, old(), old()), maintenance=[0])
    assert world.removes() == ["cache-2"]
    stop(world)
    assert world.rolls().reason == reason
    assert (world.created, world.removed) == (["cache-2"], ["cache-2"])


def refused_owed_pod(**spec):
    world = World(ordered(DOWN, old()), maintenance=[0], **spec)
    assert world.removes() == ["cache-1"]
    del world.pods["cache-1"]
    world.is_refused("exceeded quota")
    assert world.says(Reason.REQUEST_REFUSED, "cache-1", "exceeded quota")
    world.passes(3600)
    return world


def test_an_owed_pod_that_is_refused_stalls_and_is_still_tried():
    world = refused_owed_pod()
    assert isinstance(world.decide(), Create)
    assert (world.progress.phase, "exceeded quota" in world.progress.message) == ("Stalled", True)


def test_it_fails_the_rollout_if_on_stall_says_so():
    world = refused_owed_pod(onStall="fail")
    assert world.says(Reason.FAILED_ON_STALL, "cache-1")
    assert "will not recreate cache-1" in world.progress.warnings[0]


def test_a_rollback_creates_it_on_the_former_revision():
    world = refused_owed_pod(onStall="rollback")
    assert world.rolls().reason == Reason.ROLLED_BACK
    assert (world.created, world.pods["cache-1"].revision) == (["cache-1"], "v1")


def test_a_cancel_that_cannot_create_ends_and_says_what_is_owed():
    world = World(ordered(DOWN, old()), maintenance=[0])
    world.removes()
    del world.pods["cache-1"]
    world.is_refused("exceeded quota")
    assert world.says(Reason.REQUEST_REFUSED, "exceeded quota")
    world.cancel()
    assert world.says(Reason.CANCELLED)
    assert any("will not recreate cache-1" in warning for warning in world.progress.warnings)
    assert isinstance(world.start(release=True).decide(), Create)


def test_a_blocked_scale_up_is_finished_in_order():
    world = World(ordered(new(), new(ready=False), new(), replicas=5), maintenance=[1])
    world.rolls()
    assert (world.created, world.removed, world.progress.available) == (["cache-3", "cache-4"], [], 4)


def test_a_blocked_scale_down_is_finished_one_pod_at_a_time():
    world = World(ordered(new(), new(ready=False), *[new()] * 3, replicas=3), maintenance=[1])
    assert world.removes() == ["cache-4"]
    assert world.says(Reason.WAITING_FOR_POD, "cache-4")
    assert world.rolls().reason == Reason.NOTHING_TO_DO
    assert world.removed == ["cache-4", "cache-3"]


SCALING_BLOCKED = {
    "up, with creation off": ({"replicas": 4}, {"createBlockedPods": False}, "createBlockedPods"),
    "down, with creation off": ({"replicas": 2}, {"createBlockedPods": False}, "createBlockedPods"),
    "down, where claims would go": (
        {"replicas": 2, "deletes_claims_when_scaled": True, "claim_templates": ("data",)},
        {},
        "whenScaled",
    ),
}


@pytest.mark.parametrize(("fields", "spec", "way_out"), SCALING_BLOCKED.values(), ids=SCALING_BLOCKED)
def test_scaling_stays_blocked(fields, spec, way_out):
    world = World(ordered(new(ready=False), new(), new(), **fields), maintenance=[0], **spec)
    assert world.says(Reason.SCALING_BLOCKED, "cache-0", way_out)


def test_a_scale_down_that_nothing_blocks_is_left_to_kubernetes():
    assert World(ordered(new(), new(), new(), replicas=2)).says(Reason.NOTHING_TO_DO)
