"""The parent's next step, as a pure function of its state and the time.

Unlike the other planners it runs in the workflow, since the state of 1,000 targets is too large to send with each
wait. So a change of what it decides needs `workflow.patched`.
"""

from datetime import datetime

from steadyroll.core.parent import is_parents_pause
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.waves.rollback import needs_undo
from steadyroll.waves.state import Child, Row, State, Status
from steadyroll.waves.steps import AskApproval, Cancel, Done, ReportBadSignal, Signal, Start, Step, Wait

# The inputs of so many children fit into one workflow task, and a pause is heard between two batches.
BATCH = 25

Plan = tuple[State, Step]


def plan(state: State, now: datetime) -> Plan:
    """The state that is returned already counts the step as taken."""
    if state.failed is None and not state.cancelled:
        state = state.but(failed=next(iter(state.where(lambda row: _fails(state, row.rollout))), None))
    if steering := _steer(state):
        return steering
    if state.cancelled or state.failed is not None:
        return _stop(state)
    if not state.checked:
        if unknown := state.where(lambda row: row.rollout.stale and not row.rollout.silent):
            return state, Wait(unknown)
        if state.where(lambda row: not is_free(row.rollout)):
            return state, Done()
        state = state.but(checked=True)
    return _roll(state, now)


def succeeded(state: State, child: Child) -> bool:
    phase = child.status.phase
    return child.ended and (
        phase is Phase.COMPLETED or (phase is Phase.COMPLETED_WITH_SKIPS and state.spec.allow_skips)
    )


def is_free(child: Child) -> bool:
    return not child.stale and not child.silent and child.status.phase is Phase.ROLLING


def rolls_back(state: State) -> bool:
    return state.failed is not None and state.spec.on_failure == "rollback" and not state.cancelled


def is_awaited(state: State, row: Row) -> bool:
    """If no worker tells a cancelled child's last status, only a rollback keeps waiting for it."""
    child = row.child
    return child.open or (child.ended and child.stale and (not child.silent or (rolls_back(state) and not row.undo)))


def owes_resume(child: Child) -> bool:
    """An old worker would take the parent's resume for a person's, and lift a checkpoint or that person's pause."""
    status = child.status
    theirs = status.old_worker and status.phase is Phase.PAUSED and not is_parents_pause(status.message)
    return child.open and not child.cancelled and bool(child.pause) and (child.stale or not theirs)


def _fails(state: State, child: Child) -> bool:
    return child.ended and not succeeded(state, child)


def _steer(state: State) -> Plan | None:
    """Passes a cancellation, a pause or a resume on to the children."""

    def unwanted(row: Row) -> bool:
        return state.cancelled or (state.failed is not None and row.undo is None)

    if rows := state.where(lambda row: row.child.open and not row.child.cancelled and unwanted(row)):
        reason = state.note if state.cancelled else f"Another target of {state.spec.target} has failed"
        return state.with_children(rows, lambda child: child.but(cancelled=True)), Cancel(rows, reason)
    if state.pause_request:
        if rows := state.where(lambda row: row.child.pause != state.pauses and _takes_pause(row.child)):
            paused = state.with_children(rows, lambda child: child.but(pause=state.pauses, stale=True))
            return paused, Signal("pause", rows)
        if state.pause_request.reason == Reason.BAD_SIGNAL and state.reported != state.pauses:
            return state.but(reported=state.pauses), ReportBadSignal(state.pause_request.message)
    elif rows := state.where(lambda row: owes_resume(row.child) and not row.child.stale):
        return state.with_children(rows, lambda child: child.but(pause=0, stale=True)), Signal("resume", rows)
    return None


def _takes_pause(child: Child) -> bool:
    """An old worker's own pause must not be overwritten, so such a child is asked first, if it answers."""
    has_its_own = child.status.phase is Phase.PAUSED and not is_parents_pause(child.status.message)
    may_have = has_its_own or (child.stale and not child.silent)
    return child.open and not child.cancelled and not (child.status.old_worker and may_have)


def _stop(state: State) -> Plan:
    """Waits for the children to tidy up, and then undoes the waves, the latest first."""
    awaited = state.where(lambda row: is_awaited(state, row))
    left = state.where(lambda row: needs_undo(row) and not row.undo) if rolls_back(state) else ()
    if not left:
        return state, Wait(awaited) if awaited else Done()
    wave = state.rows[left[-1]].wave
    if state.pause_request or any(not state.rows[each].undo or state.rows[each].wave != wave for each in awaited):
        return state, Wait(awaited)
    batch = tuple(each for each in left if state.rows[each].wave == wave)[:BATCH]
    rows = (row.but(undo=Child(started=True)) if index in batch else row for index, row in enumerate(state.rows))
    return state.but(rows=tuple(rows)), Start(batch)


def _roll(state: State, now: datetime) -> Plan:
    wave, rows = state.spec.waves[state.wave], state.where(lambda row: row.wave == state.wave)
    if state.awaits_approval:
        return state, Wait()
    if wave.approve and not state.approved:
        return state.but(awaits_approval=True), AskApproval(state.wave + 1)
    open_ones = tuple(each for each in rows if state.rows[each].child.open)
    if unstarted := tuple(each for each in rows if not state.rows[each].child.started):
        if state.pause_request:
            return state, Wait(open_ones)
        if not all(is_free(state.rows[each].child) for each in unstarted):
            return state, Wait((*open_ones, *unstarted))
        return _starting(state, unstarted[:BATCH]), Start(unstarted[:BATCH])
    if open_ones:
        return state, Wait(open_ones)
    state = state.but(soak_until=(until := state.soak_until or now + wave.soak))
    if now < until:
        return state, Wait(until=until)
    state = state.but(wave=state.wave + 1, approved=False, soak_until=None).outdated()
    return (state, Done()) if state.wave == len(state.spec.waves) else _roll(state, now)


def _starting(state: State, rows: tuple[int, ...]) -> State:
    # Until such a child has answered, it is treated as one whose pause an old worker would lose.
    held = [each for each in rows if state.spec.rollout(state.wave, state.rows[each].place)[1].paused]
    state = state.with_children(rows, lambda _: Child(started=True))
    return state.with_children(held, lambda child: child.but(status=Status(phase=Phase.PAUSED, old_worker=True)))
