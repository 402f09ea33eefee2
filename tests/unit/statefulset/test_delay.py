"""The delay is never short, and is not waited for after the last pod."""

from dataclasses import replace
from datetime import timedelta

import pytest

from steadyroll.model.reasons import Reason
from steadyroll.statefulset.steps import Remove
from tests.unit.statefulset.world import START, World, olds, statefulset

SOAKS = {
    "input": ({}, {"delay": "30s"}, 30),
    "the label": ({"labels": {"rollout-delay": "1m30s"}}, {}, 90),
    "the annotation": ({"annotations": {"rollout-delay": "2h"}}, {}, 7200),
    "input beats the label": ({"labels": {"rollout-delay": "1h"}}, {"delay": 5}, 5),
    "the spec annotation beats the label": (
        {"labels": {"rollout-delay": "1h"}, "annotations": {"steadyroll/spec": "delay: 7s"}},
        {},
        7,
    ),
    "input beats the spec annotation": ({"annotations": {"steadyroll/spec": '{"delay": 7}'}}, {"delay": 5}, 5),
    "minReadySeconds alone": ({"min_ready": timedelta(seconds=3)}, {}, 3),
    "minReadySeconds, being longer": ({"min_ready": timedelta(seconds=40)}, {"delay": 30}, 40),
    "the delay, being longer": ({"min_ready": timedelta(seconds=10)}, {"delay": 30}, 30),
}


def replaced_one(**spec):
    world = World(statefulset(*olds(3), **spec.pop("fields", {})), **spec)
    world.removes()
    world.passes(12)
    world.comes_back("cache-2")
    return world


@pytest.mark.parametrize(("fields", "spec", "seconds"), SOAKS.values(), ids=SOAKS)
def test_a_replacement_holds_its_slot_from_ready(fields, spec, seconds):
    world = replaced_one(fields=fields, **spec)
    until = world.says(Reason.DELAY, "cache-2").until
    assert until == world.now + timedelta(seconds=seconds) == world.progress.next_at
    world.passes(seconds - 0.001)
    assert world.removes() == []
    world.now = until
    assert world.removes() == ["cache-1"]


@pytest.mark.parametrize("label", ["soon", "-5s", "1d", ""])
def test_an_invalid_label_means_no_delay_and_a_warning(label):
    world = replaced_one(fields={"labels": {"rollout-delay": label}})
    assert world.removes() == ["cache-1"]
    assert world.warns("rollout-delay", "no delay")


def test_a_nodes_clock_does_not_shorten_it():
    world = replaced_one(delay=30)
    world.turns("cache-2", transition=START - timedelta(hours=1))
    assert world.says(Reason.DELAY).until == world.now + timedelta(seconds=30)


def test_it_starts_again_after_an_unready_moment_that_nobody_saw():
    world = replaced_one(delay=30)
    world.decide()
    world.passes(29)
    world.turns("cache-2", ready=True)
    assert world.says(Reason.DELAY).until == world.now + timedelta(seconds=30)


def test_a_slot_is_given_up_only_on_a_fresh_snapshot():
    world = replaced_one(delay=30)
    world.decide()
    world.passes(30)
    cached = world.plan(fresh=False)
    assert isinstance(cached.step, Remove)
    assert [entry.pod for entry in cached.ledger.entries] == ["cache-2"]
    assert world.plan().ledger.entries == ()


def test_a_lagging_watch_does_not_pass_off_an_earlier_pod_as_the_replacement():
    world = World(statefulset(*olds(3)))
    before = world.pods["cache-2"]
    world.removes()
    for stale in (before, replace(before, uid="earlier", version=0)):
        world.pods["cache-2"] = stale
        assert not isinstance(world.plan(fresh=False).step, Remove)


def test_removals_are_a_delay_apart_in_a_wide_window():
    world = World(statefulset(*olds(4)), delay=30, maxUnavailable=3)
    assert world.removes() == ["cache-3"]
    world.now = world.says(Reason.DELAY, "apart").until
    assert world.now == START + timedelta(seconds=30)
    assert world.removes() == ["cache-2"]


def test_there_is_none_after_the_last_pod():
    world = World(statefulset(*olds(2)), delay="1h")
    assert world.rolls().reason == Reason.COMPLETED
    assert world.now - START == timedelta(hours=1, seconds=2)


def test_the_last_pod_is_waited_for_until_it_is_available():
    world = World(statefulset(*olds(1), min_ready=timedelta(seconds=20)), delay="1h")
    assert world.rolls().reason == Reason.COMPLETED
    assert world.now - START == timedelta(seconds=21)


def test_the_eta_comes_true():
    world = World(statefulset(*olds(5)), delay=30)
    world.removes()
    world.passes(1)
    world.comes_back("cache-4")
    world.decide()
    eta = world.progress.eta
    world.rolls()
    assert eta == world.now
