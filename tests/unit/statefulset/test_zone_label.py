"""`zoneLabel`: many pods of one zone may be down, never pods of two."""

from datetime import timedelta

import pytest

from steadyroll.model.names import split_pod_name
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import NodeLabel, ZoneOfNode
from steadyroll.statefulset.outcomes import created
from tests.unit.statefulset.database import CHECK, LEADER, Database, annotated
from tests.unit.statefulset.world import CRASHING, MISSING, World, disruption_budget, new, old, statefulset, zone


class OnNodes:
    """A node is named after its zone, but `x` has none. A replacement returns to its node unless told otherwise."""

    def put(self, name, **fields):
        self.nodes = getattr(self, "nodes", {})
        node = fields.setdefault("node", self.nodes.get(name))
        self.nodes[name] = node or self.nodes.get(name)
        super().put(name, **fields)

    def _answer(self, lookup):
        if isinstance(lookup, ZoneOfNode) and ZoneOfNode not in self.lookup_results:
            return NodeLabel(lookup.node.replace("x", "") if lookup.label == "zone" else "")
        return super()._answer(lookup)


class Zoned(OnNodes, World):
    pass


class ZonedDatabase(OnNodes, Database):
    pass


def spread(zones, changed=None):
    """Outdated pods in these zones. `changed` has other pods by ordinal."""
    pods = [(changed or {}).get(ordinal, old()) for ordinal in range(len(zones))]
    return [pod and {"node": node, **pod} for pod, node in zip(pods, zones, strict=True)]


def zoned(zones="abcabc", changed=None, fields=None, **spec):
    return Zoned(
        statefulset(*spread(zones, changed), **fields or {}), **{"zoneLabel": "zone", "maxUnavailable": 9} | spec
    )


def ordinals(names):
    return [split_pod_name(name)[1] for name in names]


UNREADY = old(ready=False)
FIRST_REMOVAL = {
    "all of the first zone goes": ({}, {}, [3, 0]),
    "maxUnavailable is for the zone": ({}, {"maxUnavailable": 1}, [3]),
    "a percent is of the zone": ({}, {"maxUnavailable": "50%"}, [3]),
    "a finished zone is passed over": ({0: new(), 3: new()}, {}, [4, 1]),
    "a degraded zone goes first": ({2: UNREADY}, {}, [5]),
    "its pod that is down counts there": ({2: UNREADY}, {"maxUnavailable": 1}, []),
    "two zones are degraded": ({1: UNREADY, 2: UNREADY}, {}, []),
    "a finished zone is degraded": ({2: new(ready=False), 5: new()}, {}, []),
    "broken pods are repaired zone by zone": ({1: old(**CRASHING), 2: old(**CRASHING), 4: old(**CRASHING)}, {}, [1, 4]),
    "a pod was never seen": ({3: MISSING}, {}, []),
    "a pod was never scheduled": ({3: new(ready=False, node=None)}, {}, []),
    "maintenance lets its own zone go": ({2: UNREADY}, {"maintenance": 2, "maxUnavailable": 1}, [5]),
    "maintenance holds the others back": ({2: UNREADY, 5: new()}, {"maintenance": 2}, []),
    "the pod's label beats its node's": ({5: old(labels={"zone": "a"})}, {}, [5, 3, 0]),
}


@pytest.mark.parametrize(("changed", "spec", "removed"), FIRST_REMOVAL.values(), ids=FIRST_REMOVAL)
def test_first_removal(changed, spec, removed):
    assert ordinals(zoned(changed=changed, **spec).removes()) == removed


@pytest.mark.parametrize("ordered", [False, True])
def test_zones_go_in_turn_and_are_reported(ordered):
    world = zoned("cbacba", fields={"ordered": ordered})
    assert world.rolls().reason == Reason.COMPLETED
    assert ordinals(world.removed) == [5, 2, 4, 1, 3, 0]
    shown = [(each.name, each.ordinals, each.updated) for each in world.progress.zones]
    assert shown == [("a", (2, 5), 2), ("b", (1, 4), 2), ("c", (0, 3), 2)]


def test_the_next_zone_waits_for_the_last_replacement_and_its_delay():
    world = zoned("ab", delay=30)
    world.removes()
    world.comes_back("cache-0", ready=False)
    world.says(Reason.WAITING_FOR_POD, "cache-0")
    world.turns("cache-0", ready=True)
    world.says(Reason.DELAY, "cache-0")
    world.passes(30)
    assert world.removes() == ["cache-1"]


@pytest.mark.parametrize("successor", [False, True], ids=["the same rollout", "its successor"])
def test_a_replacement_that_is_not_scheduled_stays_in_its_zone(successor):
    world = zoned("aaab", maxUnavailable=2)
    assert ordinals(world.removes()) == [2, 1]
    world.comes_back("cache-2", ready=False, node=None)
    world.comes_back("cache-1")
    if successor:
        world.start(zoneLabel="zone", maxUnavailable=2)
    assert world.removes() == ["cache-0"]
    world.comes_back("cache-0")
    world.says(Reason.WAITING_FOR_POD, "cache-2")


def test_a_pod_that_someone_else_removes_stays_in_its_zone():
    world = zoned("abb", paused=True)
    world.decide()
    world.comes_back("cache-2", ready=False, node=None)
    world.resume()
    assert world.removes() == ["cache-1"]


def test_a_replacement_in_another_zone_holds_both_until_it_has_settled():
    world = zoned("aaab", maxUnavailable=2)
    world.removes()
    world.comes_back("cache-1")
    world.comes_back("cache-2", ready=False, node="b")
    world.says(Reason.WAITING_FOR_POD, "cache-2")
    world.turns("cache-2", ready=True)
    assert world.rolls().reason == Reason.COMPLETED
    assert ordinals(world.removed) == [2, 1, 0, 3]
    assert {each.name: each.ordinals for each in world.progress.zones} == {"a": (0, 1), "b": (2, 3)}


def test_a_pod_without_a_zone_goes_alone_and_last():
    world = zoned("xaxa")
    assert world.warns("goes alone", "cache-0 and cache-2")
    for batch in ([3, 1], [2], [0]):
        assert ordinals(world.removes()) == batch
        assert not world.removes()
        for ordinal in batch:
            world.comes_back(f"cache-{ordinal}")


def test_a_pod_that_is_down_is_named_with_its_zone():
    zoned("ab", {0: new(ready=False)}).says(Reason.OTHER_SET_UNAVAILABLE, "cache-0", "zone b rolls once all of zone a")
    zoned("xb", {0: new(ready=False)}).says(Reason.OTHER_SET_UNAVAILABLE, "cache-0", "its zone is not known")


def test_a_label_that_nothing_has_blocks_before_any_write():
    world = zoned(zoneLabel="zonee", images={"main": "v3"})
    world.says(Reason.NO_ZONES, "zonee", "label the nodes")
    assert (world.patches, world.leases) == ([], {})


@pytest.mark.parametrize("midway", [False, True])
def test_nodes_that_may_not_be_read_block(midway):
    world = zoned("ab")
    if midway:
        world.comes_back(*world.removes())
    world.lookup_results[ZoneOfNode] = NodeLabel("", denied=True)
    world.says(Reason.MISSING_RIGHT, "get nodes", "rights.readNodes")
    world.cancel()
    world.says(Reason.CANCELLED)


def test_pods_with_the_label_need_no_node():
    world = zoned("ab", {0: old(labels={"zone": "q"}), 1: old(labels={"zone": "p"})})
    world.lookup_results[ZoneOfNode] = NodeLabel("", denied=True)
    assert world.removes() == ["cache-1"]


def test_a_broken_pod_is_repaired_though_no_zone_is_known():
    assert zoned("xx", {0: old(**CRASHING)}).removes() == ["cache-0"]


@pytest.mark.parametrize("successor", [False, True])
def test_set_delay_is_between_zones_and_not_within_one(successor):
    world = zoned("aab", setDelay=600, maxUnavailable=1)
    for pod in ("cache-1", "cache-0"):
        assert world.removes() == [pod]
        world.comes_back(pod)
    assert world.says(Reason.SET_DELAY, "Zone a", "zone b").until == world.now + timedelta(seconds=600)
    if successor:
        world.cancel()
        world.decide()
        world.start(zoneLabel="zone", setDelay=600).says(Reason.SET_DELAY, "Zone a")
    world.passes(600)
    assert world.removes() == ["cache-2"]


def test_a_checkpoint_after_each_zone_and_last_after_all():
    world = zoned(pauseAfter=["zone"], last=[3])
    for checkpoint, removed in (("zone a", [0]), ("zone b", [0, 4, 1]), ("zone c", [0, 4, 1, 5, 2])):
        assert world.rolls().checkpoints == (checkpoint,)
        assert ordinals(world.removed) == removed
        world.resume()
    assert world.rolls().reason == Reason.COMPLETED


def test_a_checkpoint_after_each_zone_needs_zones():
    World(statefulset(old()), pauseAfter=["zone"]).says(Reason.UNREADABLE_SETTING, "no zones", "zoneLabel")
    assert World(zone("a", old()), zone("b", old()), pauseAfter=["zone"]).rolls().checkpoints == ("set a",)


def test_in_a_group_the_sets_go_in_turn_and_each_zone_by_zone():
    world = Zoned(zone("p", *spread("aba")), zone("q", *spread("ab")), zoneLabel="zone", maxUnavailable=9)
    world.rolls()
    assert world.removed == ["p-2", "p-0", "p-1", "q-0", "q-1"]


def test_the_leader_goes_alone_after_all_zones():
    built = statefulset(*spread("abab"), annotations=annotated(LEADER, "zoneLabel: zone", "maxUnavailable: 9"))
    db = ZonedDatabase([built], leader="cache-2")
    assert db.rolls().reason == Reason.COMPLETED
    assert db.log == ["remove cache-0", "remove cache-3", "remove cache-1", "stepDown cache-2", "remove cache-2"]


def test_a_pod_in_maintenance_that_fails_a_check_holds_the_other_zones():
    built = statefulset(*spread("ab"), annotations=annotated(CHECK, LEADER, "zoneLabel: zone", "maxUnavailable: 9"))
    db = ZonedDatabase([built], leader="cache-1", maintenance=[1])
    db.failing = {"cache-1"}
    db.says(Reason.CHECK_FAILING, "cache-1")


def test_a_bad_release_costs_one_zone_and_is_rolled_back():
    world = zoned(onStall="rollback", readyTimeout=60)
    world.rolls(bad={"v2"})
    world.passes(100)
    assert world.rolls(bad={"v2"}).reason == Reason.ROLLED_BACK
    assert ordinals(world.removed) == [3, 0, 0, 3]


def test_an_undo_goes_one_pod_at_a_time_where_zones_cannot_be_read():
    world = zoned("aab", dict.fromkeys(range(3), new()), undo=True)
    world.lookup_results[ZoneOfNode] = NodeLabel("", denied=True)
    assert world.removes() == ["cache-2"]
    assert world.warns("rights.readNodes")
    assert world.rolls().reason == Reason.COMPLETED


def test_an_unready_pod_does_not_hide_a_label_that_nothing_has():
    world = zoned(changed={0: UNREADY}, zoneLabel="zonee", images={"main": "v3"})
    world.says(Reason.NO_ZONES, "zonee")
    assert world.patches == []


def test_too_many_zones_are_refused():
    zoned([f"n{each}" for each in range(1001)]).says(Reason.NO_ZONES, "more than 1000 zones")


def test_broken_pods_in_many_zones_are_all_repaired():
    world = zoned("abcdefg", dict.fromkeys(range(7), old(**CRASHING)))
    assert world.rolls().reason == Reason.COMPLETED
    assert ordinals(world.removed) == list(range(7))


def test_many_pods_that_were_never_scheduled_cost_few_lookups():
    world = zoned("a" * 300, dict.fromkeys(range(300), old(ready=False, never_ready=True, node=None)))
    asked, answer = [], world._answer
    world._answer = lambda lookup: asked.append(lookup) or answer(lookup)
    assert world.removes() == ["cache-0"]
    assert len(asked) < 20


@pytest.mark.parametrize("drained", [False, True], ids=["a pod fails its probe", "a pod is drained"])
def test_trouble_in_the_next_zone_does_not_cut_the_soak_short(drained):
    world = zoned("abb", setDelay=600)
    world.comes_back(*world.removes())
    world.says(Reason.SET_DELAY)
    (world.comes_back if drained else world.turns)("cache-1", ready=False)
    world.says(Reason.SET_DELAY)
    world.turns("cache-1", ready=True)
    world.says(Reason.SET_DELAY)


def test_set_delay_counts_from_when_a_replacement_that_was_not_ready_is_scaled_away():
    world = zoned("baa", setDelay=600, maxUnavailable=1, order="ascending")
    world.comes_back(*world.removes())
    assert world.removes() == ["cache-2"]
    world.passes(100)
    world.edit(replicas=2)
    world.pods.pop("cache-2", None)
    assert world.says(Reason.SET_DELAY, "Zone a").until == world.now + timedelta(seconds=600)


def test_a_pod_that_steadyroll_creates_in_the_next_zone_does_not_cut_the_soak_short():
    world = zoned("abb", setDelay=600)
    world.comes_back(*world.removes())
    world.says(Reason.SET_DELAY)
    world.state = world.state.but(ledger=created(world.state.ledger, "cache-1", world.now))
    world.comes_back("cache-1", ready=False)
    world.says(Reason.SET_DELAY)


def test_the_warnings_count_one_zone():
    world = zoned(maintenance=[0])
    world.pdbs = (disruption_budget(allowed=2, width=2),)
    assert world.warns("Up to 2 pods of zone a")
    assert not world.warns("PodDisruptionBudget")
