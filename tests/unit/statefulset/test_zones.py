"""Groups: one set at a time."""

from datetime import timedelta

import pytest

from steadyroll.model.reasons import Reason
from tests.unit.statefulset.world import (
    CRASHING,
    MISSING,
    ROLLING_UPDATE,
    World,
    disruption_budget,
    new,
    old,
    olds,
    zone,
)

PAUSED = {"grafana.com/rollout-paused": "true"}
UNREADY = old(ready=False)

FIRST_REMOVAL = {
    "both outdated": (olds(3), olds(3), {}, ["a-2", "a-1"]),
    "a is updated": ([new()] * 3, olds(3), {}, ["b-2", "b-1"]),
    "a pod of b is unready, so b goes first": (olds(3), [UNREADY, old(), old()], {}, ["b-2"]),
    "a pod is unready in each": ([UNREADY, old(), old()], [UNREADY, old(), old()], {}, []),
    "a broken pod is still repaired then": ([old(**CRASHING), old(), old()], [UNREADY, old(), old()], {}, ["a-0"]),
    "a pod of b is terminating": (olds(3), [new(terminating=True), new(), new()], {}, []),
    "a pod of b is missing": (olds(3), [MISSING, new(), new()], {}, []),
    "a has no pods at all": ([MISSING] * 3, olds(3), {}, []),
    "a is paused and healthy": (olds(3), olds(3), PAUSED, ["b-2", "b-1"]),
    "a is paused and has a pod down": ([old(**CRASHING), old(), old()], olds(3), PAUSED, []),
    "a has no replicas": ([], olds(3), {}, ["b-2", "b-1"]),
}


@pytest.mark.parametrize(("a", "b", "annotations", "removed"), FIRST_REMOVAL.values(), ids=FIRST_REMOVAL)
def test_first_removal_with_a_budget_of_two(a, b, annotations, removed):
    assert World(zone("b", *b), zone("a", *a, annotations=annotations), maxUnavailable=2).removes() == removed


def test_each_set_has_its_own_budget_and_delay():
    a = zone("a", *olds(2), annotations={"rollout-max-unavailable": "2"})
    world = World(a, zone("b", *olds(2), labels={"rollout-delay": "1m"}))
    assert world.removes() == ["a-1", "a-0"]
    world.rolls()
    assert [(each.max_unavailable, each.delay.seconds) for each in world.progress.sets] == [(2, 0), (1, 60)]
    assert world.removed == ["a-1", "a-0", "b-1", "b-0"]


@pytest.mark.parametrize(
    ("fields", "spec", "seconds"),
    [({}, {"setDelay": 5}, 5), ({}, {"delay": 30}, 30), ({"min_ready": timedelta(seconds=9)}, {"setDelay": 5}, 14)],
)
def test_the_next_zone_waits(fields, spec, seconds):
    world = World(zone("a", old(), **fields), zone("b", old()), zone("c", old()), **spec)
    world.removes()
    world.passes(3)
    world.comes_back("a-0")
    world.decide()
    world.passes(seconds - 0.01)
    assert world.removes() == []
    world.passes(1.01)
    assert world.removes() == ["b-0"]


def test_a_zone_is_not_repaired_onto_a_revision_that_stalls_another():
    world = World(zone("a", *olds(2)), zone("b", *olds(2)))
    world.rolls(bad={"v2"})
    world.turns("b-0", **CRASHING)
    world.passes(900)
    assert world.says(Reason.READY_TIMEOUT, "a-1", "kubectl delete pod b-0")
    for name in "ab":
        world.edit(name, update_revision="v1")
    assert world.removes() == ["a-1"]


def test_one_disruption_budget_over_all_zones_is_named():
    world = World(*(zone(name, *olds(3), annotations={"rollout-max-unavailable": "50"}) for name in "ab"))
    world.pdbs = (disruption_budget("ingesters"),)
    assert world.removes() == ["a-2"]
    assert world.warns("ingesters", "removal: delete")


def test_a_rollout_of_one_set_waits_for_the_others_and_shares_their_lease():
    world = World(zone("a", *olds(2)), zone("b", UNREADY), name="a")
    assert world.says(Reason.OTHER_SET_UNAVAILABLE, "b-0")
    world.turns("b-0", ready=True)
    assert world.rolls().reason == Reason.COMPLETED
    assert (world.removed, list(world.leases)) == (["a-1", "a-0"], ["steadyroll-group-zones"])


def test_a_pod_down_for_maintenance_blocks_the_other_zones():
    world = World(zone("a", *olds(2)), zone("b", UNREADY, old()), maintenance=["b-0"])
    assert world.rolls().reason == Reason.OTHER_SET_UNAVAILABLE
    assert world.removed == ["b-1"]


def test_a_set_that_joins_waits_for_the_one_under_way():
    world = World(zone("b", *olds(2)))
    world.removes()
    world.comes_back("b-1")
    world.add(zone("a", old()))
    world.rolls()
    assert world.removed == ["b-1", "b-0", "a-0"]


def test_a_set_that_leaves_is_rolled_no_further_but_its_pod_is_waited_for():
    world = World(zone("a", *olds(2)), zone("b", old()))
    world.removes()
    world.edit("a", labels={})
    assert world.says(Reason.WAITING_FOR_POD, "a-1")
    assert world.rolls().reason == Reason.COMPLETED
    assert world.removed == ["a-1", "b-0"]


def test_every_set_is_taken_over_before_any_pod_goes():
    world = World(*(zone(name, old(), strategy=ROLLING_UPDATE) for name in "ab"))
    world.removes()
    assert all(sts.taken_over for sts in world.sets.values())


def test_the_brake_on_any_member_pauses_all():
    world = World(zone("a", old()), zone("b", old(), annotations={"steadyroll/paused": "true"}), name="a")
    assert world.says(Reason.PAUSED_BY_ANNOTATION, "b has")


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        ("delay: 5s", "delay: 6s", "a and b disagree on delay"),
        ("", "last: [0]", "ambiguous"),
        ("", "[1", "StatefulSet b"),
    ],
)
def test_specs_that_cannot_be_used(a, b, cause):
    sets = (zone(name, old(), annotations={"steadyroll/spec": spec}) for name, spec in (("a", a), ("b", b)))
    assert World(*sets).says(Reason.UNREADABLE_SETTING, cause)


def test_specs_that_mean_the_same_agree():
    specs = (("a", "delay: 60"), ("b", '{"delay": "1m", "order": "ascending"}'))
    world = World(*(zone(name, *olds(2), annotations={"steadyroll/spec": spec}) for name, spec in specs))
    assert world.removes() == ["a-0"]


def test_a_rollout_by_the_watcher_leaves_sets_without_the_label_alone():
    world = World(zone("a", old()), zone("b", old(), labels={"steadyroll/auto": "true"}), auto=True)
    assert world.rolls().reason == Reason.PODS_SKIPPED
    assert world.removed == ["b-0"]
    assert world.warns("a is not rolled")


def test_maintenance_in_a_siblings_spec_protects_a_pod_from_a_rollout_of_one_set():
    a = zone("a", new(), annotations={"steadyroll/spec": "maintenance: [b-1, a-0]"})
    assert World(a, zone("b", old(), old()), name="b").removes() == ["b-0"]


def test_a_drained_pod_of_the_next_set_does_not_cut_the_soak_short():
    world = World(zone("a", old()), zone("b", *olds(2)), setDelay=600)
    world.comes_back(*world.removes())
    world.says(Reason.SET_DELAY)
    world.comes_back("b-0", ready=False)
    world.decide()
    world.passes(5)
    world.turns("b-0", ready=True)
    world.says(Reason.SET_DELAY, "a soaks")
