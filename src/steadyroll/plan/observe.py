"""Brings the ledger up to date with a snapshot."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import islice

from steadyroll.model.ledger import Entry, Ledger, RestartMark, SetLedger
from steadyroll.model.names import split_pod_name
from steadyroll.model.snapshot import Pod, StatefulSet
from steadyroll.plan.change import change_of
from steadyroll.plan.outcomes import landed
from steadyroll.plan.scope import Member, Scope

# Repairs go lowest first, so the clocks of the first few unready pods are enough, and the state stays small.
_UNREADY_CLOCKS = 100


def observe(ledger: Ledger, scope: Scope, now: datetime, *, fresh: bool, cancelled: bool) -> Ledger:
    members = {member.name: member for member in scope.members}
    ledger = _with_books(ledger, _books(ledger, scope, cancelled), now)
    ledger = _settle_attempts(ledger, members, now)
    ledger = ledger.settled({member.sts.uid: member.sts.generation for member in scope.members}, now)
    ledger = _follow_entries(ledger, members, fresh, now)
    if scope.spec.restart and ledger.restart is None and fresh:
        ledger = ledger.but(restart=_restart_mark(scope))
    unready = (
        pod.uid
        for member in scope.members
        if member.rolled
        for pod in sorted(
            (pod for pod in member.pods.values() if not pod.ready and pod.name not in member.maintenance),
            key=lambda pod: split_pod_name(pod.name),
        )
        if not pod.terminating and is_outdated(pod, member.sts, ledger)
    )
    return ledger.but(unready={uid: ledger.unready.get(uid, now) for uid in islice(unready, _UNREADY_CLOCKS)})


def is_observed(sts: StatefulSet, book: SetLedger) -> bool:
    """Until the controller has seen the latest spec, `updateRevision` may be an old one."""
    return bool(sts.update_revision) and sts.observed_generation >= max(sts.generation, book.generation)


def is_outdated(pod: Pod, sts: StatefulSet, ledger: Ledger) -> bool:
    if pod.revision != sts.update_revision:
        return True
    mark = ledger.restart
    if mark is None or ledger.rollback:
        return False
    return pod.created < mark.newest or (pod.created == mark.newest and pod.uid.startswith(mark.uid_prefixes))


def is_successor(pod: Pod, entry: Entry, fresh: bool) -> bool:
    """A watch that lags may still show the removed pod, or one from before it."""
    return pod.uid != entry.uid and (fresh or pod.version > entry.version)


def available_at(pod: Pod, sts: StatefulSet) -> datetime | None:
    """When `minReadySeconds` ends for a pod that was Ready before the ledger saw it. Its stamp is cut to a second."""
    return pod.transition + timedelta(seconds=1) + sts.min_ready if sts.min_ready and pod.transition else None


def _restart_mark(scope: Scope) -> RestartMark:
    pods = [pod for member in scope.members if member.targeted for pod in member.pods.values()]
    newest = max((pod.created for pod in pods), default=datetime.fromisoformat("1970-01-01T00:00:00Z"))
    return RestartMark(newest=newest, uid_prefixes=tuple(pod.uid[:13] for pod in pods if pod.created == newest))


def _with_books(ledger: Ledger, books: dict[str, SetLedger], now: datetime) -> Ledger:
    """A new template gets the whole of each timeout, so that a fix is not rolled back for the fault that it mends."""
    moved = {
        name for name, book in books.items() if ledger.sets.get(name, book).following not in (None, book.following)
    }
    if moved:
        entries = tuple(each.but(waiting_since=now) if each.set_name in moved else each for each in ledger.entries)
        ledger = ledger.but(entries=entries, gate=None)
    return ledger.but(sets={**ledger.sets, **books})


def _books(ledger: Ledger, scope: Scope, cancelled: bool) -> dict[str, SetLedger]:
    books = {member.name: _book(ledger, scope, member, cancelled) for member in scope.members}
    # A new release begins. Undoing it must spare the sets that it leaves as they are.
    if any(book.target != ledger.sets.get(name, book).target for name, book in books.items()):
        for member in scope.members:
            if member.targeted and not books[member.name].former_is_fixed:
                books[member.name] = books[member.name].but(former=None, target=None)
    return books


def _book(ledger: Ledger, scope: Scope, member: Member, cancelled: bool) -> SetLedger:
    sts = member.sts
    book = ledger.sets.get(sts.name) or SetLedger(uid=sts.uid)
    if not member.targeted or sts.uid != book.uid or not is_observed(sts, book):
        return book
    book = book.but(
        # A rollout that will remove no more pods follows no new change.
        change=book.change if cancelled or scope.spec.release else change_of(sts),
        taken_over=book.taken_over or sts.taken_over,
        images_written=book.images_written or scope.spec.images.items() <= sts.images.items(),
        restored=book.restored or book.restore_from not in (None, sts.update_revision),
    )
    # The former revision may be on the Lease, and the target is not known until the images are written.
    if ledger.held is None or not book.images_written:
        return book
    if not book.former_is_fixed:
        book = _with_former(book, member)
    restoring = book.restore_from is not None and sts.update_revision == book.former
    moved = book.following not in (None, sts.update_revision) and not restoring
    return book.but(
        following=sts.update_revision,
        target_moved=book.target_moved or moved,
        target=sts.update_revision if book.former_is_fixed else book.target,
    )


def _with_former(book: SetLedger, member: Member) -> SetLedger:
    """Fix the revision that a rollback would restore, as soon as there is something to roll."""
    sts = member.sts
    running = Counter(
        pod.revision for pod in member.pods.values() if not member.excuses(pod.name, split_pod_name(pod.name)[1])
    )
    outdated = [revision for revision, _ in running.most_common() if revision != sts.update_revision]
    if not outdated:
        return book
    former: str | None
    if book.proven in outdated and book.target != sts.update_revision:
        # A pod that was skipped may still run the release before that one.
        former = book.proven
    elif book.former and (book.former in running or book.target == sts.update_revision):
        former = book.former
    else:
        # Under OnDelete `currentRevision` may be stale, so it counts only while a pod runs it.
        former = sts.current_revision if sts.current_revision in running else outdated[0]
    return book.but(former=former, former_is_fixed=True)


def _settle_attempts(ledger: Ledger, members: dict[str, Member], now: datetime) -> Ledger:
    """The caller keeps the result only from a fresh snapshot: see `planner.needs_fresh_snapshot`."""
    for attempt in ledger.attempts:
        member = members.get(attempt.set_name)
        pod = member.pods.get(attempt.pod) if member else None
        known = member is not None and member.sts.uid == ledger.sets[member.name].uid
        if known and (pod is None or pod.uid != attempt.uid or pod.terminating):
            ledger = landed(ledger, attempt, min(now, attempt.lands_by), now)
        elif now >= attempt.lands_by:
            ledger = ledger.but(attempts=tuple(each for each in ledger.attempts if each is not attempt))
    return ledger


def _follow_entries(ledger: Ledger, members: dict[str, Member], fresh: bool, now: datetime) -> Ledger:
    kept = []
    for before in ledger.entries:
        if (member := members.get(before.set_name)) is None:
            continue
        pod = member.pods.get(before.pod)
        ordinal = split_pod_name(before.pod)[1]
        if ordinal not in member.sts.ordinals:
            if pod and pod.uid == before.uid:
                kept.append(before)
            continue
        successor = pod if pod and is_successor(pod, before, fresh) else None
        entry = _follow(before, successor, member.excuses(before.pod, ordinal), now)
        if entry.ready_at and entry.ready_at != before.ready_at:
            ledger = ledger.with_set(member.name, ready_at=now)
            if not entry.flapped:
                ledger = ledger.but(cycle=(now - entry.removed_at).total_seconds())
        served = successor and entry.ready_at and now >= entry.ready_at + member.soak
        # Only a fresh snapshot proves that it stayed Ready.
        if not (fresh and successor and served and now >= (available_at(successor, member.sts) or now)):
            kept.append(entry)
    return ledger.but(entries=tuple(kept))


def _follow(entry: Entry, successor: Pod | None, excused: bool, now: datetime) -> Entry:
    changes: dict[str, object] = {}
    ready = successor if successor and successor.ready and not successor.terminating else None
    if entry.ready_at and not (ready and (ready.uid, ready.transition) == (entry.successor, entry.transition)):
        changes |= {"ready_at": None, "flapped": True}
    if ready and (changes or not entry.ready_at):
        changes |= {"ready_at": now, "transition": ready.transition}
    if successor and successor.uid != entry.successor:
        changes |= {"successor": successor.uid, "waiting_since": now, "owed": False}
    if excused:
        changes["waiting_since"] = None
    elif entry.waiting_since is None:
        changes["waiting_since"] = now
    return entry.but(**changes) if changes else entry
