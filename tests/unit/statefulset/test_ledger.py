"""A removal is safe to lose, repeat or delay, and there is one driver at a time."""

from dataclasses import replace
from datetime import timedelta

import pytest

from steadyroll.core.lease import Lease
from steadyroll.core.lookups import CanI, HolderStatus
from steadyroll.core.messages import hold
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.planner import needs_fresh_snapshot, plan_unreachable
from tests.unit.statefulset.world import World, olds, statefulset

LEASE = "steadyroll-statefulset-cache"
UNREACHABLE = hold(Reason.UNREACHABLE, "No answer.")


@pytest.fixture
def world():
    return World(statefulset(*olds(3)), delay=30)


def test_a_lost_removal_is_repeated_on_the_same_pod(world):
    assert world.loses_reply() == ["cache-2"]
    assert world.removes() == ["cache-2"]


def test_a_lost_removal_spends_budget_when_the_order_changes():
    world = World(statefulset(*olds(3)), maintenance=[2])
    assert world.loses_reply() == ["cache-1"]
    world.unmark("cache-2")
    assert world.removes() == ["cache-1"]


def test_a_pod_is_not_reported_as_skipped_while_its_removal_may_land():
    world = World(statefulset(*olds(3)))
    world.loses_reply()
    world.mark("cache-2")
    assert world.removes() == []
    assert (world.progress.skipped, world.progress.in_flight) == ((), ("cache-2",))
    world.passes(45)
    assert world.removes() == ["cache-1"]
    assert world.progress.skipped == ("cache-2",)


@pytest.mark.parametrize(("stop", "reason"), [(World.pause, Reason.PAUSED), (World.cancel, Reason.CANCELLED)])
class TestStoppingWithARemovalPending:
    def test_it_waits_until_the_request_cannot_land(self, world, stop, reason):
        world.loses_reply()
        stop(world)
        world.passes(44)
        assert world.says(Reason.REMOVAL_PENDING)
        world.passes(1)
        assert world.says(reason)

    def test_or_until_it_has(self, world, stop, reason):
        world.loses_reply()
        stop(world)
        world.turns("cache-2", terminating=True)
        assert world.says(reason)

    def test_also_when_the_cluster_cannot_be_read(self, world, stop, reason):
        world.loses_reply()
        assert plan_unreachable(world.state, UNREACHABLE, world.now, world.me).step == UNREACHABLE
        stop(world)
        assert plan_unreachable(world.state, UNREACHABLE, world.now, world.me).step.reason == Reason.REMOVAL_PENDING
        later = world.now + timedelta(seconds=45)
        assert plan_unreachable(world.state, UNREACHABLE, later, world.me).step.reason == reason

    def test_or_a_former_rollouts_if_the_lease_was_never_read(self, world, stop, reason):
        stop(world)
        first = plan_unreachable(world.state, UNREACHABLE, world.now, world.me)
        assert first.step.reason == Reason.REMOVAL_PENDING
        state, later = world.state.but(ledger=first.ledger), world.now + timedelta(seconds=45)
        assert plan_unreachable(state, UNREACHABLE, later, world.me).step.reason == reason
        reset = world.me.but(run_id="reset")
        assert plan_unreachable(state, UNREACHABLE, later, reset).step.reason == Reason.REMOVAL_PENDING

    def test_but_at_once_when_the_lease_turns_out_to_be_free(self, world, stop, reason):
        stop(world)
        world.state = world.state.but(ledger=plan_unreachable(world.state, UNREACHABLE, world.now, world.me).ledger)
        assert world.says(reason)


def test_a_successor_that_is_kept_from_the_lease_promises_nothing_for_a_while(world):
    world.decide()
    world.lookup_results[CanI] = False
    world.start(paused=True, maintenance=[2])
    assert world.says(Reason.REMOVAL_PENDING, "Lease")
    assert world.progress.skipped == ()
    world.passes(45)
    assert world.says(Reason.PAUSED)
    assert world.progress.skipped == ("cache-2",)


def test_only_a_fresh_snapshot_settles_an_attempt_a_timeout_or_the_end():
    world = World(statefulset(*olds(1)))
    world.decide()
    assert not needs_fresh_snapshot(world.state, world.plan(fresh=False))
    world.loses_reply()
    assert needs_fresh_snapshot(world.state, world.plan(fresh=False))
    world.removes()
    world.passes(1000)
    assert needs_fresh_snapshot(world.state, world.plan(fresh=False))
    world.comes_back("cache-0")
    assert needs_fresh_snapshot(world.state, world.plan(fresh=False))


def test_a_successor_counts_the_last_pod_and_gives_it_the_whole_delay(world):
    world.removes()
    world.comes_back("cache-2")
    world.passes(20)
    world.start(delay=30)
    assert world.says(Reason.DELAY, "cache-2").until == world.now + timedelta(seconds=30)


def test_a_successor_counts_a_removal_that_has_not_landed(world):
    world.loses_reply()
    world.start(order="ascending", maintenance=[2])
    assert world.removes() == []
    world.passes(45)
    assert world.removes() == ["cache-0"]


def test_a_successor_does_not_inherit_maintenance():
    world = World(statefulset(*olds(2)), maintenance=[1])
    assert world.rolls().reason == Reason.PODS_SKIPPED
    assert world.start().removes() == ["cache-1"]


@pytest.mark.parametrize(("idle", "removed"), [(0, []), (30, ["cache-2"])])
def test_the_delay_holds_between_two_rollouts(world, idle, removed):
    world.rolls()
    world.passes(idle)
    assert world.start(restart=True, delay=30).removes() == removed


def test_continue_as_new_keeps_the_time_served(world):
    world.removes()
    world.comes_back("cache-2")
    until = world.says(Reason.DELAY).until
    world.passes(20)
    world.state, world.me = world.state.but(former_run=world.me.run_id), world.me.but(run_id="next")
    assert world.says(Reason.DELAY).until == until
    assert world.leases[LEASE].record.holder.run_id == "next"


@pytest.mark.parametrize(
    ("status", "steal", "way_out"),
    [("open", False, "cancel"), ("open", True, "cancel"), ("unknown", False, "stealLease")],
)
def test_a_second_rollout_fails_and_names_the_first(world, status, steal, way_out):
    world.decide()
    first = world.me
    world.lookup_results[HolderStatus] = status
    assert not world.start(stealLease=steal).says(Reason.LEASE_HELD, first.workflow_id, way_out).release
    assert world.leases[LEASE].record.holder == first


@pytest.mark.parametrize("thief_ends", [False, True])
def test_a_displaced_holder_ends_and_does_not_steal_back(thief_ends):
    world = World(statefulset(*olds(3)), stealLease=True)
    world.decide()
    first = world.state, world.me
    world.lookup_results[HolderStatus] = "unknown"
    assert world.start(stealLease=True).removes() == ["cache-2"]
    if thief_ends:
        world.rolls()
    world.state, world.me = first
    assert world.says(Reason.LEASE_LOST)


def test_a_lease_that_cannot_be_read_is_not_taken_unasked(world):
    world.leases[LEASE] = Lease(LEASE, "1", held=True)
    assert world.says(Reason.LEASE_HELD, "stealLease")
    assert world.start(stealLease=True).removes() == ["cache-2"]


def test_a_set_that_was_recreated_fails_the_rollout(world):
    world.decide()
    world.sets["cache"] = replace(world.sets["cache"], uid="another")
    assert world.says(Reason.UID_MISMATCH)
    assert world.progress.phase is Phase.FAILED
