"""What cannot be seen or read counts as unsafe."""

from dataclasses import replace

import pytest

from steadyroll.core.lease import Lease
from steadyroll.core.messages import hold
from steadyroll.model.keys import MAINTENANCE, SET_PAUSED, SPEC
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import ClaimExists, Event, EventsOf, PodsBySet
from steadyroll.statefulset.plan.planner import plan_unreachable
from tests.unit.statefulset.world import CRASHING, World, new, old, olds, statefulset, zone

UNREACHABLE = hold(Reason.UNREACHABLE, "No answer.")


def zone_a_is_deleted(**spec):
    world = World(zone("a", *olds(2)), zone("b", *olds(2)), **spec)
    assert world.removes() == ["a-1"]
    world.lookup_results[PodsBySet] = {"a": frozenset({""})}
    return world, world.sets.pop("a")


def test_a_deleted_set_holds_the_others_until_it_is_back_and_has_served_the_delay():
    world, a = zone_a_is_deleted(delay="30s")
    world.passes(7200)
    assert world.says(Reason.OTHER_SET_UNAVAILABLE, "StatefulSet a", "deleted")
    world.sets["a"] = replace(a, uid="another")
    world.comes_back("a-1")
    assert world.says(Reason.DELAY, "a-1")
    assert world.rolls().reason == Reason.COMPLETED
    assert world.removed == ["a-1", "a-0", "b-1", "b-0"]


def test_or_until_its_pods_have_been_gone_for_the_ready_timeout():
    world, _ = zone_a_is_deleted(readyTimeout="60s")
    world.lookup_results[PodsBySet] = {}
    assert world.says(Reason.OTHER_SET_UNAVAILABLE, "1m (readyTimeout)")
    world.passes(59)
    assert world.removes() == []
    world.passes(1)
    assert world.removes() == ["b-1"]


def test_the_next_rollout_learns_of_it_from_the_lease():
    world, _ = zone_a_is_deleted()
    assert world.start(name="b").says(Reason.OTHER_SET_UNAVAILABLE, "StatefulSet a")


def test_and_the_first_from_the_labels_of_its_pods():
    world = World(zone("b", *olds(2)), name="b")
    world.lookup_results[PodsBySet] = {"a": frozenset({"zones"}), "other": frozenset({""})}
    assert world.says(Reason.OTHER_SET_UNAVAILABLE, "StatefulSet a")


def test_a_group_does_not_complete_while_a_set_is_deleted():
    world = World(zone("a", new()), zone("b", old()), paused=True)
    world.decide()
    del world.sets["b"]
    world.resume()
    assert world.says(Reason.OTHER_SET_UNAVAILABLE, "StatefulSet b")


UNUSABLE = {
    "a typo in maintenance": ({MAINTENANCE: "13"}, {}, "a-13"),
    "a typo in last": ({SPEC: "last: [7]"}, {}, "a-7"),
    "a typo in the spec's maintenance": ({SPEC: "maintenance: [c-1]"}, {}, "c-1"),
    "a misspelt key": ({"steadyroll/maintainance": "1"}, {}, MAINTENANCE),
    "a misspelt pause": ({"steadyroll/pause": "true"}, {}, "steadyroll/paused"),
    "a pause under a domain": ({"steadyroll.io/paused": "true"}, {}, "steadyroll/paused"),
    "maintenance without its slash": ({"steadyroll-maintenance": "1"}, {}, MAINTENANCE),
    "a misspelt pause of one set": ({"grafana.com/rollout-pause": "true"}, {}, SET_PAUSED),
    "a field outside the spec": ({"steadyroll/delay": "1h"}, {}, SPEC),
    "a pause that is neither true nor false": ({SET_PAUSED: "yes"}, {}, "'yes'"),
    "a sibling's spec with a typo": ({}, {SPEC: "{maintenance: [a-1], dealy: 1s}"}, "StatefulSet b"),
    "a sibling's spec that names no pod": ({}, {SPEC: "maintenance: [a-13]"}, "a-13"),
    "a sibling's maintenance that names our pod": ({}, {MAINTENANCE: "a-1"}, "StatefulSet b"),
}


@pytest.mark.parametrize(("own", "siblings", "named"), UNUSABLE.values(), ids=UNUSABLE)
def test_a_safety_setting_that_cannot_be_used_blocks(own, siblings, named):
    world = World(zone("a", *olds(2), annotations=own), zone("b", *olds(2), annotations=siblings), name="a")
    assert world.says(Reason.UNREADABLE_SETTING, named)
    world.edit("a", annotations={})
    world.edit("b", annotations={})
    assert world.removes() == ["a-1"]


def test_a_scale_down_that_the_rollout_has_seen_explains_an_ordinal():
    world = World(statefulset(*olds(3), annotations={MAINTENANCE: "2"}))
    assert world.removes() == ["cache-1"]
    world.edit(replicas=2)
    del world.pods["cache-2"]
    assert world.rolls().reason == Reason.COMPLETED


@pytest.mark.parametrize(
    "evidence", [{ClaimExists: True}, {EventsOf: (Event("SuccessfulDelete", "delete Pod cache-2 in StatefulSet"),)}]
)
def test_an_earlier_one_shows_in_a_claim_or_an_event(evidence):
    world = World(statefulset(*olds(2), annotations={MAINTENANCE: "2"}, claim_templates=("data",)))
    world.lookup_results |= evidence
    assert world.removes() == ["cache-1"]


@pytest.mark.parametrize(("name", "marked", "removed"), [("a", 0, []), ("b", 0, []), ("a", 1, []), ("b", 1, ["b-1"])])
def test_a_surplus_pod_counts_as_down_until_it_is_gone(name, marked, removed):
    b = zone("b", old(), old(), old(terminating=True), replicas=2, annotations={MAINTENANCE: "2"} if marked else {})
    world = World(zone("a", *olds(2)), b, name=name)
    assert world.removes() == removed
    del world.pods["b-2"]
    world.edit("b", annotations={})
    assert world.rolls().reason == Reason.COMPLETED


@pytest.mark.parametrize("held", [True, False])
def test_a_lease_from_a_later_release_is_never_written(held):
    world = World(statefulset(*olds(2)), stealLease=True)
    name = "steadyroll-statefulset-cache"
    lease = world.leases[name] = Lease(name, "1", held, unreadable="later release")
    assert world.says(Reason.WORKER_TOO_OLD, name)
    world.cancel()
    world.passes(45)
    assert world.says(Reason.CANCELLED)
    assert world.leases[name] is lease


def test_a_damaged_record_takes_steal_lease_even_when_released():
    world = World(statefulset(*olds(2)))
    name = "steadyroll-statefulset-cache"
    world.leases[name] = Lease(name, "1", unreadable="damaged")
    assert world.says(Reason.LEASE_HELD, "stealLease")
    assert world.start(stealLease=True).removes() == ["cache-1"]


@pytest.mark.parametrize(("maintenance", "patience"), [([0], 900), ([], 10)], ids=["owed", "not owed"])
def test_a_cancel_waits_for_a_cluster_that_is_away(maintenance, patience):
    world = World(statefulset(old(ready=not maintenance), old(), ordered=True), maintenance=maintenance)
    assert world.removes() == ["cache-1"]
    world.cancel()
    world.passes(patience - 1)
    assert plan_unreachable(world.state, UNREACHABLE, world.now, world.me).step.reason == Reason.UNREACHABLE
    world.passes(1)
    assert plan_unreachable(world.state, UNREACHABLE, world.now, world.me).step.reason == Reason.CANCELLED


def test_a_broken_pod_stays_while_the_set_that_put_it_in_maintenance_is_deleted():
    a = zone("a", new(), annotations={SPEC: "maintenance: [b-0]"})
    world = World(a, zone("b", old(**CRASHING), old()), paused=True)
    world.decide()
    world.lookup_results[PodsBySet] = {"a": frozenset({""})}
    del world.sets["a"]
    world.resume()
    assert world.says(Reason.OTHER_SET_UNAVAILABLE, "StatefulSet a")


def test_a_restart_covers_the_pods_of_a_set_that_is_deleted_when_it_is_asked_for():
    world = World(zone("a", *olds(2)), zone("b", *olds(2)), pauseAfter=["set"])
    world.passes(5)
    assert world.rolls().reason == Reason.CHECKPOINT
    world.lookup_results[PodsBySet] = {"a": frozenset({""})}
    a = world.sets.pop("a")
    world.state = world.state.restarting(world.now)
    world.decide()
    world.sets["a"] = replace(a, uid="another")
    while world.rolls().reason == Reason.CHECKPOINT:
        world.resume()
    assert world.removed.count("a-0") == 2


def test_keys_of_other_tools_and_of_steadyroll_itself_are_not_taken_for_typos():
    keys = ("steadyroll/auto", "steadyroll/owner", "grafana.com/rollout-mirror-replicas", "example.com/paused")
    assert World(statefulset(old(), annotations=dict.fromkeys(keys, "true"))).removes() == ["cache-0"]


def test_a_set_can_be_paused_by_label_too():
    world = World(statefulset(old(), labels={SET_PAUSED: "true"}, annotations={SET_PAUSED: "false"}))
    assert world.says(Reason.PODS_SKIPPED, "cache-0")


def test_a_paused_set_that_did_not_get_its_images_says_so():
    world = World(statefulset(new(), annotations={SET_PAUSED: "true"}), images={"main": "v3"})
    assert world.says(Reason.PODS_SKIPPED, "images are not written")
