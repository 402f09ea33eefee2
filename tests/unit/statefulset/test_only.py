"""`only`: the chosen pods, with every safeguard, and no other."""

import pytest

from steadyroll.model.base import InputError
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import StatefulSetSpec
from tests.unit.statefulset.world import CRASHING, ROLLING_UPDATE, World, new, old, olds, statefulset, zone

UPDATED = [new()] * 4


@pytest.mark.parametrize("only", [[], None, "", [""], [" "], "1,", {}, False])
def test_an_empty_list_never_means_all(only):
    with pytest.raises(InputError, match="only: "):
        StatefulSetSpec.parse({"name": "cache", "restart": True, "only": only})


@pytest.mark.parametrize("only", [[1, 9], ["other-1"]])
def test_a_pod_that_does_not_exist_fails_before_any_write(only):
    world = World(statefulset(*olds(2)), only=only, images={"main": "v3"})
    world.says(Reason.INVALID_INPUT, "only: ", "has no pod")
    assert (world.patches, world.leases) == ([], {})


def test_it_cannot_stand_in_an_annotation():
    World(statefulset(old(), annotations={"steadyroll/spec": "only: [0]"})).says(Reason.UNREADABLE_SETTING, "only")


def test_a_restart_replaces_the_chosen_pods_and_hands_the_set_back():
    world = World(statefulset(*UPDATED, strategy=ROLLING_UPDATE), restart=True, only=[0, 2])
    assert not world.warns("OnDelete")
    assert world.rolls().reason == Reason.COMPLETED
    assert (world.removed, world.sets["cache"].strategy) == (["cache-2", "cache-0"], ROLLING_UPDATE)
    assert world.progress.change == "restart, only cache-0 and cache-2"


def test_a_set_with_other_outdated_pods_stays_on_delete_and_says_so_first():
    built = statefulset(*olds(3), strategy=ROLLING_UPDATE, update_revision="v1")
    world = World(built, images={"main": "v2"}, only=[1], paused=True)
    assert world.warns("will stay on OnDelete", "cache-0 and cache-2")
    assert world.patches == []
    world.resume()
    end = world.rolls()
    assert (end.reason, world.removed, world.progress.skipped) == (Reason.PODS_SKIPPED, ["cache-1"], ())
    assert "cache-0 and cache-2" in end.message
    assert world.sets["cache"].taken_over
    assert world.start().rolls().reason == Reason.COMPLETED
    assert world.sets["cache"].strategy == ROLLING_UPDATE


def test_kubernetes_is_not_stopped_if_no_chosen_pod_is_outdated():
    world = World(statefulset(old(), new(), strategy=ROLLING_UPDATE), only=[1])
    world.says(Reason.PODS_SKIPPED, "cache-0")
    assert world.patches == []


def test_another_pod_that_is_broken_counts_and_is_not_repaired():
    world = World(statefulset(old(**CRASHING), old(), old()), only=[2])
    world.passes(3600)
    assert "replaced only after" not in world.says(Reason.POD_UNAVAILABLE, "cache-0").message
    world.mark("cache-0")
    assert world.rolls().reason == Reason.PODS_SKIPPED
    assert (world.removed, world.progress.skipped) == (["cache-2"], ())


def test_a_broken_pod_of_an_earlier_release_blocks_and_is_named():
    world = World(statefulset(*olds(3)))
    world.rolls(bad={"v2"})
    world.cancel()
    world.decide()
    world.start(images={"main": "v3"}, only=[0]).says(Reason.POD_UNAVAILABLE, "cache-2", "choose it too")


def test_an_undo_says_first_that_the_set_stays_on_delete():
    world = World(statefulset(*UPDATED, strategy=ROLLING_UPDATE), undo=True, only=[1], paused=True)
    assert world.warns("will stay on OnDelete", "cache-0, cache-2 and cache-3")


@pytest.mark.parametrize("down", [{"ready": False}, CRASHING])
def test_it_ends_though_another_pod_is_down(down):
    world = World(statefulset(new(**down), old()), only=[1], maxUnavailable=2, onStall="rollback")
    assert world.rolls().reason == Reason.COMPLETED
    assert world.progress.warnings == ("Pods that were not chosen (only) are unavailable: cache-0.",)


def test_it_finishes_no_scale_down():
    built = statefulset(new(ready=False), new(), new(), replicas=2, ordered=True)
    world = World(built, restart=True, only=[1], maintenance=[0])
    world.rolls()
    assert world.removed == ["cache-1"]


def test_in_a_group_another_zone_still_holds_it_back():
    world = World(zone("a", new()), zone("b", new(ready=False)), restart=True, only=["a-0"])
    world.says(Reason.OTHER_SET_UNAVAILABLE, "b-0")


def test_a_checkpoint_counts_the_chosen_pods():
    world = World(statefulset(*UPDATED), restart=True, only=[0, 1], pauseAfter=["50%"])
    assert (world.rolls().reason, world.removed) == (Reason.CHECKPOINT, ["cache-1"])


def test_a_restart_that_stalls_is_not_rolled_back_to_another_pods_revision():
    world = World(statefulset(old(), new()), restart=True, only=[1], onStall="rollback")
    world.rolls(bad={"v2"})
    world.passes(3600)
    world.says(Reason.NO_FORMER_REVISION)
    assert world.sets["cache"].update_revision == "v2"


def test_a_canary_proves_no_revision_and_can_be_undone():
    world = World(statefulset(*olds(3)), only=[2])
    world.rolls()
    world.edit(update_revision="v3")
    world.start(onStall="rollback").rolls(bad={"v3"})
    world.passes(3600)
    assert world.rolls(bad={"v3"}).reason == Reason.ROLLED_BACK
    assert {pod.revision for pod in world.pods.values()} == {"v1"}

    world = World(statefulset(*olds(3)), only=[2])
    world.rolls()
    assert world.start(undo=True).rolls().reason == Reason.COMPLETED
    assert (world.removed, world.sets["cache"].update_revision) == (["cache-2", "cache-2"], "v1")


def test_a_bad_canary_after_another_goes_back_to_what_the_rest_runs():
    world = World(statefulset(*olds(3)), only=[2])
    world.rolls()
    world.start(images={"main": "v3"}, only=[2], onStall="rollback").rolls(bad={"v3"})
    world.passes(3600)
    assert world.rolls(bad={"v3"}).reason == Reason.ROLLED_BACK
    assert world.sets["cache"].update_revision == "v1"


def test_a_rollback_takes_the_images_out_of_a_set_with_no_chosen_pod():
    world = World(zone("a", old()), zone("b", old()), images={"main": "v3"}, only=["a-0"], onStall="rollback")
    world.rolls(bad={"v3"})
    world.passes(3600)
    assert world.rolls(bad={"v3"}).reason == Reason.ROLLED_BACK
    assert [sts.update_revision for sts in world.sets.values()] == ["v1", "v1"]


def test_the_watcher_is_not_told_that_someone_elses_change_was_handled():
    world = World(statefulset(*UPDATED, labels={"steadyroll/auto": "true"}), restart=True, only=[0])
    world.removes()
    world.edit(update_revision="v3")
    assert world.rolls().reason == Reason.PODS_SKIPPED
    assert world.leases["steadyroll-statefulset-cache"].record.sets["cache"].change is None
