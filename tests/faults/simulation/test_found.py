"""Shrunk schedules that once broke a promise."""

from dataclasses import replace

import pytest

from tests.faults.simulation.objects import CHURNING
from tests.faults.simulation.play import play
from tests.faults.simulation.schedule import Move, Schedule, Setup, Waves
from tests.support.story import EVERY


def at_removal(do, arg=None, after=0, nth=1):
    return Move(do, arg, at="remove", nth=nth, after=after)


LATE = at_removal("land_late", 8)

FOUND = {
    "a removal is not tried again while Kubernetes cannot create a higher pod": (
        Setup(replicas=2, ordered=True, may_create=False, stop=0.05, maintenance=("a-1",), sick=("a-1",)),
        (LATE, at_removal("refuse", "v2"), at_removal("evict", "a-1", after=0.05)),
    ),
    "a reset run is not paused while the former run's removal may land": (
        Setup(),
        (LATE, at_removal("pause"), at_removal("reset", 3, after=1)),
    ),
    "a successor is not paused while its predecessor's removal may land": (
        Setup(),
        (LATE, at_removal("terminate"), at_removal("start", after=1), at_removal("pause", after=1)),
    ),
    "a successor is not cancelled while its predecessor's removal may land": (
        Setup(),
        (LATE, at_removal("terminate"), at_removal("start", after=1), at_removal("cancel", after=1)),
    ),
    "a replacement that was unready between two rollouts serves the delay again": (
        Setup(delay=5),
        (at_removal("cancel", after=2), at_removal("flap", "a-2", after=4), at_removal("start", after=7)),
    ),
    "a repair that a disruption budget refuses names the way out": (
        Setup(image="bad", disruption_budget=1),
        (at_removal("evict", "a-1", after=2), at_removal("edit", ("a", "v1"), after=6)),
    ),
    "a pod that could not be created again names the way out": (
        Setup(ordered=True, claims="Retain", maintenance=("a-0",), sick=("a-0",)),
        (Move("delete_claim", "a-2"),),
    ),
    "a cancelled successor shuts out a removal that its predecessor has yet to record": (
        Setup(),
        (
            Move("slow_request", 2, at="record"),
            Move("terminate", at="record", after=0.2),
            Move("start", at="record", after=0.3),
            Move("cancel", at="record", after=0.3),
        ),
    ),
    "a reset to just after a continue-as-new does not take the Lease for adopted": (
        Setup(replicas=5, continue_after=10),
        (at_removal("land_late", 8, nth=5), at_removal("pause", nth=5), at_removal("reset", 99, after=1, nth=5)),
    ),
    "a reset to an earlier pause does not report that pause": (
        Setup(),
        (
            at_removal("pause", after=0.3),
            at_removal("resume", after=4),
            at_removal("land_late", 8, nth=2),
            at_removal("pause", nth=2),
            at_removal("reset", 3, after=1, nth=2),
        ),
    ),
    "a removal that thaws after its timeout leaves the Lease alone": (
        Setup(workers=2, delay=8),
        (Move("freeze", 15, at="begin"),),
    ),
    "a reset to earlier maintenance does not report its pod as skipped": (
        Setup(maintenance=("a-2",), boot=3),
        (
            at_removal("remove_maintenance", "a-2", after=2),
            at_removal("land_late", 8, nth=2),
            at_removal("add_maintenance", "a-2", nth=2),
            at_removal("reset", 5, after=1, nth=2),
        ),
    ),
    "no pod goes once admission refuses its replacement": (Setup(), (at_removal("refuse", EVERY, after=0.6),)),
    "one pod goes alone where no dry run is allowed": (Setup(refused="v2", may_create=False, budget=3), ()),
    "a set that is deleted holds the others back": (Setup(sets=2, replicas=2), (at_removal("orphan_set", "a", 0.1),)),
    "a surplus pod is down until it is gone": (Setup(sets=2, stop=4), (Move("scale", ("b", 2)),)),
    "a replacement that is scaled away and back serves the delay": (
        Setup(delay=8),
        (at_removal("scale", ("a", 2), after=2), at_removal("scale", ("a", 3), after=3)),
    ),
    "a replacement that keeps failing is a stall": (Setup(image=CHURNING), ()),
    "a bad pod that came from a drain is a stall": (Setup(image="bad"), (Move("evict", "a-0"),)),
    "a rollback restores a pod that a drain has updated below the partition": (
        Setup(takeover=True, partition=2, work="images", image="bad", on_stall="rollback"),
        (at_removal("evict", "a-0", after=1),),
    ),
    "a zone that drains have put on the bad revision altogether is a stall": (
        Setup(sets=2, replicas=2, image="bad"),
        (Move("evict", "a-0"), Move("evict", "a-1")),
    ),
    "a successor that finds no set does not fail while its predecessor's removal may land": (
        Setup(),
        (
            at_removal("land_late", 15),
            at_removal("orphan_set", "a", after=0.02),
            at_removal("terminate", after=1),
            at_removal("start", after=7),
        ),
    ),
    "no repair follows a refused replacement that OrderedReady does not try again": (
        Setup(ordered=True, refused=EVERY, may_create=False),
        (Move("sicken", "a-0", after=6.4),),
    ),
    "a set that has yet to adopt its pods does not show that a removal has landed": (
        Setup(sets=2, replicas=2, controller_lag=0.7),
        (
            at_removal("land_late", 28),
            at_removal("pause"),
            at_removal("orphan_set", "a", after=1),
            at_removal("create_set", "a", after=15),
        ),
    ),
    "a revision that no pod has run is not taken to work": (
        Setup(takeover=True, partition=2, refused="bad", work="images", image="bad"),
        (Move("scale", ("a", 2), after=13), Move("scale", ("a", 3), after=19)),
    ),
    "a repair that waits for a deleted set says so": (
        Setup(
            sets=3,
            takeover=True,
            watch_lag=0.5,
            image="bad",
            budget=3,
            order="ascending",
            on_stall="rollback",
            maintenance=("a-0",),
        ),
        (Move("orphan_set", "b", at="plan", after=4.04),),
    ),
    "maintenance that is sent again while the pod's set is deleted still holds": (
        Setup(sets=2, maintenance=("b-0",)),
        (Move("orphan_set", "b", after=0.31), Move("add_maintenance", "b-0", after=1.31)),
    ),
    "a pod that stayed while its set was deleted is removed after all": (
        Setup(sets=2, replicas=2),
        (
            Move("lose_request", 0, at="remove"),
            at_removal("orphan_set", "a", after=0.02),
            at_removal("create_set", "a", after=50),
        ),
    ),
    "a rollback restores the template of a set that has no chosen pod": (
        Setup(sets=2, replicas=2, work="images", image="bad", on_stall="rollback", only=("b-1",)),
        (),
    ),
    "a pod that was not chosen does not keep the rollout open": (
        Setup(zones=2, only=("a-2",)),
        (Move("cordon", ("a-0", 28)), at_removal("evict", "a-0", after=0.3)),
    ),
    "an outdated pod below the partition is a skip, though it was not chosen": (
        Setup(takeover=True, partition=2, work="images", only=("a-2",)),
        (),
    ),
    "a pod that was not chosen and fails on the new revision stalls the rollout": (
        Setup(takeover=True, image="bad", only=("a-0",)),
        (),
    ),
    "a pod of another zone that OrderedReady keeps missing names the way out": (
        Setup(ordered=True, zones=2, maintenance=("a-0", "a-1"), sick=("a-0",)),
        (Move("evict", "a-1"),),
    ),
    "a pod that is missing in maintenance is a skip": (
        Setup(stop=2),
        (at_removal("add_maintenance", "a-1", after=1.02, nth=2), at_removal("evict", "a-0", after=0.3)),
    ),
}


@pytest.mark.parametrize("name", FOUND)
def test_that(name):
    result = play(Schedule(*FOUND[name]))
    assert result.broken == [], "\n".join(result.log)


def test_a_terminate_during_a_slow_read_spares_the_pod():
    moves = (Move("slow_reply", 0.5, at="read"), Move("terminate", at="read", after=0.2))
    log = play(Schedule(Setup(), moves)).log
    removers = {line.split()[1] for line in log if "remove answers" in line}
    assert removers == {"run-1:"}, "\n".join(log)


@pytest.mark.parametrize("fault", ["freeze", "land_late"])
@pytest.mark.parametrize(("stop", "phase"), [("pause", "Paused"), ("cancel", "Cancelled")])
def test_no_takeover_lands_after_the_rollout_has_stopped(fault, stop, phase):
    moves = (Move(fault, 8, at="patch"), Move(stop, at="patch"))
    log = "\n".join(play(Schedule(Setup(work="images", takeover=True, workers=2), moves)).log)
    assert log.index("run-0: patch answers 200") < log.index(f"run-0 is {phase}"), log


def test_a_leader_that_is_slow_to_answer_holds_no_removal_back():
    assert play(Schedule(Setup(replicas=2, leader="action", leader_answers_in=11), ())).broken == []


def test_no_undrain_overtakes_a_drain_whose_connection_was_cut():
    result = play(Schedule(Setup(hooks=True), (Move("land_late", 4, at="call"), Move("cancel", at="call"))))
    assert result.broken == []
    assert result.counts["ended Cancelled (Cancelled)"]


def test_a_rollback_restores_a_set_whose_pods_are_all_in_maintenance():
    setup = Setup(sets=2, work="images", image="bad", on_stall="rollback", only=("a-1",))
    assert play(Schedule(replace(setup, replicas=2, maintenance=("b-0", "b-1")), ())).broken == []


def test_waves_are_not_rolled_back_while_a_set_keeps_the_images_that_the_release_wrote():
    failing = Setup(work="images", image="bad", on_stall="fail", wave=1)
    upgraded = Schedule(Setup(sets=3, replicas=2, work="images", released=True), (Move("upgrade", 0, at="patch"),))
    result = play(Schedule(upgraded.setup, upgraded.moves, waves=Waves((Schedule(failing, ()),), rollback=True)))
    assert result.broken == [], "\n".join(result.log)
    assert "RollbackIncomplete" in "\n".join(result.log)
