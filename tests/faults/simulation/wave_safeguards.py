"""As `safeguards.py`, for the parent of waves."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from unittest.mock import AsyncMock, patch

from steadyroll.model.progress import Phase
from steadyroll.waves import planner, progress
from steadyroll.waves.rollback import needs_undo
from steadyroll.waves.state import State
from steadyroll.waves.steps import Done, Start
from steadyroll.workflows import waves
from tests.faults.simulation.safeguards import Safeguard
from tests.faults.simulation.schedule import Move, Schedule, Setup, Waves

_SMALL = Setup(replicas=1, work="images")
_FAILING = replace(_SMALL, image="bad", on_stall="fail")


def _no_order():
    def all_at_once(state, now, roll=planner._roll):
        rows = state.where(lambda row: not row.rollout.started)
        return (planner._starting(state, rows), Start(rows)) if rows else roll(state, now)

    return patch.object(planner, "_roll", all_at_once)


def _no_stop_at_a_failure():
    return patch.object(planner, "_fails", lambda *_: False)


def _no_stop_at_a_skip():
    return patch.object(planner, "succeeded", lambda _, child: child.ended)


def _no_soak():
    return patch.object(waves, "plan", lambda state, now: planner.plan(state.but(soak_until=now - timedelta(1)), now))


def _no_approval():
    return patch.object(planner, "_roll", lambda state, now, roll=planner._roll: roll(state.but(approved=True), now))


def _no_number_on_an_approval():
    return patch.object(State, "approving", lambda state, _: state.but(awaits_approval=False, approved=True).outdated())


def _no_pause_of_the_children():
    return patch.object(waves.WaveRollout, "signal", AsyncMock())


def _no_pause_between_waves():
    def unpaused(state, now, roll=planner._roll):
        planned, step = roll(state.but(pause_request=None), now)
        return planned.but(pause_request=state.pause_request), step

    return patch.multiple(planner, _roll=unpaused, _takes_pause=lambda _: False)


def _no_wait_for_the_children():
    return patch.object(planner, "_stop", lambda state: (state, Done()))


def _no_confirmation_of_a_pause():
    return patch.object(progress, "_pausing", lambda *_: None)


@contextmanager
def _no_undo():
    def only_the_failed(row):
        return needs_undo(row) and row.rollout.status.phase is Phase.FAILED

    with patch.object(planner, "needs_undo", only_the_failed), patch.object(progress, "needs_undo", only_the_failed):
        yield


def _no_order_of_undos():
    def earliest_first(state, stop=planner._stop):
        backwards = state.but(rows=state.rows[::-1])
        planned, step = stop(backwards)
        if not isinstance(step, Start):
            return stop(state)
        return planned.but(rows=planned.rows[::-1]), Start(tuple(len(state.rows) - 1 - row for row in step.rows))

    return patch.object(planner, "_stop", earliest_first)


def _waves(*setups, moves=(), **options):
    """A wave for each setup, and `moves` for the first."""
    first, *others = (Schedule(replace(setup, wave=at), ()) for at, setup in enumerate(setups))
    return replace(first, moves=moves, waves=Waves(tuple(others), **options))


def _to_the_parent(schedule, *moves):
    return replace(schedule, waves=replace(schedule.waves, moves=moves))


WAVE_SAFEGUARDS = {
    "order of waves": Safeguard(_no_order, "wave order", _waves(_SMALL, _SMALL)),
    "stop at a failed wave": Safeguard(_no_stop_at_a_failure, "wave order", _waves(_FAILING, _SMALL)),
    "stop at a wave with skipped pods": Safeguard(
        _no_stop_at_a_skip, "wave order", _waves(replace(_SMALL, replicas=2, maintenance=("a-1",)), _SMALL)
    ),
    "soak between waves": Safeguard(_no_soak, "soak", _waves(_SMALL, _SMALL, soak=5)),
    "approval of a wave": Safeguard(_no_approval, "approval", _waves(_SMALL, _SMALL, approve=True)),
    "refusal of an early approval": Safeguard(
        _no_number_on_an_approval,
        "approval",
        _to_the_parent(_waves(_SMALL, _SMALL, approve=True), Move("approve", 1, at="approval")),
    ),
    "pause of each open target": Safeguard(
        _no_pause_of_the_children,
        "pause passed on",
        _to_the_parent(
            _waves(replace(_SMALL, replicas=2, boot=4), _SMALL), Move("pause", at="remove"), Move("resume", after=8)
        ),
    ),
    "wait until each target has paused": Safeguard(
        _no_confirmation_of_a_pause,
        "waves paused",
        _to_the_parent(
            _waves(_SMALL, _SMALL, moves=(Move("land_late", 4, at="remove"),)),
            Move("pause", at="remove"),
            Move("resume", after=8),
        ),
    ),
    "pause between waves": Safeguard(
        _no_pause_between_waves,
        "waves paused",
        _to_the_parent(_waves(_SMALL, _SMALL, soak=2), Move("pause", at="soak"), Move("resume", at="soak", after=8)),
    ),
    "wait for cancelled targets": Safeguard(
        _no_wait_for_the_children,
        "waves closed",
        _to_the_parent(_waves(_SMALL, _SMALL, moves=(Move("land_late", 4, at="remove"),)), Move("cancel", at="remove")),
    ),
    "undo of earlier waves": Safeguard(_no_undo, "waves rolled back", _waves(_SMALL, _FAILING, rollback=True)),
    "order of undos": Safeguard(_no_order_of_undos, "undo order", _waves(_SMALL, _FAILING, rollback=True)),
}
