"""`plan` decides the next step of a WorkerDeployment's rollout from the state, a snapshot and the time.

Stages are asked in order, and the first answer wins. So a restart begins only while every limit holds. Whatever they
answer, a write that was refused is repeated only after a backoff, and a paused rollout writes to no Deployment.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from steadyroll.model.fleet_exchange import ApplyLimits, FleetDecision, FleetStep, FleetWriteStep, RestartVersion
from steadyroll.model.fleet_snapshot import FleetSnapshot
from steadyroll.model.fleet_state import FleetState
from steadyroll.model.lease import Holder
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.questions import May
from steadyroll.model.reasons import Reason
from steadyroll.model.rights import WORKER_DEPLOYMENTS, Right, missing_right
from steadyroll.model.steps import Done, Hold, Patch
from steadyroll.plan.backoff import backed_off, explain
from steadyroll.plan.blind import held_for_attempts, without_sight
from steadyroll.plan.brake import brake_on
from steadyroll.plan.driver import held_by, tenure
from steadyroll.plan.fleet.counts import recount
from steadyroll.plan.fleet.lifetime import (
    bad_input,
    cancellation,
    cancelled,
    finish,
    inherited_attempts,
    lost_resource,
    take_lease,
    unusable_settings,
)
from steadyroll.plan.fleet.limits import apply_limits, contested_limits, observe_limits, unusable_limits
from steadyroll.plan.fleet.report import report
from steadyroll.plan.fleet.restarts import follow_other_restarts, observe_restarts, restart_next
from steadyroll.plan.fleet.view import View, view_of
from steadyroll.plan.say import hold

STAGES: tuple[Callable[[View], FleetStep | None], ...] = (
    cancelled,
    bad_input,
    take_lease,
    unusable_settings,
    apply_limits,
    unusable_limits,
    contested_limits,
    restart_next,
    follow_other_restarts,
)

PATCH = Right("patch", "deployments", "apps")


def plan(state: FleetState, snapshot: FleetSnapshot, now: datetime, me: Holder) -> FleetDecision:
    """Raises `Unanswered` when it needs a fact that the snapshot does not hold yet."""
    view = view_of(state, snapshot, now, me)
    if end := lost_resource(view):
        return _decision(replace(view, fleets=(), versions=()), end)
    view = _observed(view)
    step = next(filter(None, (stage(view) for stage in STAGES)), None) or finish(view)

    hidden, stall = None, step.reason if Reason(step.reason).phase is Phase.STALLED else None
    if (brake := brake_on(state, view.fleets, starts_paused=view.spec.paused)) and not _passes_brake(step):
        hidden = step.message if Reason(step.reason).phase in (Phase.BLOCKED, Phase.STALLED) else None
        step = Hold(reason=brake.reason, message=brake.message)
    # Asking costs no history, unlike a write that is refused again and again.
    if isinstance(step, ApplyLimits | RestartVersion) and not snapshot.ask(May(PATCH)):
        step = hold(Reason.MISSING_RIGHT, missing_right(PATCH, state.spec.namespace, WORKER_DEPLOYMENTS))

    ledger = view.ledger
    if ledger.refusal and isinstance(step, FleetWriteStep) and step.subject == ledger.refusal.subject:
        step = backed_off(step, ledger.refusal, explain(ledger.refusal), now)
        if brake and isinstance(step, Hold):
            hidden, step = step.message, step.but(reason=brake.reason, message=brake.message)
    else:
        ledger = ledger.but(refusal=None)
    if isinstance(step, RestartVersion):
        ledger = ledger.with_first_restart(revision=step.revision)
    ledger = recount(replace(view, ledger=ledger), anyway=not isinstance(step, Hold))
    return _decision(replace(view, ledger=ledger), step, hidden, stall)


def plan_blind(state: FleetState, problem: Hold | Done, now: datetime) -> FleetDecision:
    """The decision when the cluster cannot be read."""
    step = without_sight(state, problem, now, starts_paused=state.spec.paused)
    if step.reason == Reason.CANCELLED:
        step = step.but(message=cancellation(state.ledger))
    warnings = () if step is problem else (problem.message,)
    progress = Progress(phase=Reason(step.reason).phase, reason=step.reason, message=step.message, warnings=warnings)
    return FleetDecision(step=step, ledger=state.ledger, progress=progress, now=now, seen=False)


def needs_fresh_snapshot(state: FleetState, decision: FleetDecision) -> bool:
    """A watch may lag. That is harmless only for the counts of a restart that is known to be under way."""
    restarts = state.ledger.restarts
    routine = isinstance(decision.step, Hold) and decision.step.reason == Reason.RESTARTING
    return not (routine and restarts and restarts[0].begun and decision.ledger.restarts == restarts)


def _observed(view: View) -> View:
    ledger = observe_limits(view).but(fleets={each.kind: each.uid for each in view.fleets})
    ledger = ledger.settled({each.uid: each.deployment.generation for each in view.versions}, view.now)
    ledger = ledger.but(inherited_until=max((each.lands_by for each in inherited_attempts(view)), default=None))
    if held_by(view.lease, view.me.run_id):
        ledger = ledger.but(held=tenure(view.lease, view.me.run_id))
    return replace(view, ledger=observe_restarts(replace(view, ledger=ledger)))


def _passes_brake(step: FleetStep) -> bool:
    """A paused rollout keeps its Lease, and can fail or be cancelled. It does not complete."""
    return isinstance(step, Patch) or Reason(step.reason).phase in (Phase.FAILED, Phase.CANCELLED)


def _decision(view: View, step: FleetStep, hidden: str | None = None, stall: str | None = None) -> FleetDecision:
    step = held_for_attempts(step, view.ledger, view.now)
    progress = report(view, step)
    progress = progress.but(warnings=(*filter(None, [hidden]), *progress.warnings))
    progress = progress if progress.phase.closed else progress.but(stall=stall)
    return FleetDecision(step=step, ledger=view.ledger, progress=progress, now=view.now)
