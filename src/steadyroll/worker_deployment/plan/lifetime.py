"""How a WorkerDeployment's rollout begins and ends: the resource, the input, the Lease, cancellation."""

from steadyroll.core.lease import Attempt, LeaseRecord, SetRecord
from steadyroll.core.lease_rules import held_by, lease_change, other_holder, take, written_by_later_release
from steadyroll.core.messages import counted, done, hold, listed
from steadyroll.core.steps import Done, Hold, PatchLease
from steadyroll.core.windows import unknown_zone
from steadyroll.model import keys
from steadyroll.model.base import quoted
from steadyroll.model.progress import LimitState, RestartState
from steadyroll.model.reasons import Reason
from steadyroll.worker_deployment.plan.limits import limit_state, unusable_limits
from steadyroll.worker_deployment.plan.restarts import in_state, left_out
from steadyroll.worker_deployment.plan.view import VersionsView
from steadyroll.worker_deployment.snapshot import FORMER_KIND, KIND
from steadyroll.worker_deployment.state import VersionsLedger

_NO_LIMIT = f"maxUnavailablePerVersion is required: give it in the input, or in the annotation {keys.SPEC}."
_LIMIT_GONE = (
    f"The annotation {keys.SPEC} gives no maxUnavailablePerVersion, so no limit is enforced. "
    "Give it there or with the signal configure, or cancel the rollout."
)


def lost_resource(view: VersionsView) -> Done | None:
    spec, known, present = view.spec, view.ledger.resources, {each.kind: each.uid for each in view.resources}
    if known:
        migrated = KIND in present and set(known) == {FORMER_KIND}
        if migrated or known.items() & present.items():
            return None
        gone = f"{KIND if KIND in known else FORMER_KIND} {spec.name} was deleted"
        gone += " and created again. Start a rollout for the new one." if present else "."
        if view.ledger.restarts or view.ledger.requests:
            return close(view, Reason.NOT_FOUND, f"{gone} A restart was not finished.")
        return close(view, Reason.RESOURCE_DELETED, f"{gone} This rollout has ended.")
    if not view.snapshot.installed:
        return done(
            Reason.NOT_INSTALLED,
            f"The cluster has no CRD for {KIND} or {FORMER_KIND} (temporal.io/v1alpha1). "
            "Install Temporal's worker controller, or check which cluster this task queue serves.",
        )
    if not present:
        command = f"kubectl get workerdeployments -n {spec.namespace}"
        return done(Reason.NOT_FOUND, f"There is no {KIND} {spec.name} in namespace {spec.namespace}. See: {command}")
    if spec.uid and spec.uid not in present.values():
        return done(
            Reason.UID_MISMATCH,
            f"{view.title} has UID {view.resources[0].uid}, not {quoted(spec.uid)}. The worker may serve another "
            "cluster: give each cluster its own task queue.",
        )
    return None


def cancelled(view: VersionsView) -> Done | None:
    if not view.state.cancelled:
        return None
    moving = [each.name for each in in_state(view, RestartState.RESTARTING)]
    going_on = f" Kubernetes finishes the restart of {listed(moving)}." if moving else ""
    return close(view, Reason.CANCELLED, cancellation(view.ledger) + going_on)


def cancellation(ledger: VersionsLedger) -> str:
    queued = [each.name for each in ledger.restarts if not each.begun]
    dropped = f" Not restarted: {listed(queued)}." if queued else ""
    return f"The rollout was cancelled. The limits stay as they are, but are no longer enforced.{dropped}"


def bad_input(view: VersionsView) -> Done | None:
    """Only before the first write. Later the same blocks, so that a slip does not end months of enforcing."""
    if view.ledger.lease_id or view.unreadable:
        return None
    problem = unusable_settings(view) or unusable_limits(view)
    return done(Reason.INVALID_INPUT, f"Bad input: {problem.message}") if problem else None


def unusable_settings(view: VersionsView) -> Hold | None:
    missing = _LIMIT_GONE if view.ledger.lease_id else _NO_LIMIT
    problem = view.unreadable or (view.spec.max_unavailable_per_version is None and missing)
    if not problem and (unknown := unknown_zone(view.spec.windows)):
        problem = f"windows: {unknown}."
    return hold(Reason.UNREADABLE_SETTING, problem) if problem else None


def take_lease(view: VersionsView) -> PatchLease | Hold | Done | None:
    lease, resource = view.lease, view.resources[0]
    if too_old := written_by_later_release(lease):
        return too_old
    # The watcher reads here which change this rollout has followed.
    sets = {resource.name: SetRecord(uid=resource.uid, change=resource.change)}
    if lease.record and held_by(lease, view.me.run_id) and lease.record.sets == sets:
        return None
    record = LeaseRecord(holder=view.me, sets=sets, attempts=inherited_attempts(view))
    return other_holder(view.state, view.snapshot, lease, view.me, steal=view.spec.steal_lease) or take(lease, record)


def inherited_attempts(view: VersionsView) -> tuple[Attempt, ...]:
    """The restarts that another run sent, and that may still land. `version` is the Deployment's revision before."""
    if (record := view.lease.record) is None:
        return ()
    own = record.holder.run_id in (view.me.run_id, view.state.former_run)
    return tuple(
        each.but(adopted=True)
        for each in record.attempts
        if (each.adopted or not own)
        and view.now < each.lands_by
        and (version := view.version(each.uid))
        and version.deployment.revision <= each.version
    )


def finish(view: VersionsView) -> Hold | Done:
    held = sum(limit_state(view, each) is LimitState.HELD for each in view.versions)
    restarted = [each.name for each in in_state(view, RestartState.RESTARTED)]
    message = f"The limits hold for {counted(held, 'version')} of {view.title}."
    message += f" Restarted {listed(restarted)}." * bool(restarted) + left_out(view)
    if view.spec.enforce:
        return hold(Reason.LIMITS_HOLD, message)
    return close(view, Reason.COMPLETED if held == len(view.versions) else Reason.VERSIONS_SKIPPED, message)


def close(view: VersionsView, reason: Reason, message: str) -> Done:
    lease, step = view.lease, done(reason, message)
    if lease.record and held_by(lease, view.me.run_id, view.state.former_run):
        return step.but(release=lease_change(lease, lease.record))
    return step
