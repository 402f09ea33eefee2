"""Brings the ledger up to date with a snapshot."""

from collections import Counter
from datetime import datetime
from itertools import islice

from steadyroll.model.ledger import Entry, Ledger, RestartMark, SetLedger
from steadyroll.model.names import split_pod_name
from steadyroll.model.snapshot import Pod, Snapshot, StatefulSet
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.state import State
from steadyroll.plan.change import change_of
from steadyroll.plan.deleted_sets import observe_deleted_sets
from steadyroll.plan.entries import follow_entries, settle_attempts
from steadyroll.plan.scope import Member, Scope

# Repairs go lowest first, so the clocks of the first few unready pods are enough, and the state stays small.
_UNREADY_CLOCKS = 100


def observe(state: State, ledger: Ledger, scope: Scope, snapshot: Snapshot, now: datetime) -> Ledger:
    ledger = _with_books(ledger, _books(ledger, scope, state.cancelled), now)
    ledger = observe_deleted_sets(ledger, scope, snapshot, now)
    ledger = settle_attempts(ledger, scope, now)
    ledger = ledger.settled({member.sts.uid: member.sts.generation for member in scope.members}, now)
    if state.restart_is_unmarked and snapshot.fresh:
        mark = _restart_mark(scope).but(signals=state.restart_signals, during_rollback=ledger.rollback is not None)
        ledger = ledger.but(restart=mark)
    ledger = follow_entries(_with_external_entries(ledger, scope, now), scope, snapshot.fresh, now)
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
    if mark is None or (ledger.rollback and not mark.during_rollback):
        return False
    return pod.created < mark.newest or (pod.created == mark.newest and pod.uid.startswith(mark.uid_prefixes))


def is_abandoned(pod: Pod, sts: StatefulSet, book: SetLedger, spec: StatefulSetSpec) -> bool:
    """Whether it runs a revision that was given up. A partition does not protect such a pod.

    A takeover lifts the partition, so a drain can put a pod below it on the bad revision.
    """
    going_back = book.former == sts.update_revision
    return pod.revision != sts.update_revision and (
        pod.revision == book.restore_from
        or (pod.revision == book.abandoned and (going_back or book.restored or not pod.ready))
        or (spec.undo and going_back and pod.revision != sts.current_revision)
    )


def _with_external_entries(ledger: Ledger, scope: Scope, now: datetime) -> Ledger:
    """A pod that a drain or a scale-up brings up on the target revision tests it as a replacement does."""
    known = {each.pod for each in (*ledger.attempts, *ledger.entries)}
    names = (
        name
        for member in scope.members
        if member.rolled and ledger.held and ledger.sets[member.name].following == member.sts.update_revision
        for name in _starting_pods(ledger, member, known)
        if _has_release_under_way(ledger, scope, member)
    )
    room = max(0, _UNREADY_CLOCKS - sum(entry.external for entry in ledger.entries))
    added = [Entry.for_new_pod(name, now, external=True) for name in islice(names, room)]
    return ledger.but(entries=(*ledger.entries, *added)) if added else ledger


def _starting_pods(ledger: Ledger, member: Member, known: set[str]) -> list[str]:
    def is_starting(pod: Pod | None) -> bool:
        if pod is None or pod.ready or pod.terminating:
            return pod is None
        return (pod.never_ready or pod.trouble is not None) and not is_outdated(pod, member.sts, ledger)

    names = (f"{member.name}-{ordinal}" for ordinal in member.sts.ordinals)
    return [
        name
        for name in names
        if is_starting(member.pods.get(name)) and name not in known and name not in member.maintenance
    ]


def _has_release_under_way(ledger: Ledger, scope: Scope, member: Member) -> bool:
    """Otherwise a pod that fails says nothing against the rollout, and must not set off `onStall`."""
    sts, book = member.sts, ledger.sets[member.name]
    # A group's rollout may be about its other sets, so a revision that works on any pod of this one is not in question.
    works = len(scope.members) > 1 and any(
        pod.ready and pod.revision == sts.update_revision for pod in member.pods.values()
    )
    return (
        book.former_is_fixed
        or (book.proven != sts.update_revision and not works)
        or any(
            is_outdated(pod, sts, ledger) and not member.excuses(name, split_pod_name(name)[1])
            for name, pod in member.pods.items()
        )
    )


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
    # A group is known by its name, so a set that is deleted and created again stays in it.
    if sts.uid != book.uid and sts.name != scope.spec.name:
        book = book.but(uid=sts.uid, generation=0, taken_over=False, handed_back=False, retaken_at=None, advances=0)
    lowest, end = book.ordinals_seen or (sts.ordinals.start, sts.ordinals.stop)
    book = book.but(ordinals_seen=(min(lowest, sts.ordinals.start), max(end, sts.ordinals.stop)))
    if not member.targeted or sts.uid != book.uid or not is_observed(sts, book):
        return book
    # A rollout that will remove no more pods follows no new change, but for the one that it has written itself.
    follows = not scope.spec.release and (not cancelled or sts.template_is_ours)
    book = book.but(
        change=change_of(sts) if follows else book.change,
        taken_over=book.taken_over or sts.taken_over,
        # A rollback must not write the images that it takes back to a set that had yet to get them.
        images_written=book.images_written or bool(ledger.rollback) or scope.spec.images.items() <= sts.images.items(),
        restored=book.restored or book.restore_from not in (None, sts.update_revision),
    )
    # The former revision may be on the Lease, and the target is not known until the images are written.
    if ledger.held is None or not book.images_written:
        return book
    releasing = book.former_is_fixed
    if not releasing:
        book = _with_former(book, member, scope.spec)
    restoring = book.restore_from is not None and sts.update_revision == book.former
    moved = book.following not in (None, sts.update_revision) and not restoring
    return book.but(
        following=sts.update_revision,
        target_moved=book.target_moved or moved,
        abandoned=book.following if moved and releasing and book.following != book.former else book.abandoned,
        target=sts.update_revision if book.former_is_fixed else book.target,
    )


def _with_former(book: SetLedger, member: Member, spec: StatefulSetSpec) -> SetLedger:
    """Fix the revision that a rollback would restore, as soon as there is something to roll."""
    sts = member.sts
    running = Counter(
        pod.revision
        for name, pod in member.pods.items()
        if not member.excuses(name, split_pod_name(name)[1])
        or (not member.leaves_alone(name) and is_abandoned(pod, sts, book, spec))
    )
    outdated = [revision for revision, _ in running.most_common() if revision != sts.update_revision]
    if not outdated:
        return book
    partitioned = (pod.revision for name, pod in member.pods.items() if member.below_partition(split_pod_name(name)[1]))
    former: str | None
    if book.proven in outdated and book.target != sts.update_revision:
        # A pod that was skipped may still run the release before that one.
        former = book.proven
    elif book.former and (book.former in {*running, *partitioned} or book.target == sts.update_revision):
        former = book.former
    else:
        # Under OnDelete `currentRevision` may be stale, so it counts only while a pod runs it.
        former = sts.current_revision if sts.current_revision in running else outdated[0]
    return book.but(former=former, former_is_fixed=True)
