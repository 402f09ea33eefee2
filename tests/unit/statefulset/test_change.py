"""`Progress.change`."""

from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import TemplateChange
from tests.unit.statefulset.world import World, new, olds, statefulset, zone


class Described(World):
    def _answer(self, lookup):
        described = isinstance(lookup, TemplateChange)
        return (f"main: {lookup.before} -> {lookup.after}",) if described else super()._answer(lookup)


def test_it_is_known_before_the_images_are_written_and_after_the_last_pod():
    built = statefulset(*olds(2), update_revision="v1", images={"main": "v1"})
    world = Described(built, images={"main": "v2"}, paused=True)
    world.says(Reason.PAUSED)
    assert world.progress.change == "main: v1 -> v2"
    world.resume()
    assert (world.rolls().reason, world.progress.change) == (Reason.COMPLETED, "main: v1 -> v2")
    assert (world.start(undo=True).rolls().reason, world.progress.change) == (Reason.COMPLETED, "main: v2 -> v1")
    world.start().rolls()
    assert world.progress.change is None


def test_a_rollback_keeps_the_release_that_it_took_back():
    world = Described(statefulset(*olds(2)), onStall="rollback")
    world.rolls(bad={"v2"})
    world.passes(3600)
    assert (world.rolls().reason, world.progress.change) == (Reason.ROLLED_BACK, "main: v1 -> v2")


def test_it_follows_a_template_that_changes_midway():
    world = Described(statefulset(*olds(3)), restart=True)
    world.comes_back(*world.removes())
    world.edit(update_revision="v3")
    world.rolls()
    assert world.progress.change == "main: v1 -> v3; restart"


def test_the_sets_of_a_group_are_named_only_where_they_differ():
    for other, change in ((olds(1), "main: v1 -> v2"), ([new()], "a (main: v1 -> v2)")):
        world = Described(zone("a", *olds(1)), zone("b", *other))
        world.rolls()
        assert world.progress.change == change
