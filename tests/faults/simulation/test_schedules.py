"""A quick run of seeded schedules. `python -m tests.faults.simulation` plays many more."""

from collections import Counter
from unittest.mock import patch

from steadyroll.backends import lookups
from tests.faults.simulation import temporal
from tests.faults.simulation.play import play
from tests.faults.simulation.safeguards import SAFEGUARDS
from tests.faults.simulation.schedule import Move, Schedule, Setup, generate, shrink


def test_no_schedule_breaks_a_promise():
    counts = Counter()
    for seed in range(20):
        result = play(generate(seed))
        assert result.broken == [], f"Replay and shrink it with: python -m tests.faults.simulation --seed {seed}"
        counts += result.counts
    assert counts["pods removed"] > 40
    assert all(counts[f"move {move}"] for move in ("land_late", "freeze", "crash", "terminate", "reset", "evict"))


def test_a_rollout_goes_on_from_where_the_release_left_it():
    result = play(Schedule(Setup(delay=2, released=True), (Move("upgrade", 0, at="remove", after=2),)))
    assert result.broken == []
    assert result.counts["workflow tasks replayed after an upgrade"] > 0
    assert result.counts["pods removed"] == 3


def test_a_rollout_at_rest_outlives_its_worker():
    moves = (Move("brake", "a", at="remove"), Move("crash", 0.5, at="quiet"), Move("unbrake", "a", at="quiet", after=2))
    result = play(Schedule(Setup(left_alone=True), moves))
    assert result.broken == []
    assert result.counts["waits that failed over at rest"] == 1


def test_a_rollout_that_fails_for_good_has_no_way_out():
    async def unknown(*_):
        return "unknown"

    with patch.object(lookups, "holder_status", unknown):
        result = play(Schedule(Setup(), (Move("terminate", after=1),)))
    assert [each.promise for each in result.broken] == ["ending"]
    assert "is Failed" in result.broken[0].detail


def test_a_rollout_that_does_not_come_to_rest_is_cut_short():
    with patch.object(temporal, "_MAX_TASKS", 5):
        assert play(Schedule(Setup(), ())).broken[0].promise == "livelock"


def test_a_seed_replays_exactly():
    assert play(generate(3)).log == play(generate(3)).log != play(generate(4)).log


def test_a_failure_shrinks_to_its_cause():
    safeguard = SAFEGUARDS["fresh read"]
    noise = (Move("lose_reply", 1, at="lease"), Move("flap", "a-1", after=5))
    noisy = Schedule(Setup(workers=2, claims="Retain"), (*noise, *safeguard.schedule.moves))
    with safeguard.taken_away():
        small = shrink(noisy, lambda schedule: safeguard.promise in play(schedule).promises)
    assert small == safeguard.schedule
    assert shrink(noisy, lambda _: True, seconds=0) == noisy
