"""Which quiet waits may leave a dead worker unnoticed for long."""

from steadyroll.core.messages import hold
from steadyroll.core.rest import HEARTBEAT_TIMEOUT, HEARTBEAT_TIMEOUT_AT_REST, heartbeat_timeout_when_quiet
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.planner import plan_unreachable
from tests.unit.statefulset.world import World, olds, statefulset


def timeouts(world):
    """When the cluster can be read, and when it cannot."""
    world.decide()
    unread = plan_unreachable(world.state, hold(Reason.UNREACHABLE, "It is away."), world.now, world.me)
    return {heartbeat_timeout_when_quiet(each) for each in (world.plan(), unread)}


def test_a_rollout_rests_only_once_its_replacement_is_back():
    world = World(statefulset(*olds(2)), delay="1h")
    assert world.removes() == ["cache-1"]
    assert timeouts(world) == {HEARTBEAT_TIMEOUT}
    world.comes_back("cache-1")
    assert timeouts(world) == {HEARTBEAT_TIMEOUT_AT_REST}


def test_a_pause_that_waits_for_a_lost_patch_does_not_rest():
    world = World(statefulset(*olds(2)), paused=True)
    assert timeouts(world) == {HEARTBEAT_TIMEOUT_AT_REST}
    world.state = world.state.but(ledger=world.state.ledger.losing({"uid-cache": 1}, world.now))
    assert world.says(Reason.REMOVAL_PENDING)
    assert timeouts(world) == {HEARTBEAT_TIMEOUT}
