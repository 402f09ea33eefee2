"""Notices a replacement that is overdue, and does what `onStall` says. A timeout never costs a serving pod."""

from datetime import timedelta
from typing import assert_never

from steadyroll.model.durations import format_duration
from steadyroll.model.questions import ControllerComplaint
from steadyroll.model.reasons import Reason
from steadyroll.model.steps import Hold
from steadyroll.plan.close import close
from steadyroll.plan.say import condition, hold
from steadyroll.plan.stages.repair import is_broken
from steadyroll.plan.stages.rollback import begin_rollback, formers
from steadyroll.plan.view import Answer, Replica, SetView, View


def stall(view: View) -> Answer:
    for owner in view.rolled:
        for replica in (*owner.unsettled, *owner.surplus):
            if _is_overdue(view, owner, replica):
                fact = _fact(view, owner, replica)
                return on_stall(view, fact, hold(Reason.READY_TIMEOUT, f"{fact} {_way_out(view, replica)}"))
    return None


def on_stall(view: View, fact: str, waiting: Hold) -> Answer:
    match view.spec.on_stall:
        case "wait":
            return waiting
        case "fail":
            return close(view, Reason.FAILED_ON_STALL, waiting.message)
        case "rollback":
            # Once only: a second would overwrite someone's fix, or go round in circles.
            if view.ledger.rollback:
                return waiting
            # A former revision that only the Lease knows is from an earlier release, which is not at fault.
            if known := {name: each for name, each in formers(view).items() if view.ledger.sets[name].former_is_fixed}:
                return begin_rollback(view, known, fact)
            return close(view, Reason.NO_FORMER_REVISION, f"{fact} There is no former revision to roll back to.")
        case _:
            assert_never(view.spec.on_stall)


def _is_overdue(view: View, owner: SetView, replica: Replica) -> bool:
    entry = replica.entry
    # An outdated replacement says nothing about the target, and is a case for a repair.
    if entry is None or entry.waiting_since is None or replica.serving or replica.outdated:
        return False
    if replica.pod is None and any(each.outdated and not each.excused for each in owner.blockers(replica)):
        return False
    stopping = timedelta(seconds=0 if entry.successor else entry.grace)
    # One that was Ready and fell back has the length of its soak on top, so that a blip late in it is no stall.
    soaking = owner.member.soak if entry.flapped else timedelta(0)
    return view.now >= entry.waiting_since + view.spec.ready_timeout + stopping + soaking


def _fact(view: View, owner: SetView, replica: Replica) -> str:
    timeout = format_duration(view.spec.ready_timeout)
    fact = f"{replica.name} is still {condition(replica.pod)} after {timeout} (readyTimeout)."
    if replica.pod is None and (blockers := owner.blockers(replica)):
        return f"{fact} Under OrderedReady, Kubernetes waits for {blockers[0].name} first."
    if replica.pod is None and (complaint := view.snapshot.ask(ControllerComplaint(owner.sts.uid))):
        return f"{fact} The controller says: {complaint.rstrip('.')}."
    return fact


def _way_out(view: View, replica: Replica) -> str:
    if replica.pod is None or replica.pod.terminating:
        way = "Clear what keeps it from coming back, or put it in maintenance."
    else:
        way = "Fix or revert the template and it is replaced again; or put it in maintenance."
    broken = [each.name for owner in view.rolled for each in owner.unsettled if is_broken(view, each)]
    if broken:
        way += (
            f" {broken[0]} is broken too. If the pods need each other to turn Ready, configure a higher "
            f"maxUnavailable, or run: kubectl delete pod {broken[0]} -n {view.spec.namespace}"
        )
    return way
