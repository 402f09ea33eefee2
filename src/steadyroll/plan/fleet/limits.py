"""Keeps every version's limits, and backs off where someone else keeps undoing them."""

from datetime import datetime, timedelta

from steadyroll.model import keys
from steadyroll.model.base import quoted
from steadyroll.model.fleet_exchange import ApplyLimits
from steadyroll.model.fleet_spec import NO_ROOM
from steadyroll.model.fleet_state import FleetLedger, VersionLedger
from steadyroll.model.progress import LimitState
from steadyroll.model.reasons import Reason
from steadyroll.model.steps import Hold
from steadyroll.plan.fleet.view import Version, View
from steadyroll.plan.say import hold, listed

# So many reverts are undone at once. One more is a fight, unless the limits held for `PEACE` in between.
PATIENCE = 5
PEACE = timedelta(minutes=5)
_FIRST_BACKOFF = timedelta(seconds=30)
_LONGEST_BACKOFF = timedelta(minutes=30)


def observe_limits(view: View) -> FleetLedger:
    """Versions that are gone are forgotten, so the ledger does not grow over the months."""
    known = view.ledger.versions
    versions = {each.uid: _observed(each, known.get(each.uid, VersionLedger()), view.now) for each in view.versions}
    return view.ledger.but(versions=versions)


def _observed(version: Version, book: VersionLedger, now: datetime) -> VersionLedger:
    if book.limits != version.limits or version.deployment.recreates:
        book = book.but(limits=None, since=None, reverts=0, reverted_at=None)
    if not version.differing:
        return book.holding(version.limits, now)
    if book.since and not book.reverted_at:
        return book.but(reverts=book.reverts + 1 if now - book.since < PEACE else 1, reverted_at=now)
    return book


def _retry_at(book: VersionLedger) -> datetime | None:
    if not book.reverted_at or book.reverts <= PATIENCE:
        return None
    backoff: timedelta = _FIRST_BACKOFF * 2 ** min(book.reverts - PATIENCE - 1, 16)
    return book.reverted_at + min(backoff, _LONGEST_BACKOFF)


def limit_state(view: View, version: Version) -> LimitState:
    if version.deployment.recreates:
        return LimitState.RECREATE
    if version.unusable:
        return LimitState.UNUSABLE
    if version.limits.max_unavailable is not None and not version.differing:
        return LimitState.HELD
    retry_at = _retry_at(view.ledger.versions[version.uid])
    return LimitState.CONTESTED if retry_at and view.now < retry_at else LimitState.PENDING


def apply_limits(view: View) -> ApplyLimits | None:
    """All in one step, so that a Deployment whose write is refused holds back no other."""
    if not (pending := [each for each in view.versions if limit_state(view, each) is LimitState.PENDING]):
        return None
    message = f"Writing the limits of {listed([each.name for each in pending])}."
    return ApplyLimits(reason=Reason.APPLYING_LIMITS, message=message, versions=tuple(each.wanted for each in pending))


def unusable_limits(view: View) -> Hold | None:
    if version := next((each for each in view.versions if each.unusable), None):
        own = " That maxSurge is the Deployment's own: give maxSurgePerVersion." * (version.limits.max_surge is None)
        return hold(Reason.LIMIT_UNUSABLE, f"For {version.name}, {NO_ROOM}.{own}")
    return None


def contested_limits(view: View) -> Hold | None:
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
