"""`windows` in the planner. A `World` starts on Tuesday, 1 January 2030, at 00:00 UTC."""

from datetime import timedelta

from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from tests.unit.statefulset.database import HOOKS, LEADER, Database, annotated
from tests.unit.statefulset.world import CRASHING, START, World, new, old, olds, statefulset

LATER, NOW = "Wed 22:00-04:00 UTC", "Tue 00:00-00:01 UTC"


def test_it_waits_for_days_without_a_stall():
    world = World(statefulset(old()), windows=[LATER], onStall="fail")
    step = world.says(Reason.OUTSIDE_WINDOW, "cache-0", "Wed 02 Jan at 22:00 UTC")
    assert step.until == world.progress.next_at == START + timedelta(hours=46)
    world.now = step.until - timedelta(microseconds=1)
    world.says(Reason.OUTSIDE_WINDOW)
    assert (world.progress.phase, world.progress.stall) == (Phase.ROLLING, None)
    world.now = step.until
    assert world.removes() == ["cache-0"]


def test_the_last_pod_is_waited_for_and_the_rollout_ends_outside():
    world = World(statefulset(old()), windows=[NOW])
    world.removes()
    world.passes(120)
    assert world.rolls().reason == Reason.COMPLETED


def test_a_replacement_still_stalls_outside_and_the_rollback_does_not_wait():
    world = World(statefulset(*olds(3)), windows=[NOW], onStall="rollback")
    world.comes_back(*world.removes())
    world.comes_back(*world.removes(), **CRASHING)
    world.decide()
    world.passes(3600)
    assert world.rolls().reason == Reason.ROLLED_BACK
    assert world.now < START + timedelta(hours=2)


def test_a_repair_and_an_undo_do_not_wait():
    assert World(statefulset(old(**CRASHING), old()), windows=[LATER]).removes() == ["cache-0"]
    assert World(statefulset(new()), windows=[LATER], undo=True).removes() == ["cache-0"]


def test_a_scale_down_waits():
    built = statefulset(new(ready=False), new(), new(), replicas=2, ordered=True)
    World(built, maintenance=[0], windows=[LATER]).says(Reason.OUTSIDE_WINDOW, "cache-2")


def test_a_drained_pod_is_removed_and_no_other_is_drained():
    db = Database(2, HOOKS, windows=[NOW])
    assert db.calls == ["before cache-1"]
    db.passes(61)
    db.answers()
    db.comes_back(*db.removes())
    db.answers()
    db.says(Reason.OUTSIDE_WINDOW, "cache-0")
    assert db.log == ["before cache-1", "remove cache-1", "after cache-1"]


def handing_over():
    db = Database([statefulset(new(), old(), annotations=annotated(LEADER))], leader="cache-1", windows=[NOW])
    assert db.calls == ["stepDown cache-1"]
    db.passes(61)
    return db


def test_a_leader_that_has_handed_over_is_removed():
    db = handing_over()
    db.answers()
    assert db.removes() == ["cache-1"]


def test_a_handover_that_fails_stalls_on_time_and_is_not_tried_all_day():
    db = handing_over()
    db.failing_hooks = {"stepDown"}
    db.answers()
    db.decide()
    db.passes(900)
    db.says(Reason.STEP_DOWN_TIMEOUT, "cache-1", "a window opens")
    assert (db.calls, db.removed) == ([], [])


def test_an_empty_list_lifts_those_of_the_annotation():
    world = World(statefulset(old(), annotations=annotated(f"windows: {LATER}")))
    world.says(Reason.OUTSIDE_WINDOW)
    world.state = world.state.but(spec=world.state.spec.but(windows=()))
    assert world.warns("No window applies")
    assert world.removes() == ["cache-0"]


def test_the_eta_allows_for_the_hours_between():
    world = World(statefulset(*olds(8)), windows=["00:00-01:00 UTC"], delay="20m")
    removed = world.removes()
    world.passes(10)
    world.comes_back(*removed)
    world.says(Reason.DELAY)
    eta = world.progress.eta
    world.rolls()
    assert world.now > START + timedelta(days=2)
    assert abs(eta - world.now) < timedelta(minutes=2)


def test_an_unknown_time_zone_touches_nothing():
    world = World(statefulset(old()), windows=["22:00-04:00 Europe/Berln"], images={"main": "v3"})
    world.says(Reason.INVALID_INPUT, "did you mean Europe/Berlin?")
    world.edit(annotations=annotated("windows: 22:00-04:00 CEST"))
    world.start(images={"main": "v3"}).says(Reason.UNREADABLE_SETTING, "steadyroll/spec", "CEST")
    assert (world.patches, world.leases) == ([], {})


def test_an_unknown_time_zone_by_signal_blocks_and_lets_it_be_cancelled():
    world = World(statefulset(*olds(2)))
    world.comes_back(*world.removes())
    world.state = world.state.but(spec=world.state.spec.but(windows=("Mon 22:00-04:00 Mars",)))
    world.says(Reason.UNREADABLE_SETTING, "Mars")
    world.cancel()
    world.says(Reason.CANCELLED)
