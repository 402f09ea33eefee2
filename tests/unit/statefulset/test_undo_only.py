"""What a rollout says of the images that it wrote, and an undo that takes back that change alone."""

import pytest

from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import Revisions
from steadyroll.waves.state import Status
from tests.unit.statefulset.world import World, new, olds, statefulset, zone

CHANGE = {"cache": {"before": "v1", "after": "v2"}}


def on_v1(build=statefulset, *name):
    return build(*name, *olds(2), update_revision="v1", images={"main": "v1"})


def released():
    world = World(on_v1(), images={"main": "v2"})
    world.lookup_results[Revisions] = ("v0", "v1", "v2")
    assert world.rolls().reason == Reason.COMPLETED
    return world


def revisions(world):
    return {pod.revision for pod in world.pods.values()} | {world.sets["cache"].update_revision}


def test_the_revision_before_is_reported_only_once_the_images_are_written():
    world = World(on_v1(), images={"main": "v2"}, paused=True)
    world.says(Reason.PAUSED)
    assert world.progress.sets[0].revision_before is None
    world.resume()
    world.rolls()
    assert world.progress.sets[0].revision_before == "v1"
    assert not world.progress.sets[0].had_images


def test_a_parent_takes_the_ending_of_a_set_that_is_new_and_has_no_revision_yet():
    progress = released().progress
    recreated = progress.model_copy(update={"sets": (progress.sets[0].model_copy(update={"revision": ""}),)})
    assert Status.of(recreated).changes["cache"].model_dump(exclude_none=True) == {"before": "v1"}


def test_a_set_that_had_the_images_reports_none():
    world = World(statefulset(*olds(2), images={"main": "v2"}), images={"main": "v2"})
    world.rolls()
    assert (world.progress.replaced, world.progress.sets[0].revision_before) == (2, None)
    assert world.progress.sets[0].had_images


@pytest.mark.parametrize("change", [CHANGE, {"cache": {"before": "v1"}}])
def test_the_named_change_is_taken_back_once(change):
    world = released()
    for removed in (4, 4):
        assert world.start(undo=True, undoOnly=change).rolls().reason == Reason.COMPLETED
        assert (revisions(world), len(world.removed)) == ({"v1"}, removed)


def test_images_that_no_pod_got_are_taken_back_without_a_removal():
    world = World(statefulset(*olds(2)), undo=True, undoOnly={"cache": {"before": "v1"}})
    world.lookup_results[Revisions] = ("v0", "v1", "v2")
    assert world.rolls().reason == Reason.COMPLETED
    assert (revisions(world), world.removed) == ({"v1"}, [])


@pytest.mark.parametrize("history", [("v1", "v2", "v3"), ("v2", "v1", "v3")], ids=["a fix", "an undo, then a fix"])
def test_a_template_that_was_changed_again_stays(history):
    world = released()
    world.edit(update_revision="v3")
    world.lookup_results[Revisions] = history
    world.start(undo=True, undoOnly=CHANGE).says(Reason.NO_FORMER_REVISION, "cache", "changed again")
    assert (world.sets["cache"].update_revision, len(world.removed)) == ("v3", 2)


def test_a_revision_that_the_pods_never_ran_is_not_restored():
    world = World(statefulset(new(), new(), current_revision="v2"), undo=True, undoOnly=CHANGE)
    world.lookup_results[Revisions] = ("v1", "v2")
    world.says(Reason.NO_FORMER_REVISION, "not known to have run")
    assert world.patches == []


def test_the_other_sets_of_a_group_stay():
    world = World(on_v1(zone, "a"), on_v1(zone, "b"), images={"main": "v2"})
    world.lookup_results[Revisions] = ("v1", "v2")
    world.rolls()
    assert world.start(undo=True, undoOnly={"b": CHANGE["cache"]}).rolls().reason == Reason.COMPLETED
    assert {name: pod.revision for name, pod in world.pods.items()} == {
        "a-0": "v2",
        "a-1": "v2",
        "b-0": "v1",
        "b-1": "v1",
    }
