"""What passes between the ledger and the Lease, so that it outlives a run."""

from datetime import datetime, timedelta

from steadyroll.core.lease import Attempt, Entry, Holder, LeaseRecord, SetRecord
from steadyroll.core.messages import hold
from steadyroll.core.pause import S, reported_as
from steadyroll.core.steps import Hold, Pause
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.plan.observe.deleted_sets import deleted_sets
from steadyroll.statefulset.plan.observe.entries import has_landed, scaled_away_until
from steadyroll.statefulset.plan.observe.scope import Member
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.plan.observe.zones import adopt_zones, for_lease

_FORMER_HOLDER = hold(
    Reason.REMOVAL_PENDING,
    "This rollout removes no pod. It does not have the Lease, so a former one's removal may still land, within 45 s.",
)


def wait_for_former_holder(step: S, ledger: Ledger, now: datetime) -> S | Hold:
    """A rollout that is refused at its start ends at once: it was never asked to stop anything."""
    asked_to_stop = Reason(step.reason).phase in (Phase.PAUSED, Phase.CANCELLED) and not isinstance(step, Pause)
    return reported_as(step, _FORMER_HOLDER) if asked_to_stop and ledger.former_holder_may_remove(now) else step


def record_of(ledger: Ledger, me: Holder) -> LeaseRecord:
    sets = {
        name: SetRecord(**{field: getattr(set_ledger, field) for field in SetRecord.model_fields}).but(
            zones=for_lease(ledger, name)
        )
        for name, set_ledger in ledger.sets.items()
        if not set_ledger.left
    }
    # Every entry is adopted to the next holder, and 0.1.0 cannot read that field.
    entries = tuple(entry.but(adopted=False) if entry.adopted else entry for entry in ledger.entries)
    return LeaseRecord(holder=me, attempts=ledger.attempts, entries=entries, drains=ledger.drains, sets=sets)


def _later(*times: datetime | None) -> datetime | None:
    return max(filter(None, times), default=None)


def _is_served(entry: Entry, member: Member, now: datetime) -> bool:
    """Whether a replacement of an earlier rollout has been Ready for the whole delay, also while nobody watched."""
    pod = member.pods.get(entry.pod)
    if (until := scaled_away_until(entry, member)) and not member.has(entry.pod):
        return now >= until
    if not (entry.ready_at and now >= entry.ready_at + member.soak and pod and pod.ready and not pod.terminating):
        return False
    unbroken = (pod.uid, pod.transition) == (entry.successor, entry.transition)
    return unbroken or (pod.transition is not None and now >= pod.transition + timedelta(seconds=1) + member.soak)


def unadopted_attempts(view: View) -> tuple[Attempt, ...]:
    """Another run's removals that are not seen to have landed. This run cannot report a pause before they end."""
    record = view.lease.record
    if record is None or record.holder.run_id in (view.me.run_id, view.state.former_run):
        return ()
    members = {member.name: member for member in view.scope.members}
    return tuple(each for each in record.attempts if not has_landed(each, members.get(each.set_name), view.snapshot))


def adopt(view: View, ledger: Ledger, record: LeaseRecord) -> Ledger:
    """Merge another run's record into the ledger. Where the two differ, the one that waits longer wins."""
    members = {member.name: member for member in view.scope.members}
    known = {*members, *deleted_sets(ledger, view.scope)}
    for name in known & record.sets.keys():
        ours, theirs = ledger.sets[name], record.sets[name]
        ledger = ledger.with_set(
            name, removed_at=_later(ours.removed_at, theirs.removed_at), ready_at=_later(ours.ready_at, theirs.ready_at)
        )
        if theirs.uid == ours.uid and not ours.former_is_fixed:
            ledger = ledger.with_set(name, former=theirs.former, target=theirs.target)
        if theirs.uid == ours.uid and ours.proven is None:
            ledger = ledger.with_set(name, proven=theirs.proven)
        follows = name in members and members[name].targeted and not (view.spec.release or view.spec.only)
        if ours.change is None and not follows:
            ledger = ledger.with_set(name, change=theirs.change)

    entries = {entry.pod: entry for entry in ledger.entries}
    for entry in record.entries:
        member = members.get(entry.set_name)
        if entry.set_name not in known or (member and _is_served(entry, member, view.now)):
            continue
        if entry.pod not in entries or entries[entry.pod].removed_at < entry.removed_at:
            # This run's readyTimeout starts now.
            entries[entry.pod] = entry.but(waiting_since=view.now, adopted=True)

    attempts = {attempt.pod: attempt for attempt in ledger.attempts}
    for attempt in record.attempts:
        if attempt.set_name not in known or (attempt.pod in entries and entries[attempt.pod].uid == attempt.uid):
            continue
        if attempt.pod not in attempts or attempts[attempt.pod].lands_by < attempt.lands_by:
            attempts[attempt.pod] = attempt.but(adopted=True)

    # Nobody knows how far a drain has got, nor whether it has been undone since, so each is undone and begun again.
    drains = {drain.pod: drain for drain in (*ledger.drains, *record.drains) if drain.set_name in known}
    undone = tuple(drain.but(stays=True, since=view.now) for drain in drains.values())
    ledger = ledger.but(attempts=tuple(attempts.values()), entries=tuple(entries.values()), drains=undone)
    for name in known & record.sets.keys():
        ledger = adopt_zones(ledger, name, record.sets[name].zones)
    return ledger
