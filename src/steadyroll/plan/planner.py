"""`plan` decides the next step of a StatefulSet rollout from the state, a snapshot and the time, and nothing else.

It keeps no cursor: every plan walks the expected ordinals afresh. Stages are asked in order, and the first answer wins.
Whatever they answer:

- a write that was refused is repeated only after a backoff;
- a paused rollout says so, whatever else holds it up;
- `Paused` and the closed phases are reported only when no removal can still land.
"""

from collections.abc import Callable
from datetime import datetime

from steadyroll.model.base import MAX_PODS
from steadyroll.model.exchange import Decision
from steadyroll.model.lease import Holder
from steadyroll.model.ledger import Ledger
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.questions import LeaseNamed
from steadyroll.model.reasons import Reason
from steadyroll.model.snapshot import Snapshot
from steadyroll.model.state import State
from steadyroll.model.steps import AdvanceRevision, Create, Done, Hold, Patch, Pause, Remove, Sleep, Step, WriteLease
from steadyroll.plan.blind import held_for_attempts, held_in_doubt, waits_for_cluster, without_sight
from steadyroll.plan.driver import held_by, tenure
from steadyroll.plan.gates import timed_out_gate
from steadyroll.plan.observe import observe
from steadyroll.plan.record import unadopted_attempts
from steadyroll.plan.refusals import after_refusal, repeats
from steadyroll.plan.report import report
from steadyroll.plan.say import done, listed
from steadyroll.plan.scope import scope_of, sets_in_scope
from steadyroll.plan.stages.edit import edit_sets
from steadyroll.plan.stages.finish import finish
from steadyroll.plan.stages.lease import take_lease
from steadyroll.plan.stages.obstacles import obstacles
from steadyroll.plan.stages.owed import create_owed_pods
from steadyroll.plan.stages.remove import remove
from steadyroll.plan.stages.repair import held_repair, repair
from steadyroll.plan.stages.rollback import undo
from steadyroll.plan.stages.scale import scale_down, scale_up
from steadyroll.plan.stages.stall import find_stall, stall, uncreated_pod
from steadyroll.plan.stages.stop import brake_of, stop
from steadyroll.plan.stages.validate import validate
from steadyroll.plan.view import Answer, Noted, View

STAGES: tuple[Callable[[View], Answer], ...] = (
    validate,
    obstacles,
    take_lease,
    create_owed_pods,
    stop,
    undo,
    edit_sets,
    repair,
    stall,
    uncreated_pod,
    held_repair,
    scale_up,
    remove,
    scale_down,
)


def plan(state: State, snapshot: Snapshot, now: datetime, me: Holder) -> Decision:
    """Raises `Unanswered` when it needs a fact that the snapshot does not hold yet."""
    if (pods := sum(sts.replicas for sts in sets_in_scope(state, snapshot.sets))) > MAX_PODS:
        message = f"{state.target} has {pods} pods, and a rollout takes at most {MAX_PODS}. Split it."
        return plan_blind(state, done(Reason.INVALID_INPUT, message), now, me)
    view = view_of(state, snapshot, now, me)
    answer = next(filter(None, (stage(view) for stage in STAGES)), None) or finish(view)
    step, ledger = (answer.step, answer.ledger) if isinstance(answer, Noted) else (answer, view.ledger)

    if ledger.refusal and repeats(step, ledger.refusal):
        step = after_refusal(view, step, ledger.refusal)
    elif not (isinstance(step, Patch) and isinstance(step.change, WriteLease)):
        ledger = ledger.but(refusal=None)
    if isinstance(step, Patch) and isinstance(step.change, AdvanceRevision):
        ledger = ledger.with_set(step.change.name, advances=ledger.sets[step.change.name].advances + 1)

    # A pause or an obstacle comes first, but mends nothing, so what lies behind it is still reported.
    phase, hidden, stalled = Reason(step.reason).phase, None, None
    if phase is Phase.STALLED:
        stalled = step
    elif phase in (Phase.PAUSED, Phase.BLOCKED) or isinstance(step, Create):
        stalled = found[1] if (found := find_stall(view)) else timed_out_gate(view)
    if (brake := brake_of(view)) and not state.cancelled and not isinstance(step, Done | Pause):
        hidden = step if phase is Phase.BLOCKED else None if stalled else uncreated_pod(view)
        step = step.but(reason=brake.reason, message=brake.message)
    # A second rollout that fails speaks for itself, and need not wait for the first one's removals.
    others = () if step.reason in (Reason.LEASE_HELD, Reason.LEASE_LOST) else unadopted_attempts(view)
    step = held_for_attempts(step, ledger.but(attempts=(*ledger.attempts, *others)), now)
    step = held_in_doubt(step, ledger, now)
    progress, checked = report(view, step, stalled, hidden), not view.unknown(state.unchecked)
    return Decision(step=step, ledger=ledger, progress=progress, now=now, checked=checked)


def view_of(state: State, snapshot: Snapshot, now: datetime, me: Holder) -> View:
    scope = scope_of(state, snapshot, now)
    lease, ledger = snapshot.ask(LeaseNamed(scope.lease_name)), state.ledger
    if held_by(lease, me.run_id):
        ledger = ledger.but(held=tenure(lease, me.run_id))
    # Only taking the Lease shuts out an attempt that its holder has yet to record.
    foreign = lease.held and not held_by(lease, me.run_id, state.former_run)
    ledger = ledger.doubting(me.run_id, now) if foreign else ledger.but(doubt=None)
    return View(state, snapshot, now, me, scope, observe(state, ledger, scope, snapshot, now))


def plan_blind(state: State, problem: Hold | Done, now: datetime, me: Holder) -> Decision:
    """The decision when the cluster cannot be read."""
    ledger = state.ledger if state.ledger.is_held_by(me.run_id) else state.ledger.doubting(me.run_id, now)
    owed, step = _owed(ledger), problem
    # An error that passes must not end a cancelled rollout that has something to tidy up.
    untidy = ledger.entries or any(book.taken_over for book in ledger.sets.values())
    waits = untidy and waits_for_cluster(state, state.spec.ready_timeout if owed else None, now)
    if waits and problem.reason == Reason.UNREACHABLE and not ledger.attempt_may_land(now):
        task = f"recreate {listed(owed)}" if owed else "tidy up"
        step = problem.but(message=f"The rollout is cancelled, but must {task} first. {problem.message}")
        problem = step
    else:
        step = without_sight(state, problem, now, starts_paused=state.spec.paused, owed=owed)
    step = held_in_doubt(step, ledger, now)
    progress = Progress(phase=Reason(step.reason).phase, reason=step.reason, message=step.message)
    warnings = () if step is problem else (problem.message,)
    return Decision(step=step, ledger=ledger, progress=progress.but(warnings=warnings), now=now, seen=False)


def needs_fresh_snapshot(state: State, decision: Decision) -> bool:
    """A watch may lag. That is harmless only for a plain wait, and for a removal, which reads afresh by itself."""
    step: Step = decision.step
    routine = isinstance(step, Remove | Hold | Sleep) and decision.progress.phase is Phase.ROLLING
    before, after = state.ledger, decision.ledger
    undecided = before.attempts or before.refusal or state.unchecked or state.restart_is_unmarked
    return not routine or bool(undecided) or before.rollback != after.rollback


def _owed(ledger: Ledger) -> list[str]:
    wanted = (each for each in ledger.entries if not each.scaled_away_at)
    return [each.pod for each in (*ledger.attempts, *wanted) if each.owed]
