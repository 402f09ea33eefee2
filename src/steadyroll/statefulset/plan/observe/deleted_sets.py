"""A set of the group that has been deleted, as when its claims are resized with `--cascade=orphan`.

Nothing says whether its pods are available, so it holds the other sets back: until it is created again, or until its
pods have been gone for `readyTimeout`.
"""

from datetime import datetime

from steadyroll.core.lease import LeaseRecord
from steadyroll.core.messages import hold
from steadyroll.core.steps import Hold
from steadyroll.model.durations import format_duration
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.ledger import Ledger, SetLedger
from steadyroll.statefulset.lookups import PodsBySet
from steadyroll.statefulset.plan.observe.scope import Scope
from steadyroll.statefulset.snapshot import Snapshot


def observe_deleted_sets(ledger: Ledger, scope: Scope, snapshot: Snapshot, now: datetime) -> Ledger:
    members = {member.name for member in scope.members}
    for name, set_ledger in ledger.sets.items():
        if name in members or _exists(name, snapshot) or not scope.group:
            left, gone_since = name not in members, None
        elif set_ledger.left:
            continue
        else:
            gone_since = None if name in snapshot.lookup(PodsBySet()) else set_ledger.gone_since or now
            left = gone_since is not None and now >= gone_since + scope.spec.ready_timeout
        if (left, gone_since) != (set_ledger.left, set_ledger.gone_since):
            ledger = ledger.with_set(name, left=left, gone_since=gone_since)
    return ledger


def find_deleted_sets(
    ledger: Ledger, scope: Scope, snapshot: Snapshot, record: LeaseRecord | None, now: datetime
) -> Ledger:
    """Those that were deleted before this rollout began, as far as their pods or the Lease show."""
    if not scope.group:
        return ledger
    recorded = record.sets if record else {}
    # The orphans of a set on the Lease count even without the group's label, so only then must every pod be read.
    orphans = snapshot.lookup(PodsBySet(scope.group if all(_exists(name, snapshot) for name in recorded) else ""))
    names = {name for name, groups in orphans.items() if scope.group in groups or (groups and name in recorded)}
    since = now - scope.spec.ready_timeout
    names |= {name for name, each in recorded.items() if each.removed_at and each.removed_at > since}
    names |= {each.set_name for each in (record.attempts if record else ()) if each.lands_by > since}
    found = {name: SetLedger(uid="") for name in sorted(names) if not _exists(name, snapshot)}
    return ledger.but(sets={**found, **ledger.sets})


def deleted_sets(ledger: Ledger, scope: Scope) -> list[str]:
    members = {member.name for member in scope.members}
    return [name for name, set_ledger in ledger.sets.items() if not set_ledger.left and name not in members]


def wait_for_deleted_set(name: str, ledger: Ledger, scope: Scope) -> Hold:
    gone_since, timeout = ledger.sets[name].gone_since, scope.spec.ready_timeout
    pods = "Its pods are gone too" if gone_since else "Its pods are still there, and nothing would recreate them"
    return hold(
        Reason.OTHER_SET_UNAVAILABLE,
        f"StatefulSet {name} of group {scope.group} has been deleted. {pods}. The rollout goes on once the set is "
        f"created again, or once its pods have been gone for {format_duration(timeout)} (readyTimeout).",
        gone_since + timeout if gone_since else None,
    )


def _exists(name: str, snapshot: Snapshot) -> bool:
    return name in snapshot.set_names or any(sts.name == name and not sts.terminating for sts in snapshot.sets)
