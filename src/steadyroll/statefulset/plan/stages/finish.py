"""No pod is left to remove: waits for the last ones, then defers or ends."""

from dataclasses import replace

from steadyroll.core.messages import counted, hold, listed
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.checks import wait_for_checks
from steadyroll.statefulset.plan.close import clean_up, close
from steadyroll.statefulset.plan.explain.waiting import wait_for
from steadyroll.statefulset.plan.observe.deleted_sets import wait_for_deleted_set
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.view import StepWithLedger, View
from steadyroll.statefulset.plan.stages.stall import or_stalled
from steadyroll.statefulset.steps import Step


def finish(view: View) -> Step | StepWithLedger:
    for owner in view.rolled:
        awaited = [each for each in owner.unsettled if each.chosen or each.in_flight]
        if down := [each for each in awaited if each.attempt or not (each.available or each.excused)]:
            return wait_for(view, owner, down, last=True)

    # Its pods may be outdated.
    if view.deleted and view.spec.group:
        return wait_for_deleted_set(view.deleted[0], view.ledger, view.scope)

    ends = not _deferred_for(view) and not (view.rolling_back and not view.spec.undo)
    if ends and (failing := or_stalled(view, wait_for_checks(view))):
        return failing

    ledger = view.ledger
    for owner in view.rolled:
        works = any(pod.ready and pod.revision == owner.sts.update_revision for pod in owner.member.pods.values())
        if works and all(each.partitioned for each in owner.left_out):
            ledger = ledger.with_set(owner.name, proven=owner.sts.update_revision)
    return _end(replace(view, ledger=ledger))


def _end(view: View) -> Step | StepWithLedger:
    target, replaced = view.spec.target, counted(view.replaced)
    skipped = [replica for owner in view.targeted for replica in owner.skipped]
    left_out = [replica.name for owner in view.targeted for replica in owner.left_out]
    not_chosen = f" Pods that were not chosen (only) stay on another revision: {listed(left_out)}." * bool(left_out)
    if view.rolling_back and not view.spec.undo:
        left = [replica.name for replica in skipped if not replica.partitioned]
        but = f", but for {listed(left)}, in maintenance or in a paused set: an undo restores the rest" * bool(left)
        message = f"{target} is back on its former revision{but}.{not_chosen}"
        message += f" The stall that caused this: {view.ledger.rollback}"
        return close(view, Reason.ROLLED_BACK, message)
    if held_back := _deferred_for(view):
        return clean_up(view, hand_back=False) or _defer(view, [replica.name for replica in held_back])
    changed = _images_changed(view)
    if skipped or left_out:
        outdated = listed([replica.name for replica in skipped if replica.outdated])
        away = listed([replica.name for replica in skipped if not replica.outdated])
        message = f"Replaced {replaced} of {target}"
        message += f", and left {outdated} outdated. {_for_the_rest(view, skipped)}" if outdated else "."
        message += f" Skipped while terminating or missing, and not back yet: {away}." * bool(away)
        return close(view, Reason.PODS_SKIPPED, message + not_chosen + changed)
    if view.replaced or view.spec.undo:
        return close(view, Reason.COMPLETED, f"Replaced {replaced} of {target}.{changed}")
    hint = "" if view.spec.restart else " To replace its pods all the same, start a rollout with restart."
    return close(view, Reason.NOTHING_TO_DO, f"No pod of {target} was outdated.{changed or hint}")


def _images_changed(view: View) -> str:
    """A rollout follows its template, so it can complete after a sync or an earlier run has replaced its images."""
    written = (owner for owner in view.targeted if owner.set_ledger.images_written)
    names = [owner.name for owner in written if not owner.sts.has_images(view.spec.images)]
    return f" The template of {listed(names)} was changed, and no longer has the images that were given." * bool(names)


def _for_the_rest(view: View, skipped: list[Replica]) -> str:
    """What replaces the skipped pods. A plain rollout does only where the template differs from theirs."""
    revisions = {owner.sts.update_revision for owner in view.targeted}
    if not any(each.outdated and each.pod and each.pod.revision in revisions for each in skipped):
        return "A later rollout updates the rest."
    if view.spec.undo:
        return "The template of a paused set is not restored: undo again once it is no longer paused."
    if view.spec.images and any(not owner.set_ledger.images_written for owner in view.targeted):
        return "The images are not written to a paused set: give them again once it is no longer paused."
    return "Only another restart replaces the rest."


def _deferred_for(view: View) -> list[Replica]:
    """A set that is left on OnDelete would take a `helm upgrade` and roll nothing, so its rollout stays open."""
    held_back = [replica for owner in view.targeted for replica in owner.skipped if replica.in_maintenance]
    chosen = view.spec.wait_for_maintenance
    kept_on_delete = any(owner.sts.taken_over for owner in view.rolled) and any(each.outdated for each in held_back)
    return held_back if (kept_on_delete if chosen is None else chosen) else []


def _defer(view: View, held_back: list[str]) -> StepWithLedger:
    # The other pods have proved this revision, so it is the one to go back to if a later template stalls.
    ledger = view.ledger.but(rollback=None) if not view.spec.undo else view.ledger
    for owner in view.rolled:
        ledger = ledger.with_set(owner.name, former_is_fixed=False, restore_from=None, restored=False)
    message = f"Only {listed(held_back)} is left" if len(held_back) == 1 else f"Only {listed(held_back)} are left"
    return StepWithLedger(hold(Reason.IN_MAINTENANCE, f"{message}, to be replaced once out of maintenance."), ledger)
