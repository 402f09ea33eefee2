"""The parent's progress, which follows from its state alone."""

from collections.abc import Callable, Sequence

from steadyroll.core.messages import counted, listed
from steadyroll.core.parent import is_parents_pause
from steadyroll.model.progress import Phase, Progress, TargetProgress, WaveProgress
from steadyroll.model.reasons import Reason
from steadyroll.waves.planner import is_awaited, is_free, owes_resume, rolls_back, succeeded
from steadyroll.waves.rollback import doubt, needs_undo
from steadyroll.waves.state import Row, State

Explained = tuple[Reason, str]


def progress_of(state: State, *, done: bool = False) -> Progress:
    reason, message = explain(state, done=done)
    waves: list[list[TargetProgress]] = [[] for _ in state.spec.waves]
    for row in state.rows:
        waves[row.wave].append(_target(state, row))
    return Progress(
        phase=reason.phase,
        reason=reason,
        message=message,
        total=sum(row.child.status.total for row in state.rows),
        updated=sum(row.child.status.updated for row in state.rows if not row.undo),
        replaced=sum(child.status.replaced for row in state.rows for child in (row.rollout, row.undo) if child),
        next_at=state.soak_until if reason is Reason.SOAK else None,
        warnings=(
            *state.warnings,
            *([_failure(state)] if state.failed is not None and reason.phase is Phase.PAUSED else ()),
        ),
        change=state.spec.change,
        wave=min(state.wave + 1, len(waves)),
        waves=tuple(
            WaveProgress(approve=wave.approve, soak=wave.soak, targets=tuple(targets))
            for wave, targets in zip(state.spec.waves, waves, strict=True)
        ),
    )


def explain(state: State, *, done: bool = False) -> Explained:
    if done:
        return _ending(state)
    awaited = [row for row in state.rows if is_awaited(state, row)]
    if state.cancelled or any(row.child.cancelled for row in awaited):
        cause = "The rollout is cancelled." if state.cancelled else _failure(state)
        waiting = f"{cause} Waiting until these have tidied up: {_names(awaited)}."
        return _silent(awaited, cause) or (Reason.STOPPING_TARGETS, waiting)
    if state.pause_request:
        return _pausing(state, awaited) or (Reason(state.pause_request.reason), state.pause_request.message)
    if not state.checked:
        return Reason.STARTING, "Checking that every target has a worker, and no open rollout."
    if state.failed is not None:
        undoing = Reason.ROLLING_BACK, f"{_failure(state)} Undoing {_names(awaited)}."
        stopping = Reason.STOPPING_TARGETS, _failure(state)
        return _held(awaited, "The rollback") or (undoing if any(row.undo for row in awaited) else stopping)
    wave = f"Wave {min(state.wave + 1, len(state.spec.waves))} of {len(state.spec.waves)}"
    if state.awaits_approval:
        way = f'Send the signal resume with {{"wave": {state.wave + 1}}} to go on.'
        rows = [row for row in state.rows if row.wave == state.wave]
        return Reason.AWAITING_APPROVAL, f"{wave} waits for approval: {_names(rows)}. {way}"
    if state.soak_until:
        return Reason.SOAK, f"{wave} is done, and soaks."
    unstarted = [row for row in state.rows if row.wave == state.wave and not row.child.started]
    checked = [row for row in unstarted if not row.child.stale or row.child.silent]
    doing = f"rolls {_names(awaited)}" if awaited else "starts"
    return _held([*awaited, *checked], wave) or (Reason.ROLLING_WAVE, f"{wave} {doing}.")


def _pausing(state: State, awaited: Sequence[Row]) -> Explained | None:
    if not (rows := [row for row in awaited if row.child.stale or row.child.status.phase is not Phase.PAUSED]):
        return None
    waiting = f"Pausing. Not confirmed yet by {_names(rows)}."
    if resumed := [row for row in rows if not row.child.stale and row.child.status.reason != Reason.REMOVAL_PENDING]:
        waiting = f"Not paused: {_names(resumed)} was resumed by its own target. Pause it, or pause this rollout again."
    return _silent(rows, "Not paused everywhere yet.") or (Reason.STOPPING_TARGETS, waiting)


def _held(rows: Sequence[Row], subject: str) -> Explained | None:
    """The most urgent cause for which these rows do not go on."""

    def first(reason: Reason, test: Callable[[Row], bool]) -> Explained | None:
        if not (found := [row for row in rows if test(row)]):
            return None
        # A child's advice is about its own target, so it stays in its row.
        status = found[0].child.status
        fact = status.message if reason is Reason.TARGET_BUSY else f"It is {status.phase} ({status.reason})."
        return reason, f"{subject} waits for {_names(found)}. {fact if len(found) == 1 else 'See each target.'}"

    resuming = [row for row in rows if row.child.open and (row.child.stale or owes_resume(row.child))]
    return (
        _silent(rows, f"{subject} waits.")
        or ((Reason.RESUMING, f"Resuming {_names(resuming)}.") if resuming else None)
        or first(Reason.TARGET_STALLED, lambda row: row.child.status.phase is Phase.STALLED)
        or first(Reason.TARGET_BUSY, lambda row: row.child.status.reason == Reason.TARGET_BUSY)
        or first(Reason.TARGET_BLOCKED, lambda row: row.child.status.phase in (Phase.BLOCKED, Phase.DEFERRED))
        or first(Reason.ROLLING_WAVE, lambda row: row.child.status.phase is Phase.PAUSED)
        or first(Reason.ROLLING_WAVE, lambda row: row.child.status.reason == Reason.OUTSIDE_WINDOW)
    )


def _silent(rows: Sequence[Row], fact: str) -> Explained | None:
    queues = _silent_queues(rows)
    return (Reason.NO_WORKER, f"{fact} No worker answers on task queue {queues}. Start one.") if queues else None


def _silent_queues(rows: Sequence[Row]) -> str:
    return listed([*dict.fromkeys(row.task_queue for row in rows if row.child.silent)])


def _ending(state: State) -> Explained:
    changed = [row for row in state.rows if row.rollout.status.changes or row.rollout.status.replaced]
    kept = [row for row in changed if not _is_back(state, row)]
    left = f" Changed, and left so: {_names(kept)}." if kept else ""
    if state.cancelled:
        failure = f" {_failure(state)}" if state.failed is not None else ""
        return Reason.CANCELLED, f"The rollout was cancelled in wave {state.wave + 1}.{failure}{left}"
    if not state.checked:
        for row in state.rows:
            if (status := row.child.status).reason == Reason.INVALID_INPUT:
                place = f"wave {row.wave + 1}, target {row.place + 1}"
                return Reason.INVALID_INPUT, f"Bad input: {place}: windows: {status.message}"
        busy = [row for row in state.rows if not is_free(row.child) and not row.child.silent]
        queues = _silent_queues(state.rows)
        no_worker = f" No worker answers on task queue {queues}: start one, or correct the name." * bool(queues)
        open_ones = f" A rollout is open on {_names(busy)}: let it end, or cancel it." * bool(busy)
        return Reason.TARGET_NOT_READY, f"Nothing was started.{no_worker}{open_ones}"
    if rolls_back(state):
        return _rolled_back(state)
    if state.failed is not None:
        return Reason.TARGET_FAILED, f"{_failure(state)} No later wave was started.{left}"
    message = f"Rolled {counted(len(state.rows), 'target')} in {counted(len(state.spec.waves), 'wave')}."
    return Reason.PODS_SKIPPED if (skips := _skips(state.rows)) else Reason.COMPLETED, message + skips


def _skips(rows: Sequence[Row]) -> str:
    skipping = [row for row in rows if row.child.status.phase is Phase.COMPLETED_WITH_SKIPS]
    return f" Pods were skipped in {_names(skipping)}." if skipping else ""


def _rolled_back(state: State) -> Explained:
    back = [row for row in state.rows if _is_back(state, row)]
    message = _failure(state) + f" Back on the former revision: {_names(back)}." * bool(back) + _skips(back)
    if rest := [row for row in state.rows if doubt(row) or (needs_undo(row) and not _is_back(state, row))]:
        return Reason.ROLLBACK_INCOMPLETE, f"{message} Not undone: {_names(rest)}. See each target."
    return (Reason.ROLLED_BACK, message) if back else (Reason.TARGET_FAILED, f"{message} Nothing had been changed.")


def _is_back(state: State, row: Row) -> bool:
    return succeeded(state, row.undo) and not doubt(row) if row.undo else row.rollout.status.phase is Phase.ROLLED_BACK


def _failure(state: State) -> str:
    assert state.failed is not None
    row = state.rows[state.failed]
    status = row.rollout.status
    phase, reason = (status.phase, status.reason) if status.phase.closed else (Phase.CANCELLED, Reason.CANCELLED)
    how = f"{phase}{f' ({reason})' * (reason != phase)}"
    skips = " allowSkips would accept that." * (status.phase is Phase.COMPLETED_WITH_SKIPS)
    return f"Wave {row.wave + 1} failed, since {row.label} ended as {how}.{skips}"


def _target(state: State, row: Row) -> TargetProgress:
    child = row.child
    phase, reason, message = child.status.phase if child.started else None, child.status.reason, child.status.message
    if child.ended and not child.status.phase.closed:
        phase, reason, message = Phase.CANCELLED, Reason.CANCELLED, ""
    elif child.silent:
        reason, message = Reason.NO_WORKER, f"No worker answers on task queue {row.task_queue}."
    elif child.status.at_work or (phase is None and reason != Reason.TARGET_BUSY):
        # The parent does not hear when these change.
        reason, message = "", ""
    elif is_parents_pause(message):
        message = ""
    if rolls_back(state) and child.ended and not child.stale and (why := doubt(row)):
        message = f"{'Undone in part' if row.undo else 'Not undone'}, since {why}. {message}"
    # What failed its wave still matters once it is undone.
    if row.undo and state.failed is not None and state.rows[state.failed] is row:
        undone = phase is Phase.COMPLETED and not doubt(row)
        message = f"{'Undone.' if undone else message} Before that: {row.rollout.status.message}".lstrip()
    return TargetProgress(
        task_queue=row.task_queue,
        namespace=row.target.namespace,
        target=str(row.target),
        phase=phase,
        reason=reason,
        message=message,
        total=child.status.total,
        updated=child.status.updated,
        undo=row.undo is not None,
    )


def _names(rows: Sequence[Row]) -> str:
    return listed([row.label for row in rows])
