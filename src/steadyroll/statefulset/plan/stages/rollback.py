"""Begins a rollback or an undo. It only names the revisions; the other stages then roll as for any template."""

from collections.abc import Mapping

from steadyroll.core.messages import hold
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import RevisionChange
from steadyroll.statefulset.lookups import Revisions
from steadyroll.statefulset.plan.close import close, wait_for_controller
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, StepWithLedger, View


def undo(view: View) -> StageResult:
    if not view.spec.undo or view.ledger.rollback:
        return None
    if behind := next((owner for owner in view.rolled if not owner.observed), None):
        return wait_for_controller(behind)
    if view.spec.undo_only:
        return _undo_only(view)
    known = formers(view)
    # The template is back already, and only pods are left to do.
    halfway = any(_former(owner) == owner.sts.update_revision and owner.remaining for owner in view.rolled)
    if not known and not halfway and not any(map(_former, view.rolled)):
        known = {owner.name: previous for owner in view.rolled if (previous := _previous(view, owner))}
    if not known and not halfway:
        message = f"{view.spec.target} has no former revision to go back to. Change its template, and start a rollout."
        return close(view, Reason.NO_FORMER_REVISION, message)
    return begin_rollback(view, known, "Undo was asked for.")


def _undo_only(view: View) -> StageResult:
    """Takes back the named changes, or nothing: any other undo could go a release too far back, or revert a fix."""
    owners, revisions = {owner.name: owner for owner in view.targeted}, {}
    for name, change in view.spec.undo_only.items():
        if doubt := _doubt(view, owners[name], change) if name in owners else "it is gone, or has left the group":
            message = f"Nothing was undone, and {name} did not go back to {change.before}: {doubt}."
            return close(view, Reason.NO_FORMER_REVISION, f"{message} Check it, and change its template yourself.")
        if owners[name].sts.update_revision != change.before:
            revisions[name] = change.before
    return begin_rollback(view, revisions, "Undo was asked for.")


def _doubt(view: View, owner: SetView, change: RevisionChange) -> str | None:
    present = owner.sts.update_revision
    if present == change.before and not owner.remaining:
        return None
    if present != change.before and (change.after not in (None, present) or _previous(view, owner) != change.before):
        return "its template has been changed again, or that revision is gone"
    if owner.replicas and _former(owner) != change.before:
        return "its pods are not known to have run that revision"
    return None


def formers(view: View) -> dict[str, str]:
    """By set, the revision to restore. A paused set gets its own once it is no longer paused."""
    owners = [owner for owner in view.targeted if not owner.member.exempt]
    known = {owner.name: _former(owner) for owner in owners if _former(owner) != owner.sts.update_revision}
    return {name: revision for name, revision in known.items() if revision}


def begin_rollback(view: View, revisions: Mapping[str, str], cause: str) -> StageResult:
    for owner in view.rolled:
        if (former := revisions.get(owner.name)) and former not in _history(view, owner):
            message = (
                f"Revision {former} of {owner.name} no longer exists (see its revisionHistoryLimit), so there is no "
                "former revision to go back to. Change its template, and start a rollout."
            )
            return close(view, Reason.NO_FORMER_REVISION, message if view.spec.undo else f"{cause} {message}")
    entries = tuple(entry.but(waiting_since=view.now) for entry in view.ledger.entries)
    ledger = view.ledger.but(rollback=cause, gate=None, check=None, tries=(), entries=entries)
    for owner in view.targeted:
        ledger = ledger.with_set(owner.name, target_moved=False)
        if former := revisions.get(owner.name):
            ledger = ledger.with_set(
                owner.name, former=former, former_is_fixed=True, restore_from=owner.sts.update_revision
            )
    return StepWithLedger(hold(Reason.ROLLING_BACK, f"Going back to the former revision. {cause}"), ledger)


def _former(owner: SetView) -> str | None:
    """A former revision from the Lease counts only if the template has not moved on since."""
    return owner.set_ledger.former if owner.set_ledger.target == owner.sts.update_revision else None


def _previous(view: View, owner: SetView) -> str | None:
    """As `kubectl rollout undo` would choose, for a set that another controller rolled."""
    return next((name for name in reversed(_history(view, owner)) if name != owner.sts.update_revision), None)


def _history(view: View, owner: SetView) -> tuple[str, ...]:
    return view.snapshot.lookup(Revisions(owner.sts.uid, owner.sts.selector))
