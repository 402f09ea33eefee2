"""Follows each removal in the ledger until its replacement has served the delay.

A slot, its delay and its timeout belong to the ordinal. They outlast a replacement that is itself replaced, drained or
scaled away.
"""

from datetime import datetime, timedelta

from steadyroll.core.lease import Drain, Entry, Removal
from steadyroll.core.ledger import ATTEMPT_DEADLINE, LANDING
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.lookups import PodOwner
from steadyroll.statefulset.outcomes import landed
from steadyroll.statefulset.plan.observe.scope import Member, Scope
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet


def is_successor(pod: Pod, entry: Entry, fresh: bool) -> bool:
    """A watch that lags may still show the removed pod, or one from before it."""
    return pod.uid != entry.uid and (fresh or pod.version > entry.version)


def available_at(pod: Pod, sts: StatefulSet) -> datetime | None:
    """When `minReadySeconds` ends for a pod that was Ready before the ledger saw it. Its stamp is cut to a second."""
    return pod.transition + timedelta(seconds=1) + sts.min_ready if sts.min_ready and pod.transition else None


def scaled_away_until(entry: Entry, member: Member) -> datetime | None:
    """An ordinal that is scaled away keeps its slot for as long as it would have, since it may be scaled back."""
    return (entry.ready_at or entry.scaled_away_at) + member.soak if entry.scaled_away_at else None


def has_landed(attempt: Removal, member: Member | None, snapshot: Snapshot) -> bool | None:
    """None if its pod cannot be seen: the set is deleted, or is new and has yet to adopt the pod."""
    if member is None:
        return None
    if (pod := member.pods.get(attempt.pod)) is None:
        return True if snapshot.lookup(PodOwner(attempt.pod)) is None else None
    return pod.uid != attempt.uid or pod.terminating


def settle_attempts(ledger: Ledger, scope: Scope, snapshot: Snapshot, now: datetime) -> Ledger:
    """Ends each removal that got no reply, once its pod is seen to go or the request can no longer land.

    The caller keeps the result only from a fresh snapshot: see `planner.needs_fresh_snapshot`.
    """
    members = {member.name: member for member in scope.members if member.sts.uid == ledger.sets[member.name].uid}
    for attempt in ledger.attempts:
        gone, expired = has_landed(attempt, members.get(attempt.set_name), snapshot), now >= attempt.lands_by
        # A pod that cannot be seen is taken to have gone, until `_has_stayed` shows otherwise.
        if gone or (gone is None and expired and not ledger.sets[attempt.set_name].left):
            ledger = landed(ledger, attempt, min(now, attempt.lands_by), now, presumed=gone is None)
        elif expired:
            ledger = ledger.but(attempts=tuple(each for each in ledger.attempts if each is not attempt))
    return ledger


def follow_entries(ledger: Ledger, scope: Scope, fresh: bool, now: datetime) -> Ledger:
    members = {member.name: member for member in scope.members}
    kept: list[Entry | None] = []
    for before in ledger.entries:
        if (member := members.get(before.set_name)) is None:
            # The set may be created again. No timeout runs until then.
            kept.append(None if ledger.sets[before.set_name].left else before.but(waiting_since=None))
            continue
        pod = member.pods.get(before.pod)
        if split_pod_name(before.pod)[1] not in member.sts.ordinals:
            if not (before.ready_at or before.scaled_away_at or before.surplus):
                # Its zone is whole again without it, so `setDelay` counts from now.
                ledger = ledger.with_set(member.name, ready_at=now)
            kept.append(_scaled_away(before, member, pod, scope.spec.ready_timeout, now))
            continue
        if pod and _has_stayed(before, pod, now):
            if before.after:
                drain = Drain(**{name: getattr(before, name) for name in Removal.model_fields}, stays=True, since=now)
                ledger = ledger.but(drains=(*ledger.drains, drain))
            continue
        successor = pod if pod and is_successor(pod, before, fresh) else None
        entry = _follow(before, successor, missing=pod is None, excused=member.leaves_alone(before.pod), now=now)
        if entry.ready_at and entry.ready_at != before.ready_at:
            ledger = ledger.with_set(member.name, ready_at=now)
            if not (entry.flapped or entry.external):
                ledger = ledger.but(cycle=(now - entry.removed_at).total_seconds())
        served = successor and entry.ready_at and now >= entry.ready_at + member.soak
        # Only a fresh snapshot proves that it stayed Ready.
        if not (fresh and successor and served and now >= (available_at(successor, member.sts) or now)):
            kept.append(entry)
    return ledger.but(entries=tuple(filter(None, kept)))


def _has_stayed(entry: Entry, pod: Pod, now: datetime) -> bool:
    """Only a fresh snapshot ends an entry: see `planner.needs_fresh_snapshot`."""
    can_land = not entry.presumed and now < entry.removed_at + ATTEMPT_DEADLINE + LANDING
    return pod.uid == entry.uid and not pod.terminating and not can_land


def _scaled_away(entry: Entry, member: Member, pod: Pod | None, timeout: timedelta, now: datetime) -> Entry | None:
    if entry.surplus:
        return entry if pod and pod.uid == entry.uid else None
    entry = entry.but(scaled_away_at=entry.scaled_away_at or now, missing_since=None)
    return entry if pod or now < (scaled_away_until(entry, member) or now) + timeout else None


def _follow(entry: Entry, successor: Pod | None, *, missing: bool, excused: bool, now: datetime) -> Entry:
    changes: dict[str, object] = {}
    ready = successor if successor and successor.ready and not (successor.terminating or entry.held_back) else None
    if entry.ready_at and not (ready and (ready.uid, ready.transition) == (entry.successor, entry.transition)):
        changes |= {"ready_at": None, "flapped": True}
    if ready and (changes or not entry.ready_at):
        changes |= {"ready_at": now, "transition": ready.transition}
    if entry.scaled_away_at:
        # The time for which the set did not want the pod does not count against it.
        waited = entry.scaled_away_at - (entry.waiting_since or entry.scaled_away_at)
        changes |= {"scaled_away_at": None, "waiting_since": now - max(waited, timedelta(0))}
    if successor and successor.uid != entry.successor:
        changes |= {"successor": successor.uid, "owed": False}
        # Only the first replacement starts the timeout again, or one that keeps being recreated would never stall.
        changes |= {} if entry.successor else {"waiting_since": now}
    if missing != (entry.missing_since is not None):
        changes["missing_since"] = now if missing else None
    if excused:
        changes["waiting_since"] = None
    elif entry.waiting_since is None:
        changes["waiting_since"] = now
    return entry.but(**changes) if changes else entry
