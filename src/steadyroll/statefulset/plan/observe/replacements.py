"""Holds a replacement back from counting as Ready until `after` has passed on it, and then its checks."""

from datetime import datetime

from steadyroll.core.lease import Entry
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.plan.observe.asking import ask_checks
from steadyroll.statefulset.plan.observe.entries import is_successor
from steadyroll.statefulset.plan.observe.scope import Member, Scope
from steadyroll.statefulset.snapshot import Pod, Snapshot


def owes_after(entry: Entry, member: Member, pod: Pod | None) -> bool:
    if entry.external or entry.surplus or entry.scaled_away_at or not member.has_after(entry):
        return False
    return pod is None or pod.terminating or entry.after_passed != pod.start


def hold_back_replacements(ledger: Ledger, scope: Scope, snapshot: Snapshot, now: datetime, *, ask: bool) -> Ledger:
    """The checks are asked until they pass, and once more at the end of the delay."""
    if not (scope.has_actions or any(entry.after or entry.held_back for entry in ledger.entries)):
        return ledger
    members = {member.name: member for member in scope.members}
    entries, due = {entry.pod: entry for entry in ledger.entries}, []
    for entry in ledger.entries:
        if (member := members.get(entry.set_name)) is None or entry.external:
            continue
        pod = member.pods.get(entry.pod)
        if not (pod and pod.ready and not pod.terminating and is_successor(pod, entry, snapshot.fresh)):
            held_back = False
        elif owes_after(entry, member, pod):
            held_back = True
        elif not member.actions.checks or member.leaves_alone(pod.name):
            held_back = False
        else:
            held_back = not entry.ready_at or (pod.uid, pod.transition) != (entry.successor, entry.transition)
            # A drain may fail the checks of other pods.
            served = entry.ready_at and now >= entry.ready_at + member.soak and not ledger.drains
            if held_back and not ask:
                entries[entry.pod] = entry.but(held_back=True)
                continue
            if ask and (held_back or served):
                due.append((member, pod))
                held_back = False
        entries[entry.pod] = entry.but(held_back=held_back, failing_check=None)
    for failure in reversed(ask_checks(snapshot, due, "replacement")):
        entries[failure.pod.name] = entries[failure.pod.name].but(held_back=True, failing_check=str(failure))
    return ledger.but(entries=tuple(entries.values()))
