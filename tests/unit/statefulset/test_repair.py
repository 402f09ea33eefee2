"""Broken pods, and replacements that never turn Ready."""

import pytest

from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import Event, EventsOf
from tests.unit.statefulset.world import CRASHING, World, disruption_budget, new, old, olds, statefulset

REPAIRS = {
    "a crashed pod goes first": ([old(), old(**CRASHING), old()], {}, [1]),
    "so does one that was never Ready": ([old(ready=False, never_ready=True), old()], {}, [0]),
    "the lowest goes first, though the budget is spent": ([old(**CRASHING)] * 3, {}, [0]),
    "as many as the budget": ([old(**CRASHING)] * 3, {"maxUnavailable": 2}, [0, 1]),
    "the delay does not hold them": ([old(**CRASHING)] * 3, {"maxUnavailable": 2, "delay": 60}, [0, 1]),
    "an updated pod is not repaired": ([new(**CRASHING), old()], {}, []),
    "nor is a terminating one": ([old(**CRASHING, terminating=True), old()], {}, []),
    "nor one that is merely unready": ([old(ready=False), old()], {}, []),
    "nor one in maintenance": ([old(**CRASHING), new()], {"maintenance": [0]}, []),
    "with restart, a crashing pod goes first": ([new(), new(**CRASHING), new()], {"restart": True}, [1]),
}


@pytest.mark.parametrize(("pods", "spec", "ordinals"), REPAIRS.values(), ids=REPAIRS)
def test_repairs(pods, spec, ordinals):
    assert World(statefulset(*pods), **spec).removes() == [f"cache-{ordinal}" for ordinal in ordinals]


def test_a_restart_with_a_crashing_pod_finishes():
    world = World(statefulset(new(), new(**CRASHING), new()), restart=True)
    assert world.rolls().reason == Reason.COMPLETED
    assert world.removed == ["cache-1", "cache-2", "cache-0"]


@pytest.mark.parametrize(("revision", "removed"), [("v1", [3, 3]), ("v3", [3, 3, 2, 1, 0])], ids=["revert", "fix"])
def test_a_revert_or_a_fix_reaches_the_broken_pod(revision, removed):
    world = World(statefulset(*olds(4)))
    world.rolls(bad={"v2"})
    world.edit(update_revision=revision)
    assert world.rolls(bad={"v2"}).reason == Reason.COMPLETED
    assert world.removed == [f"cache-{ordinal}" for ordinal in removed]


def test_bad_fixes_cost_the_same_pod_each_time():
    world = World(statefulset(*olds(3)))
    for revision in ("v2", "v3"):
        world.edit(update_revision=revision)
        world.rolls(bad={"v2", "v3"})
    assert world.removed == ["cache-2"] * 2
    world.edit(update_revision="v4")
    assert world.rolls().reason == Reason.COMPLETED
    assert world.removed == ["cache-2"] * 3 + ["cache-1", "cache-0"]


def test_a_revert_reaches_a_pod_that_keeps_falling_over_and_holds_the_only_slot():
    world = World(statefulset(old(), old(), new()), delay="2m")
    world.removes()
    world.comes_back("cache-1")
    for _ in range(3):
        assert world.says(Reason.DELAY)
        world.passes(60)
        world.turns("cache-1", ready=True)
    world.edit(update_revision="v1")
    assert world.removes() == ["cache-1"]


def test_pods_that_need_a_quorum_stall_with_a_way_out():
    world = World(statefulset(*[old(**CRASHING)] * 3))
    world.removes()
    world.comes_back("cache-0", ready=False)
    assert world.says(Reason.WAITING_FOR_POD, "kubectl delete pod cache-1")
    world.passes(900)
    assert world.says(Reason.READY_TIMEOUT, "cache-0", "higher maxUnavailable")
    world.state = world.state.but(spec=world.state.spec.but(max_unavailable=2))
    assert world.removes() == ["cache-1"]


def test_a_pod_that_is_catching_up_gets_the_ready_timeout():
    world = World(statefulset(old(), old(ready=False), old()))
    assert world.says(Reason.POD_UNAVAILABLE, "cache-1", "recovering")
    world.passes(899)
    assert world.removes() == []
    world.passes(1)
    assert world.removes() == ["cache-1"]


def test_a_refused_repair_names_every_way_out():
    world = World(statefulset(*[old(**CRASHING)] * 3))
    world.pdbs = (disruption_budget("guard", allowed=0),)
    world.is_refused("Cannot evict pod as it would violate the pod's disruption budget.")
    assert world.says(Reason.DISRUPTION_BUDGET, "guard", "removal: delete", "unhealthyPodEvictionPolicy")


def test_a_pod_that_is_never_recreated_stalls_with_the_controllers_reason():
    world = World(statefulset(*olds(3)), maxUnavailable=1)
    failure = "create Pod cache-2 in StatefulSet cache failed error: exceeded quota"
    world.lookup_results[EventsOf] = (Event("FailedCreate", failure),)
    world.removes()
    del world.pods["cache-2"]
    assert world.says(Reason.WAITING_FOR_POD)
    world.passes(2)
    assert world.says(Reason.POD_NOT_CREATED, "cache-2", "exceeded quota")
    world.passes(900 + 27)
    assert world.says(Reason.POD_NOT_CREATED)
    world.passes(1)
    assert world.says(Reason.READY_TIMEOUT, "cache-2", "exceeded quota")
    assert world.progress.phase is Phase.STALLED


def test_the_timeout_starts_again_when_the_replacement_appears():
    world = World(statefulset(*olds(2)))
    world.removes()
    world.passes(800)
    world.comes_back("cache-1", ready=False)
    for _ in range(60):
        assert world.says(Reason.WAITING_FOR_POD)
        world.passes(10)
    world.turns("cache-1", ready=True)
    assert world.removes() == ["cache-0"]


def test_a_stall_stops_the_rest_of_a_wide_window_until_it_clears():
    world = World(statefulset(*olds(4)), maxUnavailable=2)
    world.removes()
    world.comes_back("cache-3", ready=False)
    world.decide()
    world.passes(900)
    world.comes_back("cache-2")
    assert world.says(Reason.READY_TIMEOUT, "cache-3")
    world.turns("cache-3", ready=True)
    assert world.removes() == ["cache-1", "cache-0"]


def test_on_stall_fail():
    world = World(statefulset(*olds(2)), onStall="fail", readyTimeout="1m")
    world.rolls(bad={"v2"})
    world.passes(60)
    assert world.says(Reason.FAILED_ON_STALL, "cache-1", "CrashLoopBackOff").release
    assert world.removed == ["cache-1"]


def test_a_blip_late_in_a_long_delay_is_no_stall():
    world = World(statefulset(*olds(2)), onStall="fail", delay="1h")
    world.removes()
    world.comes_back("cache-1")
    world.decide()
    world.passes(3000)
    world.turns("cache-1", ready=False)
    assert world.says(Reason.WAITING_FOR_POD)
    world.passes(1500)
    assert world.says(Reason.FAILED_ON_STALL)


def test_an_undo_counts_each_broken_pod_of_the_cancelled_rollout():
    world = World(statefulset(old(), old(), old()), maxUnavailable=2)
    world.rolls(bad={"v2"})
    world.cancel()
    world.decide()
    world.start(undo=True).rolls(bad={"v2"})
    assert (world.progress.reason, world.progress.replaced) == (Reason.COMPLETED, 2)
