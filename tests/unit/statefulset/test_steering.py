"""Input, pauses and maintenance."""

from datetime import timedelta

import pytest

from steadyroll.core.lookups import CanI
from steadyroll.core.permissions import Permission
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.snapshot import Strategy
from tests.unit.statefulset.world import CRASHING, ROLLING_UPDATE, World, disruption_budget, new, old, olds, statefulset

MAINTENANCE, SPEC = "steadyroll/maintenance", "steadyroll/spec"

BEFORE_ANY_WRITE = {
    "no such set": ({}, {"name": "cash"}, Reason.NOT_FOUND, "cash"),
    "an empty group": ({}, {"group": "zones"}, Reason.NOT_FOUND, "group zones"),
    "a set that is being deleted": ({"terminating": True}, {}, Reason.NOT_FOUND, "cache"),
    "another UID": ({}, {"uid": "other"}, Reason.UID_MISMATCH, "task queue"),
    "an unknown container": ({}, {"images": {"mian": "x"}}, Reason.INVALID_INPUT, "did you mean main"),
    "an unknown pod": ({}, {"maintenance": [7]}, Reason.INVALID_INPUT, "cache-7"),
    "another set's pod": ({}, {"last": ["db-0"]}, Reason.INVALID_INPUT, "db-0"),
    "too many pods": ({"replicas": 10_001}, {}, Reason.INVALID_INPUT, "10000"),
    "an unknown strategy": ({"strategy": Strategy("Recreate")}, {}, Reason.UNREADABLE_SETTING, "Recreate"),
    "an unreadable takeover": ({"original": Strategy("")}, {}, Reason.UNREADABLE_SETTING, "original-strategy"),
    "words as maintenance": ({"annotations": {MAINTENANCE: "one"}}, {}, Reason.UNREADABLE_SETTING, "1,3"),
    "a range as maintenance": ({"annotations": {MAINTENANCE: "0-2"}}, {}, Reason.UNREADABLE_SETTING, "1,3"),
    "a spec that is no YAML": ({"annotations": {SPEC: "{delay"}}, {}, Reason.UNREADABLE_SETTING, "YAML"),
    "a typo in the spec": ({"annotations": {SPEC: "dealy: 5"}}, {}, Reason.UNREADABLE_SETTING, "did you mean delay"),
    "a key twice in the spec": (
        {"annotations": {SPEC: "maintenance: [1]\nmaintenance: [2]"}},
        {},
        Reason.UNREADABLE_SETTING,
        "twice",
    ),
    "an action in the spec": ({"annotations": {SPEC: "restart: true"}}, {}, Reason.UNREADABLE_SETTING, "restart"),
}


@pytest.mark.parametrize(("fields", "spec", "reason", "cause"), BEFORE_ANY_WRITE.values(), ids=BEFORE_ANY_WRITE)
def test_refused_before_any_write(fields, spec, reason, cause):
    world = World(statefulset(*olds(3), **fields), **spec)
    assert world.says(reason, cause)
    assert (world.leases, world.patches) == ({}, [])


PERMISSIONS = {
    "evict": (Permission("create", "pods/eviction"), {}, {}, "namespaces"),
    "delete": (Permission("delete", "pods"), {}, {"removal": "delete"}, "rights.deletePods"),
    "take over": (Permission("patch", "statefulsets", "apps"), {"strategy": ROLLING_UPDATE}, {}, "rights.patchSets"),
    "images": (Permission("patch", "statefulsets", "apps"), {}, {"images": {"main": "v3"}}, "rights.patchSets"),
    "roll back": (Permission("get", "controllerrevisions", "apps"), {}, {"onStall": "rollback"}, "rights.rollback"),
    "create": (Permission("create", "pods"), {"ordered": True}, {}, "rights.createPods"),
}


@pytest.mark.parametrize(("permission", "fields", "spec", "value"), PERMISSIONS.values(), ids=PERMISSIONS)
def test_a_missing_right_blocks_before_any_write(permission, fields, spec, value):
    world = World(statefulset(old(ready=False), old(), **fields), maintenance=[0], **spec)
    world.lookup_results[CanI(permission)] = False
    assert world.says(Reason.MISSING_RIGHT, str(permission), value)
    assert (world.leases, world.patches) == ({}, [])


PAUSES = {
    "input": ({}, {"paused": True}, Reason.PAUSED, True),
    "the spec annotation": ({"annotations": {SPEC: "paused: true"}}, {}, Reason.PAUSED, True),
    "the annotation": ({"annotations": {"steadyroll/paused": "true"}}, {}, Reason.PAUSED_BY_ANNOTATION, False),
    "the label, however spelt": ({"labels": {"steadyroll/paused": "Yes"}}, {}, Reason.PAUSED_BY_ANNOTATION, False),
}


@pytest.mark.parametrize(("fields", "spec", "reason", "resumes"), PAUSES.values(), ids=PAUSES)
def test_a_pause_holds_repairs_and_images_too(fields, spec, reason, resumes):
    world = World(statefulset(old(**CRASHING), old(), **fields), images={"main": "v3"}, **spec)
    assert world.says(reason)
    assert world.patches == []
    world.resume()
    assert bool(world.removes()) is resumes


def test_pause_and_cancel_outrank_what_blocks():
    world = World(statefulset(*olds(2), annotations={MAINTENANCE: "?"}))
    world.pause()
    assert world.says(Reason.PAUSED)
    assert world.warns(MAINTENANCE)
    world.cancel()
    assert world.says(Reason.CANCELLED)
    assert world.leases == {}


@pytest.mark.parametrize("signal", [World.mark, World.unmark])
def test_a_signal_that_names_an_unknown_pod_pauses(signal):
    world = World(statefulset(*olds(3)))
    signal(world, "cache-22")
    assert world.says(Reason.BAD_SIGNAL, "cache-22")
    assert world.removes() == []
    world.resume()
    assert world.removes() == ["cache-2"]


def test_maintenance_is_the_union_of_its_sources():
    fields = {"annotations": {MAINTENANCE: " 1, 2 ", SPEC: "maintenance: [3]"}, "labels": {MAINTENANCE: "4"}}
    world = World(statefulset(*olds(7), **fields), maintenance=[5])
    world.mark("cache-6")
    world.unmark("cache-1")
    assert world.rolls().reason == Reason.PODS_SKIPPED
    assert world.removed == ["cache-0"]
    assert len(world.progress.skipped) == 6


def test_a_pod_in_maintenance_spends_no_budget_and_progress_says_so():
    world = World(statefulset(old(ready=False), old(), old()), maintenance=[0])
    assert world.removes() == ["cache-2"]
    assert world.warns("Up to 2 pods")


def test_unless_it_is_told_to():
    world = World(statefulset(old(ready=False), old()), maintenance=[0], maintenanceSpendsBudget=True)
    assert world.says(Reason.POD_UNAVAILABLE, "cache-0", "maintenanceSpendsBudget")
    world.turns("cache-0", ready=True)
    assert world.removes() == ["cache-1"]


def test_a_disruption_budget_still_counts_it():
    world = World(statefulset(old(ready=False), old()), maintenance=[0])
    world.pdbs = (disruption_budget(allowed=0),)
    world.is_refused("Cannot evict pod as it would violate the pod's disruption budget.")
    assert world.says(Reason.DISRUPTION_BUDGET, "cache-0", "in maintenance", "removal: delete")


def test_a_pod_marked_during_its_own_wait_is_not_waited_for_and_its_clock_stops():
    world = World(statefulset(*olds(3)), onStall="fail")
    world.rolls(bad={"v2"})
    world.mark("cache-2")
    assert world.removes() == ["cache-1"]
    world.comes_back("cache-1")
    world.passes(5000)
    world.unmark("cache-2")
    assert world.says(Reason.WAITING_FOR_POD, "cache-2")


def test_all_pods_in_maintenance():
    world = World(statefulset(*olds(2)), maintenance=[0, 1])
    assert world.says(Reason.PODS_SKIPPED)
    assert world.progress.phase is Phase.COMPLETED_WITH_SKIPS


def test_a_pod_in_maintenance_that_returns_updated_is_no_skip():
    world = World(statefulset(new(ready=False), old()), maintenance=[0])
    assert world.rolls().reason == Reason.COMPLETED
    assert (world.progress.updated, world.progress.skipped) == (2, ())


def test_maintenance_with_a_duration_ends_by_itself():
    world = World(statefulset(*olds(2)), waitForMaintenance=True)
    world.mark("cache-1", reason="disk swap", until=world.now + timedelta(days=20))
    assert world.rolls().reason == Reason.IN_MAINTENANCE
    assert [each.reason for each in world.progress.maintenance] == ["disk swap"]
    world.passes(20 * 86400)
    assert world.removes() == ["cache-1"]


def test_each_ordinals_state():
    world = World(statefulset(old(), new(ready=False), old(), old(), old(), new()), maintenance=[0])
    world.state = world.state.but(spec=world.state.spec.but(max_unavailable=3, delay=timedelta(seconds=5)))
    world.removes()
    world.passes(5)
    world.comes_back("cache-4")
    world.removes()
    assert world.progress.sets[0].pods == "mxoRwU"
