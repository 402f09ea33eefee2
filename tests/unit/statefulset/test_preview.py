"""The dry run on cases that the end-to-end stories leave out."""

import pytest

from steadyroll.core.lease import Lease
from steadyroll.core.lookups import CanI, LeaseNamed, LookupNeeded
from steadyroll.statefulset import lookups
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.preview import Previewer
from steadyroll.statefulset.snapshot import Snapshot
from tests.unit.statefulset.database import CHECK, HOOKS, LEADER, annotated
from tests.unit.statefulset.world import CRASHING, MISSING, World, disruption_budget, new, old, olds, statefulset


def preview(world, risky=()):
    pods = {sts.uid: dict(world.pods) for sts in world.sets.values()}
    snapshot = Snapshot(sets=tuple(world.sets.values()), pods=pods, pdbs=world.pdbs, fresh=True)
    rehearsal, known = Previewer(world.state, snapshot, world.now), {}
    while True:
        try:
            return rehearsal.play(known)
        except LookupNeeded as needed:
            for each in needed.lookups:
                assert not isinstance(each, CanI), "the caller's rights say nothing of the worker's"
                known[each] = answer(each, risky)


def answer(lookup, risky):
    match lookup:
        case LeaseNamed(name):
            return Lease(name)
        case lookups.Ask():
            assert lookup.action.command[0] in ("health", "leads")
            return Answer(passed=lookup.purpose != "leader" or lookup.pod == "cache-2")
        case lookups.ClaimRisk(name):
            return "is being deleted" if name in risky else None
    return {lookups.DryRun: lookups.Admission(), lookups.EventsOf: (), lookups.ClaimExists: True}.get(type(lookup))


def steps(played):
    return [(each.text.split()[0], *each.pods) for each in played.steps]


def test_a_repair_goes_first_and_lets_ordered_ready_create_the_rest():
    played = preview(World(statefulset(old(), old(**CRASHING), MISSING, ordered=True), paused=True))
    assert steps(played) == [("Start",), ("Repair", "cache-1"), ("Replace", "cache-0")]
    assert played.outcome.phase == "Completed"


def test_an_obstacle_midway_is_found_and_the_rest_is_still_named():
    played = preview(World(statefulset(*olds(3), claim_templates=("data",))), risky=["data-cache-1"])
    assert steps(played) == [("Replace", "cache-2")]
    assert (played.outcome.reason, played.rest) == ("ClaimAtRisk", ("cache-1", "cache-0"))


@pytest.mark.parametrize(("removal", "phase"), [("evict", "Blocked"), ("delete", "Completed")])
def test_a_spent_disruption_budget_is_foreseen(removal, phase):
    world = World(statefulset(*olds(2)), removal=removal)
    world.pdbs = (disruption_budget(allowed=0),)
    assert preview(world).outcome.phase == phase


def test_a_pod_that_is_down_blocks():
    played = preview(World(statefulset(new(ready=False), old())))
    assert (steps(played), played.outcome.reason, played.rest) == ([], "PodUnavailable", ("cache-1",))


def test_gates_are_not_read_but_their_interval_counts():
    played = preview(World(statefulset(*olds(3)), gates=[{"prometheus": "up", "atLeast": 1, "interval": "1m"}]))
    assert (played.outcome.phase, played.least_time.total_seconds()) == ("Completed", 120)


def test_1000_pods_are_all_named_though_only_the_first_are_played():
    played = preview(World(statefulset(*olds(1000)), delay="30s", last=[999]))
    order = [pod for each in played.steps for pod in each.pods] + list(played.rest)
    assert order == [f"cache-{ordinal}" for ordinal in (*range(998, -1, -1), 999)]
    assert len(played.steps) < 100
    assert played.least_time.total_seconds() == 999 * 30


@pytest.mark.parametrize("first", [old(), old(**CRASHING)])
def test_the_leader_is_read_and_goes_last_also_after_a_repair(first):
    played = preview(World(statefulset(first, old(), old(), annotations=annotated(CHECK, LEADER, HOOKS))))
    assert (played.leader, played.outcome.phase) == ("cache-2", "Completed")
    assert [" ".join([*each.text.split()[:2], *each.pods]) for each in played.steps[-4:]] == [
        "Run leader.stepDown",
        "Run hooks.before",
        "Replace cache-2",
        "Run hooks.after",
    ]


@pytest.mark.parametrize(("command", "successor"), [("resign", "a follower"), ("resign, $(CANDIDATE)", "cache-0")])
def test_a_successor_is_named_only_if_the_step_down_is_told_of_it(command, successor):
    played = preview(World(statefulset(*olds(3), annotations=annotated(LEADER.replace("resign", command)))))
    assert played.steps[-2].text.endswith(f"on cache-2, the leader, to hand over to {successor}.")
