"""`plan` decides the next step of a StatefulSet rollout from the state, a snapshot and the time, and nothing else.

It keeps no cursor: every plan walks the expected ordinals afresh. Stages are asked in order, and the first answer wins.
Whatever they answer:

- a write that was refused is repeated only after a backoff;
- a paused rollout says so, whatever else holds it up;
- the hook `after` runs wherever it is owed;
- `Paused` and the closed phases are reported only when no removal can still land.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from steadyroll.core.lease import Holder
from steadyroll.core.lease_rules import held_by, lease_id
from steadyroll.core.lookups import LeaseNamed
from steadyroll.core.messages import done, listed
from steadyroll.core.pause import wait_for_pending_writes
from steadyroll.core.steps import Done, Hold, Pause, Sleep
from steadyroll.core.unreachable import waits_for_cluster, while_unreachable
from steadyroll.model.base import MAX_PODS
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.activity_types import Decision
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.plan.after import run_after
from steadyroll.statefulset.plan.explain.change import change_of, note_changes
from steadyroll.statefulset.plan.explain.progress import report
from steadyroll.statefulset.plan.gates import timed_out_gate
from steadyroll.statefulset.plan.lease_record import unadopted_attempts, wait_for_former_holder
from steadyroll.statefulset.plan.observe.ledger import observe
from steadyroll.statefulset.plan.observe.scope import scope_of, sets_in_scope
from steadyroll.statefulset.plan.observe.view import StageResult, StepWithLedger, View
from steadyroll.statefulset.plan.refusals import after_refusal, repeats
from steadyroll.statefulset.plan.stages.drained import remove_drained
from steadyroll.statefulset.plan.stages.edit import edit_sets
from steadyroll.statefulset.plan.stages.finish import finish
from steadyroll.statefulset.plan.stages.lease import take_lease
from steadyroll.statefulset.plan.stages.owed import create_owed_pods
from steadyroll.statefulset.plan.stages.preconditions import preconditions
from steadyroll.statefulset.plan.stages.remove import remove
from steadyroll.statefulset.plan.stages.repair import repair
from steadyroll.statefulset.plan.stages.rollback import undo
from steadyroll.statefulset.plan.stages.scale import scale_down, scale_up
from steadyroll.statefulset.plan.stages.stall import find_stall, stall, stalled_repair, uncreated_pod
from steadyroll.statefulset.plan.stages.stop import pause_request_of, stop
from steadyroll.statefulset.plan.stages.validate import validate
from steadyroll.statefulset.snapshot import Snapshot
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import AdvanceRevision, Create, Patch, Remove, Step

STAGES: tuple[Callable[[View], StageResult], ...] = (
    validate,
    preconditions,
    take_lease,
    create_owed_pods,
    stop,
    undo,
    edit_sets,
    repair,
    stall,
    uncreated_pod,
    stalled_repair,
    scale_up,
    remove_drained,
    remove,
    scale_down,
)


def plan(state: State, snapshot: Snapshot, now: datetime, me: Holder) -> Decision:
    """Raises `LookupNeeded` when it needs a fact that the snapshot does not hold yet."""
    if (pods := sum(sts.replicas for sts in sets_in_scope(state, snapshot.sets))) > MAX_PODS:
        message = f"{state.target} has {pods} pods, and a rollout takes at most {MAX_PODS}. Split it."
        return plan_unreachable(state, done(Reason.INVALID_INPUT, message), now, me)
    view = view_of(state, snapshot, now, me)
    answer = next(filter(None, (stage(view) for stage in STAGES)), None) or finish(view)
    step, ledger = (answer.step, answer.ledger) if isinstance(answer, StepWithLedger) else (answer, view.ledger)

    if ledger.refusal and repeats(step, ledger.refusal):
        step = after_refusal(view, step, ledger.refusal)
    elif not step.writes_lease:
        ledger = ledger.but(refusal=None)
    if isinstance(step, Patch) and isinstance(step.change, AdvanceRevision):
        ledger = ledger.with_set(step.change.name, advances=ledger.sets[step.change.name].advances + 1)

    # A pause or an obstacle comes first, but mends nothing, so what lies behind it is still reported.
    phase, hidden, stalled = Reason(step.reason).phase, None, None
    if phase is Phase.STALLED:
        stalled = step
    elif phase in (Phase.PAUSED, Phase.BLOCKED) or isinstance(step, Create) or step.reason == Reason.FINISHING_HOOKS:
        stalled = found[1] if (found := find_stall(view)) else timed_out_gate(view)
    if (pause_request := pause_request_of(view)) and not state.cancelled and not isinstance(step, Done | Pause):
        hidden = step if phase is Phase.BLOCKED else None if stalled else uncreated_pod(view)
        step = step.but(reason=pause_request.reason, message=pause_request.message)
    step, ledger = run_after(view, step, ledger, paused=pause_request is not None)
    # A second rollout that fails speaks for itself, and need not wait for the first one's removals.
    others = () if step.reason in (Reason.LEASE_HELD, Reason.LEASE_LOST) else unadopted_attempts(view)
    step = wait_for_pending_writes(step, ledger.but(attempts=(*ledger.attempts, *others)), now)
    step = wait_for_former_holder(step, ledger, now)
    if ledger.leader != view.ledger.leader:
        view = replace(view, ledger=view.ledger.but(leader=ledger.leader))
    ledger = note_changes(view, ledger)
    progress = report(view, step, stalled, hidden).but(change=change_of(view, ledger))
    checked = not view.unknown(state.unchecked)
    return Decision(step=step, ledger=ledger, progress=progress, now=now, checked=checked)


def view_of(state: State, snapshot: Snapshot, now: datetime, me: Holder) -> View:
    scope = scope_of(state, snapshot, now)
    lease, ledger = snapshot.lookup(LeaseNamed(scope.lease_name)), state.ledger
    if held_by(lease, me.run_id):
        ledger = ledger.but(lease_id=lease_id(lease, me.run_id))
    # Only taking the Lease shuts out an attempt that its holder has yet to record.
    foreign = lease.held and not held_by(lease, me.run_id, state.former_run)
    ledger = ledger.lacking_lease(me.run_id, now) if foreign else ledger.but(without_lease=None)
    return View(state, snapshot, now, me, scope, observe(state, ledger, scope, snapshot, now))


def plan_unreachable(state: State, problem: Hold | Done, now: datetime, me: Holder) -> Decision:
    """The decision when the cluster cannot be read."""
    ledger = state.ledger if state.ledger.is_held_by(me.run_id) else state.ledger.lacking_lease(me.run_id, now)
    owed, step = _owed(ledger), problem
    # An error that passes must not end a cancelled rollout that has something to tidy up.
    drained = [each.pod for each in ledger.drains]
    needs_clean_up = ledger.entries or drained or any(set_ledger.taken_over for set_ledger in ledger.sets.values())
    waits = needs_clean_up and waits_for_cluster(state, state.spec.ready_timeout if owed or drained else None, now)
    if waits and problem.reason == Reason.UNREACHABLE and not ledger.attempt_may_land(now):
        task = f"recreate {listed(owed)}" if owed else f"undrain {listed(drained)}" if drained else "tidy up"
        step = problem.but(message=f"The rollout is cancelled, but must {task} first. {problem.message}")
        problem = step
    else:
        step = while_unreachable(state, problem, now, starts_paused=state.spec.paused, owed=owed)
    step = wait_for_former_holder(step, ledger, now)
    progress = Progress(phase=Reason(step.reason).phase, reason=step.reason, message=step.message)
    warnings = [] if step is problem else [problem.message]
    if drained and isinstance(step, Done):
        warnings.append(f"{listed(drained)} may still be drained. A later rollout or release runs hooks.after.")
    return Decision(
        step=step, ledger=ledger, progress=progress.but(warnings=tuple(warnings)), now=now, cluster_was_read=False
    )


def needs_fresh_snapshot(state: State, decision: Decision) -> bool:
    """A watch may lag. That is harmless only for a plain wait, and for a removal, which reads afresh by itself."""
    step: Step = decision.step
    routine = isinstance(step, Remove | Hold | Sleep) and decision.progress.phase is Phase.ROLLING
    before, after = state.ledger, decision.ledger
    undecided = before.attempts or before.drains or before.refusal or state.unchecked or state.restart_needs_cutoff
    ended = {each.pod for each in before.entries} - {each.pod for each in after.entries}
    return not routine or bool(undecided or ended) or before.rollback != after.rollback


def _owed(ledger: Ledger) -> list[str]:
    wanted = (each for each in ledger.entries if not each.scaled_away_at)
    return [each.pod for each in (*ledger.attempts, *wanted) if each.owed]
