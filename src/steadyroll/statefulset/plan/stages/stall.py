"""Notices a replacement that is overdue, and does what `onStall` says. A timeout never costs a serving pod."""

from datetime import timedelta
from typing import assert_never

from steadyroll.core.messages import hold, listed
from steadyroll.core.steps import Hold
from steadyroll.model.durations import format_duration
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import EventsOf
from steadyroll.statefulset.plan.close import close
from steadyroll.statefulset.plan.explain.causes import (
    can_be_skipped,
    cause,
    condition,
    is_late,
    is_missing,
    not_created,
    see,
)
from steadyroll.statefulset.plan.explain.hooks import held_back
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, StepWithLedger, View
from steadyroll.statefulset.plan.stages.repair import held_repair, is_broken
from steadyroll.statefulset.plan.stages.rollback import begin_rollback, formers
from steadyroll.statefulset.steps import Run


def stall(view: View) -> StageResult:
    found = find_stall(view)
    return on_stall(view, *found) if found else None


def stalled_repair(view: View) -> StageResult:
    return or_stalled(view, held_repair(view))


def find_stall(view: View) -> tuple[str, Hold] | None:
    """What is overdue, and the wait that adds the way out."""
    for owner in view.rolled:
        for replica in (*owner.unsettled, *owner.surplus):
            if is_overdue(view, owner, replica):
                fact, way = _explain(view, owner, replica)
                return fact, hold(Reason.READY_TIMEOUT, f"{fact} {way}".rstrip())
    return None


def uncreated_pod(view: View) -> Hold | None:
    """Says at once what Kubernetes knows, long before the timeout."""
    for owner in view.rolled:
        for replica in owner.unsettled:
            late = not replica.excused and is_missing(owner, replica) and is_late(view, replica)
            if late and (known := not_created(view, owner, replica)):
                return known
    return None


def on_stall(view: View, fact: str, waiting: Hold) -> StageResult:
    match view.spec.on_stall:
        case "wait":
            return waiting
        case "fail":
            return close(view, Reason.FAILED_ON_STALL, waiting.message)
        case "rollback":
            # Once only: a second would overwrite someone's fix, or loop.
            return waiting if view.ledger.rollback else _roll_back(view, fact)
        case _:
            assert_never(view.spec.on_stall)


def _roll_back(view: View, fact: str) -> StageResult:
    known = formers(view)
    # A former revision that only the Lease knows is from an earlier release, which may have served for months.
    earlier = [name for name in known if not view.ledger.sets[name].former_is_fixed]
    if restored := {name: revision for name, revision in known.items() if name not in earlier}:
        left = f" The rollback leaves out {listed(earlier)}, where no pod was outdated any more." * bool(earlier)
        return begin_rollback(view, restored, fact + left)
    if not earlier or view.ledger.restart:
        return close(view, Reason.NO_FORMER_REVISION, f"{fact} There is no former revision to roll back to.")
    why = f"No pod was outdated, so nothing is rolled back. An undo takes back the last change of {listed(earlier)}."
    return close(view, Reason.NO_FORMER_REVISION, f"{fact} {why}")


def or_stalled(view: View, answer: StageResult) -> StageResult:
    """Does what `onStall` says about a gate, a check, a handover or a hook that is past its timeout."""
    step = answer.step if isinstance(answer, StepWithLedger) else answer
    if (
        isinstance(step, Hold | Run)
        and Reason(step.reason).phase is Phase.STALLED
        and not (view.spec.on_stall == "rollback" and _fix_is_untried(view))
        and (result := on_stall(view, step.message, waiting := hold(Reason(step.reason), step.message)))
    ):
        return answer if result is waiting else result
    return answer


def _fix_is_untried(view: View) -> bool:
    """Someone has changed the template since the last replacement, so the stall says nothing against theirs."""
    moved = [owner for owner in view.rolled if owner.set_ledger.target_moved and owner.set_ledger.replaced]
    return bool(moved) and all(each.outdated or not each.serving for owner in moved for each in owner.replicas)


def is_overdue(view: View, owner: SetView, replica: Replica) -> bool:
    entry = replica.entry
    # An outdated replacement says nothing about the target, and is a case for a repair.
    if entry is None or entry.waiting_since is None or entry.scaled_away_at or replica.serving or replica.outdated:
        return False
    if entry.external and not (replica.chosen or view.ledger.releases_a_template):
        return False
    blockers = owner.blockers(replica) if replica.pod is None else []
    if any(entry.external or each.remains for each in blockers):
        return False
    stopping = timedelta(seconds=0 if entry.successor else entry.grace)
    # One that was Ready and fell back also gets the length of the delay, so that a brief failure is no stall.
    soaking = owner.member.soak if entry.flapped else timedelta(0)
    return view.now >= entry.waiting_since + view.spec.ready_timeout + stopping + soaking


def _explain(view: View, owner: SetView, replica: Replica) -> tuple[str, str]:
    """The fact, and the way out."""
    timeout = f"after {format_duration(view.spec.ready_timeout)} (readyTimeout)"
    if is_missing(owner, replica) and (known := not_created(view, owner, replica)):
        return f"{replica.name} is not back {timeout}. {known.message}", ""
    fact = f"{replica.name} is still {condition(replica.pod)} {timeout}.{cause(view, replica)}"
    if waiting := held_back(view, owner, replica):
        fact += f" {waiting.message}"
    if replica.pod is None and (blockers := owner.blockers(replica)):
        fact += f" Under OrderedReady, Kubernetes waits for {blockers[0].name} first."
        if blockers[0].partitioned:
            fact += " That is below the partition, so steadyroll does not replace it. Bring it back."
    # Such as its failure to update a lower pod, which it gets to first.
    elif replica.pod is None and (events := view.snapshot.lookup(EventsOf(owner.sts.uid))) and events[-1].warning:
        fact += f" The controller says: {events[-1].message.rstrip('.')}."
    return fact, _way_out(view, owner, replica)


def _way_out(view: View, owner: SetView, replica: Replica) -> str:
    if replica.pod is None or replica.pod.terminating:
        way = "Clear what keeps it from coming back"
    elif owner.set_ledger.former_is_fixed:
        way = "Fix or revert the template and it is replaced again"
    else:
        way = "The rollout goes on once it is Ready"
    way += "; or put it in maintenance." if can_be_skipped(owner, replica) else "."
    broken = [each.name for other in view.rolled for each in other.unsettled if is_broken(view, each)]
    if not broken or replica.pod is None:
        return f"{way} {see(view, replica)}"
    return (
        f"{way} {broken[0]} is broken too. If the pods need each other to turn Ready, configure a higher "
        f"maxUnavailable, or run: kubectl delete pod {broken[0]} -n {view.spec.namespace}"
    )
