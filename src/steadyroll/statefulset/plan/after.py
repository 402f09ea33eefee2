"""Runs the hook `after` wherever it is owed, whatever else the rollout does or waits for, and before it ends.

It is owed on a replacement, and on a drained pod that stays.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from steadyroll.core.lease_rules import held_by
from steadyroll.core.messages import hold, listed
from steadyroll.core.steps import Hold, Sleep
from steadyroll.model.actions import Action
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.calls import Answer, Call
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.lookups import MayStartOn
from steadyroll.statefulset.plan.calls import LASTING, call_of, retry_at, run
from steadyroll.statefulset.plan.observe.drains import staying, tried
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.steps import Remove, Step

_STARTING = (None, "Pending", "ContainerCreating", "PodInitializing")
# A rollout that is about to end waits no longer for `after` on a replacement, which may be what is broken.
_LAST_TRIES = timedelta(minutes=1)


def run_after(view: View, step: Step, ledger: Ledger, *, paused: bool) -> tuple[Step, Ledger]:
    """Takes the step that the stages chose. A wait becomes a `Run` if a call is due."""
    if not (view.scope.has_actions or ledger.drains or ledger.unwanted or any(each.after for each in ledger.entries)):
        return step, ledger
    if view.snapshot.answered or not held_by(view.lease, view.me.run_id, view.state.former_run):
        return step, ledger
    stopping = paused or step.reason == Reason.FINISHING_HOOKS
    ledger = _with_staying_pods(view, step, ledger, stopping=stopping)
    if paused:
        # No timeout of a turn runs during a pause.
        ledger = ledger.but(tries=tuple(each for each in ledger.tries if each.hook == "after"))
    view = replace(view, ledger=ledger) if ledger.drains != view.ledger.drains else view
    ledger = ledger.but(
        unwanted=tuple(call.pod for call in view.state.calls if _is_unwanted(view, call, stopping=stopping))
    )
    if not isinstance(step, Hold | Sleep):
        return step, ledger
    owed = list(_runnable(view))
    if calls := [call for at, call in owed if at <= view.now]:
        return run(view, calls, step), ledger
    if owed and isinstance(step, Hold):
        step = step.but(retry_at=min(filter(None, [step.retry_at, *(at for at, _ in owed)])))
    return step, ledger


def wait_for_hooks(view: View, ending: Reason, *, on_replacements: bool) -> Hold | None:
    """For a rollout that is about to end. What it gives up on stays on the Lease, and is in its warnings."""
    timeout = view.spec.ready_timeout
    pods = [call.pod for call in view.state.calls if view.now < call.since + call.timeout + timeout]
    for owner, replica in owing(view):
        if not view.state.call_on(replica.name) and (replica.drain or on_replacements):
            pods += [replica.name] * _is_worth_waiting_for(view, owner, replica)
    if not pods:
        return None
    tries = next(filter(None, (view.ledger.tries_of("after", pod) for pod in pods)), None)
    failed = f" hooks.after fails on {tries.pod}: {tries.last.said}." if tries else ""
    return hold(
        Reason.FINISHING_HOOKS,
        f"Before it ends as {ending.phase}, the rollout must finish the hooks of {listed(pods)}.{failed} If it is "
        "terminated, the next rollout or release runs hooks.after.",
    )


def owing(view: View) -> list[tuple[SetView, Replica]]:
    """The pods that are drained, or whose replacement has yet to pass `after`."""
    replicas = ((owner, each) for owner in view.sets for each in (*owner.replicas, *owner.surplus))
    return [(owner, each) for owner, each in replicas if each.drain or each.owes_after]


def after_owed(view: View) -> tuple[str, ...]:
    """For progress. It includes the pods of a set that is deleted, and drains on a Lease that it has yet to take."""
    ledger, names = view.ledger, {each.name for each in view.sets}
    inherited = record.drains if (record := view.lease.record) and ledger.lease_id is None else ()
    if not (view.scope.has_actions or any(each.after for each in (*ledger.drains, *ledger.entries, *inherited))):
        return ()
    unseen = [*ledger.drains, *(each for each in ledger.entries if not each.after_passed)]
    others = [each.pod for each in (*(each for each in unseen if each.set_name not in names), *inherited) if each.after]
    return tuple(dict.fromkeys((*(replica.name for _, replica in owing(view) if replica.owes_after), *others)))


def after_of(view: View, owner: SetView, replica: Replica) -> Action | None:
    """None if there is none that this worker may run."""
    removal = replica.drain or replica.entry
    action = owner.member.after_for(removal) if removal else None
    allowed = not (action and action.workflow) or view.snapshot.lookup(MayStartOn(action.workflow.task_queue))
    return action if allowed else None


def _with_staying_pods(view: View, step: Step, ledger: Ledger, *, stopping: bool) -> Ledger:
    """A drained pod waits for its removal only briefly, since it serves nobody meanwhile."""
    open_drains = [drain for drain in ledger.drains if not drain.stays]
    wanted = {replica.name for owner in view.rolled for replica in owner.remaining} if open_drains else set()
    overdue = all(drain.passed and view.now >= drain.since + LASTING for drain in open_drains)
    for drain in open_drains:
        if stopping or view.state.cancelled or drain.pod not in wanted:
            ledger = staying(ledger, drain, view.now)
        elif overdue and not isinstance(step, Remove):
            answer = Answer(passed=True, said=step.message.rstrip(".")[:300])
            ledger = tried(staying(ledger, drain, view.now), "before", drain.pod, answer, drain.since, view.now)
    return ledger


def _is_unwanted(view: View, call: Call, *, stopping: bool) -> bool:
    if call.workflow is None:
        return False
    if call.hook == "stepDown":
        actions = (each.member.actions.action("stepDown") for each in view.sets if each.member.has(call.pod))
        is_current = any(each and each.workflow == call.workflow for each in actions)
        return stopping or not is_current or view.now >= call.since + view.spec.ready_timeout
    if call.hook == "before":
        return not any(drain.uid == call.uid and not drain.stays for drain in view.ledger.drains)
    owed = (
        (owner, each)
        for owner, each in owing(view)
        if each.pod and each.pod.uid == call.uid and not each.pod.terminating
    )
    return not any((action := after_of(view, *each)) and action.workflow == call.workflow for each in owed)


def _runnable(view: View) -> Iterator[tuple[datetime, Call]]:
    """Each call of `after` that waits for nothing but its time."""
    for owner, replica in owing(view):
        pod, drain = replica.pod, replica.drain
        # A removal that may still land would take the pod just after it was undrained.
        if not pod or pod.terminating or replica.attempt or view.state.call_on(pod.name):
            continue
        if drain and (drain.child or not drain.stays):
            continue
        if (action := after_of(view, owner, replica)) and (pod.runs or (drain and action.workflow)):
            tries = view.ledger.tries_of("after", pod.name)
            times = [view.now, drain.busy_until if drain else None, retry_at(tries) if tries else None]
            yield max(filter(None, times)), call_of(view, "after", action, pod)


def _is_worth_waiting_for(view: View, owner: SetView, replica: Replica) -> bool:
    pod, drain, entry, timeout = replica.pod, replica.drain, replica.entry, view.spec.ready_timeout
    if drain and (not drain.stays or replica.attempt):
        return True
    if not (action := after_of(view, owner, replica)):
        return False
    tries = view.ledger.tries_of("after", replica.name)
    if drain and drain.child:
        return view.now < drain.since + timeout
    if drain and pod:
        return (pod.runs or action.workflow is not None) and (not tries or tries.last_at < tries.since + timeout)
    if pod and pod.runs and not pod.terminating:
        return not tries or tries.last_at < tries.since + min(timeout, _LAST_TRIES)
    if entry is None or replica.in_maintenance or (pod and not pod.terminating and pod.trouble not in _STARTING):
        return False
    if entry.missing_since and view.now >= entry.missing_since + LASTING:
        return False
    return view.now < entry.removed_at + timedelta(seconds=entry.grace) + timeout
