"""Writes to a set before its pods roll: the takeover, the images, and the former template of a rollback."""

from steadyroll.model import keys
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.close import close, disown, wait_for_controller, would_restart
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.steps import EditSet, Patch


def edit_sets(view: View) -> StageResult:
    for owner in view.rolled:
        if not owner.observed:
            return wait_for_controller(owner)
        if problem := _reverted(owner):
            return close(view, Reason.CHANGE_REVERTED, problem)
        if patch := edit_for(view, owner):
            return patch
    return next(filter(None, (disown(view, owner) for owner in view.rolled)), None)


def edit_for(view: View, owner: SetView) -> Patch | None:
    sts, set_ledger = owner.sts, owner.set_ledger
    images = {} if set_ledger.images_written else view.spec.images
    restore = set_ledger.former if set_ledger.restore_from and not set_ledger.restored else None
    take_over = sts.strategy.type == "RollingUpdate" and bool(images or restore or _has_work(owner))
    if not (images or restore or take_over):
        return None
    change = EditSet(
        name=sts.name,
        uid=sts.uid,
        generation=sts.generation,
        revision=sts.update_revision,
        take_over=take_over,
        images=images,
        restore=restore,
    )
    if restore:
        return Patch(reason=Reason.ROLLING_BACK, message=f"Restoring revision {restore} of {sts.name}.", change=change)
    doing = f"Switching {sts.name} to OnDelete" if take_over else f"Writing the images of {sts.name}"
    return Patch(reason=Reason.UPDATING_SET, message=f"{doing}.", change=change)


def _has_work(owner: SetView) -> bool:
    """A pod in maintenance counts: left to itself, Kubernetes would replace it."""
    # A restart that fails hands back with pods left to do. Taking the set over again would loop.
    if owner.set_ledger.handed_back:
        return bool(would_restart(owner))
    # Kubernetes may be rolling the pods that `only` leaves out, and is stopped only for the sake of a chosen one.
    wanted = (each for each in owner.replicas if each.chosen or owner.set_ledger.taken_over)
    return any(each.outdated and not each.partitioned for each in wanted)


def _last_writer(owner: SetView, field: str) -> str:
    others = [name for name in owner.sts.managers.get(field, ()) if name != keys.FIELD_MANAGER]
    return f"The field manager {others[-1]}" if others else "Something"


def _reverted(owner: SetView) -> str | None:
    """GitOps undoes what it did not write. The write is repeated once, and then the rollout fails."""
    sts, set_ledger = owner.sts, owner.set_ledger
    if sts.strategy.type == "RollingUpdate" and set_ledger.retaken_at == sts.update_revision and _has_work(owner):
        return (
            f"{_last_writer(owner, 'updateStrategy')} keeps switching {sts.name} back to RollingUpdate, so Kubernetes "
            "is now rolling it by itself, without the delay or maintenance. Patch it to OnDelete, then "
            "put that into its manifest."
        )
    if set_ledger.restored and set_ledger.restore_from == sts.update_revision:
        return (
            f"{_last_writer(owner, 'template')} put revision {set_ledger.restore_from} back on {sts.name} after the "
            "rollback. Revert the change at its source, then start a rollout."
        )
    return None
