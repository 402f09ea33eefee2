"""`plan` decides the next step of a WorkerDeployment's rollout from the state, a snapshot and the time.

Stages are asked in order, and the first answer wins. So a restart begins only while every limit holds. Whatever they
answer, a write that was refused is repeated only after a backoff, and a paused rollout writes to no Deployment.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from steadyroll.core.backoff import backed_off, explain
from steadyroll.core.lease import Holder
from steadyroll.core.lease_rules import held_by, lease_id
from steadyroll.core.lookups import CanI
from steadyroll.core.messages import hold
from steadyroll.core.pause import pause_request_for, wait_for_pending_writes
from steadyroll.core.permissions import WORKER_DEPLOYMENTS, Permission, missing_permission
from steadyroll.core.steps import Done, Hold, PatchLease, Sleep
from steadyroll.core.unreachable import while_unreachable
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.worker_deployment.activity_types import VersionsDecision
from steadyroll.worker_deployment.plan.counts import recount
from steadyroll.worker_deployment.plan.lifetime import (
    bad_input,
    cancellation,
    cancelled,
    finish,
    inherited_attempts,
    lost_resource,
    take_lease,
    unusable_settings,
)
from steadyroll.worker_deployment.plan.limits import apply_limits, contested_limits, observe_limits, unusable_limits
from steadyroll.worker_deployment.plan.progress import report
from steadyroll.worker_deployment.plan.restarts import follow_other_restarts, observe_restarts, restart_next
from steadyroll.worker_deployment.plan.view import VersionsView, view_of
from steadyroll.worker_deployment.snapshot import VersionsSnapshot
from steadyroll.worker_deployment.state import VersionsState
from steadyroll.worker_deployment.steps import ApplyLimits, RestartVersion, VersionsStep, VersionsWrite

STAGES: tuple[Callable[[VersionsView], VersionsStep | None], ...] = (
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

PATCH_DEPLOYMENTS = Permission("patch", "deployments", "apps")


def plan(state: VersionsState, snapshot: VersionsSnapshot, now: datetime, me: Holder) -> VersionsDecision:
    """Raises `LookupNeeded` when it needs a fact that the snapshot does not hold yet."""
    view = view_of(state, snapshot, now, me)
    if end := lost_resource(view):
        return _decision(replace(view, resources=(), versions=()), end)
    view = _observed(view)
    step = next(filter(None, (stage(view) for stage in STAGES)), None) or finish(view)

    hidden, stall = None, step.reason if Reason(step.reason).phase is Phase.STALLED else None
    if (
        pause_request := pause_request_for(state, view.resources, starts_paused=view.spec.paused)
    ) and not _runs_while_paused(step):
        hidden = step.message if Reason(step.reason).phase in (Phase.BLOCKED, Phase.STALLED) else None
        step = Hold(reason=pause_request.reason, message=pause_request.message)
    # Asking costs no history, unlike a write that is refused again and again.
    if isinstance(step, ApplyLimits | RestartVersion) and not snapshot.lookup(CanI(PATCH_DEPLOYMENTS)):
        step = hold(
            Reason.MISSING_RIGHT, missing_permission(PATCH_DEPLOYMENTS, state.spec.namespace, WORKER_DEPLOYMENTS)
        )

    ledger = view.ledger
    if ledger.refusal and isinstance(step, VersionsWrite) and step.subject == ledger.refusal.subject:
        step = backed_off(step, ledger.refusal, explain(ledger.refusal), now)
        if pause_request and isinstance(step, Hold):
            hidden, step = step.message, step.but(reason=pause_request.reason, message=pause_request.message)
    else:
        ledger = ledger.but(refusal=None)
    if isinstance(step, RestartVersion):
        ledger = ledger.with_first_restart(revision=step.revision)
    ledger = recount(replace(view, ledger=ledger), anyway=not isinstance(step, Hold | Sleep))
    return _decision(replace(view, ledger=ledger), step, hidden, stall)


def plan_unreachable(state: VersionsState, problem: Hold | Done, now: datetime) -> VersionsDecision:
    """The decision when the cluster cannot be read."""
    step = while_unreachable(state, problem, now, starts_paused=state.spec.paused)
    if step.reason == Reason.CANCELLED:
        step = step.but(message=cancellation(state.ledger))
    warnings = () if step is problem else (problem.message,)
    progress = Progress(phase=Reason(step.reason).phase, reason=step.reason, message=step.message, warnings=warnings)
    return VersionsDecision(step=step, ledger=state.ledger, progress=progress, now=now, cluster_was_read=False)


def needs_fresh_snapshot(state: VersionsState, decision: VersionsDecision) -> bool:
    """A watch may lag. That is harmless only for the counts of a restart that is known to be under way."""
    restarts = state.ledger.restarts
    routine = isinstance(decision.step, Hold) and decision.step.reason == Reason.RESTARTING
    return not (routine and restarts and restarts[0].begun and decision.ledger.restarts == restarts)


def _observed(view: VersionsView) -> VersionsView:
    ledger = observe_limits(view).but(resources={each.kind: each.uid for each in view.resources})
    ledger = ledger.settled({each.uid: each.deployment.generation for each in view.versions}, view.now)
    ledger = ledger.but(inherited_until=max((each.lands_by for each in inherited_attempts(view)), default=None))
    if held_by(view.lease, view.me.run_id):
        ledger = ledger.but(lease_id=lease_id(view.lease, view.me.run_id))
    return replace(view, ledger=observe_restarts(replace(view, ledger=ledger)))


def _runs_while_paused(step: VersionsStep) -> bool:
    """A paused rollout keeps its Lease, and can fail or be cancelled. It does not complete."""
    return isinstance(step, PatchLease) or Reason(step.reason).phase in (Phase.FAILED, Phase.CANCELLED)


def _decision(
    view: VersionsView, step: VersionsStep, hidden: str | None = None, stall: str | None = None
) -> VersionsDecision:
    step = wait_for_pending_writes(step, view.ledger, view.now)
    progress = report(view, step)
    progress = progress.but(warnings=(*filter(None, [hidden]), *progress.warnings))
    progress = progress if progress.phase.closed else progress.but(stall=stall)
    return VersionsDecision(step=step, ledger=view.ledger, progress=progress, now=view.now)
