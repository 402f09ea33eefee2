"""Ending a rollout while the API server refuses something."""

from steadyroll.core.ledger import Refusal
from steadyroll.model import keys
from steadyroll.model.reasons import Reason
from tests.unit.statefulset.world import ROLLING_UPDATE, World, new, old, olds, statefulset


def test_a_refused_eviction_does_not_keep_a_cancel_from_handing_back():
    world = World(statefulset(new(), new(), strategy=ROLLING_UPDATE), restart=True)
    world.is_refused("Cannot evict pod as it would violate the pod's disruption budget.")
    assert world.says(Reason.DISRUPTION_BUDGET)
    world.cancel()
    assert world.says(Reason.CANCELLED)
    assert world.sets["cache"].strategy == ROLLING_UPDATE


def test_nor_from_creating_a_pod_that_is_owed():
    world = World(statefulset(old(ready=False), *olds(3), ordered=True), maintenance=[0], order="ascending")
    assert world.removes() == ["cache-1"]
    refusal = Refusal(cause="denied", subject="evict a pod of cache", message="no", at=world.now, context="cache-2")
    world.state = world.state.but(ledger=world.state.ledger.refused(refusal))
    world.cancel()
    assert world.rolls().reason == Reason.CANCELLED
    assert world.created == ["cache-1"]


def test_a_cancel_ends_though_the_lease_cannot_be_written():
    world = World(statefulset(*olds(2)), paused=True)
    world.decide()
    world.leases.clear()
    world.cancel()
    refusal = Refusal(cause="denied", subject=world.plan().step.subject, message="no", at=world.now)
    world.state = world.state.but(ledger=world.state.ledger.refused(refusal))
    assert world.says(Reason.CANCELLED)


def test_release_does_not_claim_to_have_handed_back_a_paused_set():
    paused = {keys.SET_PAUSED: "true"}
    world = World(statefulset(new(), original=ROLLING_UPDATE, annotations=paused), release=True)
    assert world.says(Reason.RELEASE_REFUSED, keys.SET_PAUSED)
