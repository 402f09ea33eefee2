"""Brings the ledger up to date with a snapshot."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import islice

from steadyroll.core.lease import Entry
from steadyroll.model.names import split_pod_name
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.statefulset.ledger import Ledger, RestartCutoff, SetLedger
from steadyroll.statefulset.plan.observe.deleted_sets import deleted_sets, observe_deleted_sets
from steadyroll.statefulset.plan.observe.drains import observe_drains
from steadyroll.statefulset.plan.observe.entries import follow_entries, settle_attempts
from steadyroll.statefulset.plan.observe.replacements import hold_back_replacements
from steadyroll.statefulset.plan.observe.scope import Member, Scope
from steadyroll.statefulset.plan.observe.zones import observe_zones
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet
from steadyroll.statefulset.state import State

# Repairs go lowest first, so the clocks of the first few unready pods are enough, and the state stays small.
_UNREADY_CLOCKS = 100
# A scale-up may bring thousands of pods, and the first few show whether the revision works.
_EXTERNAL_ENTRIES = 100


def observe(state: State, ledger: Ledger, scope: Scope, snapshot: Snapshot, now: datetime) -> Ledger:
    ledger = _with_set_ledgers(ledger, _set_ledgers(ledger, scope, state.cancelled), now)
    ledger = observe_deleted_sets(ledger, scope, snapshot, now)
    ledger = settle_attempts(ledger, scope, snapshot, now)
    ledger = observe_drains(state, ledger, scope, snapshot, now)
    ledger = ledger.settled({member.sts.uid: member.sts.generation for member in scope.members}, now)
    # The pods of a deleted set cannot be seen, and the restart must cover them too.
    if state.restart_needs_cutoff and snapshot.fresh and not (scope.spec.group and deleted_sets(ledger, scope)):
        cutoff = _restart_cutoff(scope).but(signals=state.restart_signals, during_rollback=ledger.rollback is not None)
        ledger = ledger.but(restart=cutoff)
    asks = not (snapshot.answered or state.cancelled or scope.spec.release)
    ledger = hold_back_replacements(ledger, scope, snapshot, now, ask=asks)
    ledger = observe_zones(_with_external_entries(ledger, scope, now), scope, snapshot)
    ledger = follow_entries(ledger, scope, snapshot.fresh, now)
    # A failing check is remembered only for as long as each plan finds it again.
    return ledger.but(unready=_unready_clocks(ledger, scope, now), check=None)


def _unready_clocks(ledger: Ledger, scope: Scope, now: datetime) -> dict[str, datetime]:
    drained = {drain.uid for drain in ledger.drains}
    unready = (
        pod.uid
        for member in scope.members
        if member.rolled
        for pod in sorted(
            (pod for pod in member.pods.values() if not pod.ready and pod.name not in member.maintenance),
            key=lambda pod: split_pod_name(pod.name),
        )
        if not pod.terminating
        and pod.uid not in drained
        and member.chooses(pod.name)
        and is_outdated(pod, member, ledger)
    )
    return {uid: ledger.unready.get(uid, now) for uid in islice(unready, _UNREADY_CLOCKS)}


def is_observed(sts: StatefulSet, set_ledger: SetLedger) -> bool:
    """Until the controller has seen the latest spec, `updateRevision` may be an old one."""
    return bool(sts.update_revision) and sts.observed_generation >= max(sts.generation, set_ledger.generation)


def is_outdated(pod: Pod, member: Member, ledger: Ledger) -> bool:
    if pod.revision != member.sts.update_revision:
        return True
    cutoff = ledger.restart
    if cutoff is None or (ledger.rollback and not cutoff.during_rollback) or not member.chooses(pod.name):
        return False
    return pod.created < cutoff.newest or (pod.created == cutoff.newest and pod.uid.startswith(cutoff.uid_prefixes))


def is_abandoned(pod: Pod, sts: StatefulSet, set_ledger: SetLedger, spec: StatefulSetSpec) -> bool:
    """Whether it runs a revision that was given up. A partition does not protect such a pod.

    A takeover lifts the partition, so a drain can put a pod below it on the bad revision.
    """
    going_back = set_ledger.former == sts.update_revision
    return pod.revision != sts.update_revision and (
        pod.revision == set_ledger.restore_from
        or (pod.revision == set_ledger.abandoned and (going_back or set_ledger.restored or not pod.ready))
        or (spec.undo and going_back and pod.revision != sts.current_revision)
    )


def _with_external_entries(ledger: Ledger, scope: Scope, now: datetime) -> Ledger:
    """A pod that a drain or a scale-up brings up on the target revision tests it as a replacement does."""
    known = {each.pod for each in (*ledger.attempts, *ledger.entries)}
    names = (
        name
        for member in scope.members
        if member.rolled and ledger.lease_id and ledger.sets[member.name].following == member.sts.update_revision
        for name in _starting_pods(ledger, member, known)
        if _has_release_under_way(ledger, scope, member)
    )
    room = max(0, _EXTERNAL_ENTRIES - sum(entry.external for entry in ledger.entries))
    added = [Entry.for_new_pod(name, now, external=True) for name in islice(names, room)]
    return ledger.but(entries=(*ledger.entries, *added)) if added else ledger


def _starting_pods(ledger: Ledger, member: Member, known: set[str]) -> list[str]:
    def is_starting(pod: Pod | None) -> bool:
        if pod is None or pod.ready or pod.terminating:
            return pod is None
        return (pod.never_ready or pod.trouble is not None) and not is_outdated(pod, member, ledger)

    names = (f"{member.name}-{ordinal}" for ordinal in member.sts.ordinals)
    return [
        name
        for name in names
        if is_starting(member.pods.get(name)) and name not in known and name not in member.maintenance
        if member.chooses(name) or ledger.releases_a_template
    ]


def _has_release_under_way(ledger: Ledger, scope: Scope, member: Member) -> bool:
    """Otherwise a pod that fails says nothing against the rollout, and must not set off `onStall`."""
    sts, set_ledger = member.sts, ledger.sets[member.name]
    # A group's rollout may be about its other sets, so a revision that works on any pod of this one is not in question.
    works = len(scope.members) > 1 and any(
        pod.ready and pod.revision == sts.update_revision for pod in member.pods.values()
    )
    return (
        set_ledger.former_is_fixed
        or (set_ledger.proven != sts.update_revision and not works)
        or any(
            is_outdated(pod, member, ledger) and not member.excuses(name, split_pod_name(name)[1])
            for name, pod in member.pods.items()
        )
    )


def _restart_cutoff(scope: Scope) -> RestartCutoff:
    pods = [pod for member in scope.members if member.targeted for pod in member.pods.values()]
    newest = max((pod.created for pod in pods), default=datetime.fromisoformat("1970-01-01T00:00:00Z"))
    return RestartCutoff(newest=newest, uid_prefixes=tuple(pod.uid[:13] for pod in pods if pod.created == newest))


def _with_set_ledgers(ledger: Ledger, set_ledgers: dict[str, SetLedger], now: datetime) -> Ledger:
    """A new template gets the whole of each timeout, so that a fix is not rolled back for the fault that it mends."""
    moved = {
        name
        for name, set_ledger in set_ledgers.items()
        if ledger.sets.get(name, set_ledger).following not in (None, set_ledger.following)
    }
    if moved:
        entries = tuple(each.but(waiting_since=now) if each.set_name in moved else each for each in ledger.entries)
        ledger = ledger.but(entries=entries, gate=None, tries=())
    return ledger.but(sets={**ledger.sets, **set_ledgers})


def _set_ledgers(ledger: Ledger, scope: Scope, cancelled: bool) -> dict[str, SetLedger]:
    set_ledgers = {member.name: _set_ledger(ledger, scope, member, cancelled) for member in scope.members}
    # A new release begins. Undoing it must spare the sets that it leaves as they are.
    if any(set_ledger.target != ledger.sets.get(name, set_ledger).target for name, set_ledger in set_ledgers.items()):
        for member in scope.members:
            if member.targeted and not set_ledgers[member.name].former_is_fixed:
                set_ledgers[member.name] = set_ledgers[member.name].but(former=None, target=None)
    return set_ledgers


def _set_ledger(ledger: Ledger, scope: Scope, member: Member, cancelled: bool) -> SetLedger:
    sts = member.sts
    set_ledger = ledger.sets.get(sts.name) or SetLedger(uid=sts.uid)
    # A group is known by its name, so a set that is deleted and created again stays in it.
    if sts.uid != set_ledger.uid and sts.name != scope.spec.name:
        set_ledger = set_ledger.but(
            uid=sts.uid, generation=0, taken_over=False, handed_back=False, retaken_at=None, advances=0
        )
    lowest, end = set_ledger.ordinals_seen or (sts.ordinals.start, sts.ordinals.stop)
    set_ledger = set_ledger.but(ordinals_seen=(min(lowest, sts.ordinals.start), max(end, sts.ordinals.stop)))
    if not member.targeted or sts.uid != set_ledger.uid or not is_observed(sts, set_ledger):
        return set_ledger
    # A rollout that will not replace every pod follows no new change, but for the one that it has written itself.
    follows = not scope.spec.release and (not (cancelled or member.only) or sts.template_is_ours)
    set_ledger = set_ledger.but(
        change=sts.change if follows else set_ledger.change,
        taken_over=set_ledger.taken_over or sts.taken_over,
        # A rollback must not write the images that it takes back to a set that had yet to get them.
        images_written=set_ledger.images_written or bool(ledger.rollback) or sts.has_images(scope.spec.images),
        restored=set_ledger.restored or set_ledger.restore_from not in (None, sts.update_revision),
    )
    if not set_ledger.images_written:
        set_ledger = set_ledger.but(revision_before=sts.update_revision)
    # The former revision may be on the Lease, and the target is not known until the images are written.
    if ledger.lease_id is None or not set_ledger.images_written:
        return set_ledger
    releasing = set_ledger.former_is_fixed
    if not releasing and (former := _former_revision(set_ledger, member, scope.spec)) is not None:
        set_ledger = set_ledger.but(former=former, former_is_fixed=True)
    restoring = set_ledger.restore_from is not None and sts.update_revision == set_ledger.former
    moved = set_ledger.following not in (None, sts.update_revision) and not restoring
    return set_ledger.but(
        following=sts.update_revision,
        target_moved=set_ledger.target_moved or moved,
        abandoned=set_ledger.following
        if moved and releasing and set_ledger.following != set_ledger.former
        else set_ledger.abandoned,
        target=sts.update_revision if set_ledger.former_is_fixed else set_ledger.target,
    )


def _former_revision(set_ledger: SetLedger, member: Member, spec: StatefulSetSpec) -> str | None:
    """The revision that a rollback would restore. None until there is something to roll."""
    sts = member.sts
    # Images that this rollout writes change the template of all pods, so all say what to go back to, chosen or not.
    if member.only and set_ledger.revision_before:
        member = replace(member, only=frozenset())
    running = Counter(
        pod.revision
        for name, pod in member.pods.items()
        if not member.excuses(name, split_pod_name(name)[1])
        or (not member.leaves_alone(name) and member.chooses(name) and is_abandoned(pod, sts, set_ledger, spec))
    )
    outdated = [revision for revision, _ in running.most_common() if revision != sts.update_revision]
    if not outdated:
        # Every pod may be excused, but a rollback must take this rollout's images out of the template all the same.
        before = set_ledger.revision_before
        ran = before != sts.update_revision and any(pod.revision == before for pod in member.pods.values())
        return before if ran and member.rolled else None
    same_target = set_ledger.target == sts.update_revision
    if set_ledger.proven in outdated and not same_target:
        # A pod that was skipped may still run the release before that one.
        return set_ledger.proven
    partitioned = (pod.revision for name, pod in member.pods.items() if member.below_partition(split_pod_name(name)[1]))
    if set_ledger.former and (same_target or set_ledger.former in {*running, *partitioned}):
        return set_ledger.former
    # Under OnDelete `currentRevision` may be stale, so it counts only while a pod runs it.
    return sts.current_revision if sts.current_revision in running else outdated[0]
