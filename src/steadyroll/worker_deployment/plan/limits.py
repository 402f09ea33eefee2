"""Keeps every version's limits, and backs off where someone else keeps undoing them."""

from datetime import datetime, timedelta

from steadyroll.core.messages import hold, listed
from steadyroll.core.steps import Hold
from steadyroll.model import keys
from steadyroll.model.base import quoted
from steadyroll.model.progress import LimitState
from steadyroll.model.reasons import Reason
from steadyroll.model.worker_deployment_spec import NO_ROOM
from steadyroll.worker_deployment.plan.view import Version, VersionsView
from steadyroll.worker_deployment.state import VersionLedger, VersionsLedger
from steadyroll.worker_deployment.steps import ApplyLimits

# So many reverts are undone at once. One more begins a backoff, unless the limits held for `REVERT_WINDOW`.
REVERTS_BEFORE_BACKOFF = 5
REVERT_WINDOW = timedelta(minutes=5)
_FIRST_BACKOFF = timedelta(seconds=30)
_LONGEST_BACKOFF = timedelta(minutes=30)


def observe_limits(view: VersionsView) -> VersionsLedger:
    """Versions that are gone are forgotten, so the ledger does not grow over the months."""
    known = view.ledger.versions
    versions = {each.uid: _observed(each, known.get(each.uid, VersionLedger()), view.now) for each in view.versions}
    return view.ledger.but(versions=versions)


def _observed(version: Version, known: VersionLedger, now: datetime) -> VersionLedger:
    if known.limits != version.limits or version.deployment.recreates:
        known = known.but(limits=None, since=None, reverts=0, reverted_at=None)
    if not version.differing:
        return known.holding(version.limits, now)
    if known.since and not known.reverted_at:
        return known.but(reverts=known.reverts + 1 if now - known.since < REVERT_WINDOW else 1, reverted_at=now)
    return known


def _retry_at(known: VersionLedger) -> datetime | None:
    if not known.reverted_at or known.reverts <= REVERTS_BEFORE_BACKOFF:
        return None
    backoff: timedelta = _FIRST_BACKOFF * 2 ** min(known.reverts - REVERTS_BEFORE_BACKOFF - 1, 16)
    return known.reverted_at + min(backoff, _LONGEST_BACKOFF)


def limit_state(view: VersionsView, version: Version) -> LimitState:
    if version.deployment.recreates:
        return LimitState.RECREATE
    if version.unusable:
        return LimitState.UNUSABLE
    if version.limits.max_unavailable is not None and not version.differing:
        return LimitState.HELD
    retry_at = _retry_at(view.ledger.versions[version.uid])
    return LimitState.CONTESTED if retry_at and view.now < retry_at else LimitState.PENDING


def apply_limits(view: VersionsView) -> ApplyLimits | None:
    """All in one step, so that a Deployment whose write is refused holds back no other."""
    if not (pending := [each for each in view.versions if limit_state(view, each) is LimitState.PENDING]):
        return None
    message = f"Writing the limits of {listed([each.name for each in pending])}."
    return ApplyLimits(reason=Reason.APPLYING_LIMITS, message=message, versions=tuple(each.wanted for each in pending))


def unusable_limits(view: VersionsView) -> Hold | None:
    if version := next((each for each in view.versions if each.unusable), None):
        own = " That maxSurge is the Deployment's own: give maxSurgePerVersion." * (version.limits.max_surge is None)
        return hold(Reason.LIMIT_UNUSABLE, f"For {version.name}, {NO_ROOM}.{own}")
    return None


def contested_limits(view: VersionsView) -> Hold | None:
    contested = [each for each in view.versions if limit_state(view, each) is LimitState.CONTESTED]
    if not contested:
        return None
    managers = {each.deployment.managers.get(field) for each in contested for field in each.differing}
    names = [quoted(each) for each in sorted(filter(None, managers - {keys.FIELD_MANAGER}))]
    return hold(
        Reason.LIMIT_CONTESTED,
        f"{f'The field manager {listed(names)}' if names else 'Something'} keeps undoing the limits of "
        f"{listed([each.name for each in contested])}, so steadyroll is backing off. Stop it, or give both the same "
        "values. The signal configure makes steadyroll try again at once.",
        min(filter(None, (_retry_at(view.ledger.versions[each.uid]) for each in contested))),
    )
