"""Puts the results of calls into the ledger, and follows each drained pod until it is removed or undrained."""

from datetime import datetime, timedelta

from steadyroll.core.lease import Drain
from steadyroll.model.actions import Hook
from steadyroll.statefulset.calls import Answer, Result
from steadyroll.statefulset.ledger import Ledger, Tries
from steadyroll.statefulset.lookups import IsOpen
from steadyroll.statefulset.outcomes import landed
from steadyroll.statefulset.plan.observe.entries import has_landed
from steadyroll.statefulset.plan.observe.scope import Member, Scope
from steadyroll.statefulset.snapshot import Snapshot
from steadyroll.statefulset.state import State

# A try that comes later than this after the last has followed some other wait, and starts a new timeout.
_GAP = timedelta(minutes=2)


def observe_drains(state: State, ledger: Ledger, scope: Scope, snapshot: Snapshot, now: datetime) -> Ledger:
    for result in state.results:
        ledger = _with_result(ledger, result, now)
    members = {member.name: member for member in scope.members}
    for seen in ledger.drains:
        drain = seen
        member, call = members.get(drain.set_name), state.call_on(drain.pod)
        if drain.child and not call and not snapshot.lookup(IsOpen(drain.child)):
            ledger = _with_drain(ledger, drain := drain.but(child=None))
        if not (drain.passed or call) or (drain.pod == ledger.leader and not drain.led):
            ledger = staying(ledger, drain, now)
        if any(attempt.pod == drain.pod for attempt in ledger.attempts):
            continue
        if has_landed(drain, member, snapshot):
            # Someone else has removed it. Its replacement is owed `after` all the same.
            ledger = landed(ledger, drain, now, now)
        elif _owes_nothing(ledger, drain, member, now) and not call:
            ledger = ledger.but(drains=tuple(each for each in ledger.drains if each.pod != drain.pod))
    return ledger


def _owes_nothing(ledger: Ledger, drain: Drain, member: Member | None, now: datetime) -> bool:
    if member is None:
        # The pods of a deleted set may live on, as orphans.
        set_ledger = ledger.sets[drain.set_name]
        return set_ledger.left and set_ledger.gone_since is not None
    return drain.stays and not (member.has_after(drain) or drain.child or now < (drain.busy_until or now))


def staying(ledger: Ledger, drain: Drain, now: datetime) -> Ledger:
    return ledger if drain.stays else _with_drain(ledger, drain.but(stays=True, since=now))


def tried(ledger: Ledger, hook: Hook, pod: str, answer: Answer, began: datetime, now: datetime) -> Ledger:
    # A leader that hands over to another outdated pod starts no new timeout.
    last = ledger.tries_of(hook, None if hook == "stepDown" else pod)
    count, since = (last.count + 1, last.since) if last else (1, began)
    if last and (last.handed_over or hook == "before") and began > last.last_at + _GAP:
        count, since = 1, began
    tries = Tries(hook=hook, pod=pod, count=count, since=since, last_at=now, last=answer)
    return ledger.but(tries=(*(each for each in ledger.tries if each is not last), tries))


def _with_drain(ledger: Ledger, drain: Drain) -> Ledger:
    return ledger.but(drains=tuple(drain if each.pod == drain.pod else each for each in ledger.drains))


def _with_result(ledger: Ledger, result: Result, now: datetime) -> Ledger:
    call, answer = result.call, result.answer
    drain = next((each for each in ledger.drains if each.uid == call.uid), None)
    if call.hook == "before":
        if drain is None:
            return ledger
        passed = answer.passed and not drain.stays
        ledger = _with_drain(ledger, drain.but(passed=passed, stays=not passed, since=now, busy_until=None, child=None))
        return ledger if passed or drain.stays else tried(ledger, "before", call.pod, answer, call.since, now)
    if call.hook == "stepDown" or not answer.passed:
        return tried(ledger, call.hook, call.pod, answer, call.since, now)
    return ledger.but(
        drains=tuple(each for each in ledger.drains if each is not drain),
        entries=tuple(each.but(after_passed=call.start) if each.pod == call.pod else each for each in ledger.entries),
        tries=tuple(each for each in ledger.tries if (each.hook, each.pod) != ("after", call.pod)),
    )
