"""Which targets a rollout has changed, and the input that takes one such change back."""

from steadyroll.core.messages import counted, listed
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.waves.state import Row, Status

TERMINATED = "Terminated"
# An undo writes no images, and does not stop for anyone.
_NOT_FOR_AN_UNDO = ("images", "restart", "paused", "pauseAfter")


def needs_undo(row: Row) -> bool:
    return bool(row.rollout.status.changes) and row.rollout.status.phase is not Phase.ROLLED_BACK


def doubt(row: Row) -> str | None:
    """Why a target that may have changed is not undone whole. An undo could take it a release too far back."""
    status = row.rollout.status
    if not row.rollout.started or status.phase is Phase.ROLLED_BACK:
        return None
    had_images = f"the template of {listed(status.had_images)} had the images already" if status.had_images else None
    if status.changes:
        return had_images
    if status.reason in (TERMINATED, Reason.INTERNAL_ERROR) or "could not be read" in status.message:
        return "its rollout ended without saying what it had written"
    if status.old_worker and status.total and status.reason != Reason.NOTHING_TO_DO:
        return "its worker is older than 0.2.0, and does not say what it wrote"
    if status.replaced:
        return f"its template had the images already, though {counted(status.replaced)} had to be replaced"
    if status.phase in (Phase.CANCELLED, Phase.FAILED) and 0 < status.updated < status.total:
        return "its template and some of its pods had the images already, or its workflow was reset"
    return had_images


def undo_of(spec: StatefulSetSpec, status: Status) -> dict[str, object]:
    """The child checks `undoOnly` against the cluster, since a template may have changed again."""
    given = {key: value for key, value in spec.model_dump(mode="json").items() if key not in _NOT_FOR_AN_UNDO}
    changes = {name: change.model_dump(mode="json") for name, change in status.changes.items()}
    # Whoever chose `rollback` wants no stall to last, and there is nothing further to go back to.
    on_stall = {"onStall": "fail"} if spec.on_stall == "rollback" else {}
    return given | on_stall | {"undo": True, "undoOnly": changes, "maintenance": list(status.maintenance)}
