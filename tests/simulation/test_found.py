"""Shrunk schedules that once broke a promise."""

import pytest

from tests.simulation.schedule import Move, Schedule, Setup
from tests.simulation.world import play


def at_removal(do, arg=None, after=0):
    return Move(do, arg, at="remove", after=after)


LATE = at_removal("land_late", 8)

FOUND = {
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
}


@pytest.mark.parametrize("name", FOUND)
def test_that(name):
    result = play(Schedule(*FOUND[name]))
    assert result.broken == [], "\n".join(result.log)
