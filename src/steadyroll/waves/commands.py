"""The commands that a notification offers."""

import shlex

from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.waves.rollback import needs_undo
from steadyroll.waves.state import State

_MOST_UNDOS = 3


def commands_for(state: State, progress: Progress) -> list[str]:
    target = state.spec.target
    status = f"To see each target: steadyroll status {target}"
    if progress.reason == Reason.AWAITING_APPROVAL:
        return [f"To approve: steadyroll resume {target} --wave {progress.wave}", status]
    if progress.reason == Reason.BAD_SIGNAL:
        return [f"To go on: steadyroll resume {target}", status]
    if progress.phase is Phase.COMPLETED:
        return []
    changed = [row for row in reversed(state.rows) if needs_undo(row) and not row.undo and state.failed is not None]
    undos = (
        f"To undo {row.label}: steadyroll undo "
        + shlex.join([str(row.target), "-n", row.target.namespace, "--task-queue", row.task_queue])
        for row in changed[:_MOST_UNDOS]
    )
    return [status, *undos]
