"""Restarts versions in place, one at a time and each once. Kubernetes replaces the pods; this only starts and waits."""

from steadyroll.core.messages import hold, listed
from steadyroll.core.steps import Hold, Sleep
from steadyroll.core.windows import wait_for_window
from steadyroll.model.base import quoted
from steadyroll.model.progress import RestartState
from steadyroll.model.reasons import Reason
from steadyroll.worker_deployment.plan.view import Version, VersionsView
from steadyroll.worker_deployment.snapshot import Deployment
from steadyroll.worker_deployment.state import RestartRequest, VersionRestart, VersionsLedger
from steadyroll.worker_deployment.steps import RestartVersion

_MAX_NOTES = 10


def observe_restarts(view: VersionsView) -> VersionsLedger:
    ledger = _advanced(view, view.ledger)
    for request in ledger.requests:
        ledger = _queued(view, ledger, request)
    return _advanced(view, ledger).but(requests=())


def _queued(view: VersionsView, ledger: VersionsLedger, request: RestartRequest) -> VersionsLedger:
    """Roles are read once, here: a version that becomes current later is not restarted as well."""
    asked, versions = request.asked, view.versions
    if not ledger.restarts:
        ledger = ledger.but(notes=(), versions={uid: each.but(outcome=None) for uid, each in ledger.versions.items()})
    if roles := [each for each in asked.roles if all(version.role != each for version in versions)]:
        ledger = _noted(ledger, f"The restart found no {listed(roles)} version.")
    if builds := [quoted(each) for each in asked.build_ids if all(version.build_id != each for version in versions)]:
        ledger = _noted(ledger, f"The restart found no version with build ID {listed(builds)}.")
    for version in versions:
        known = ledger.versions[version.uid]
        if version.role not in asked.roles and version.build_id not in asked.build_ids:
            ledger = ledger.with_version(version.uid, known.but(outcome=known.outcome or RestartState.LEFT_OUT))
        # One that is yet to be tried serves this request too.
        elif not any(each.uid == version.uid and each.revision is None and not each.begun for each in ledger.restarts):
            restart = VersionRestart(name=version.name, uid=version.uid, stamp=request.stamp)
            ledger = ledger.but(restarts=(*ledger.restarts, restart))
    return ledger


def _advanced(view: VersionsView, ledger: VersionsLedger) -> VersionsLedger:
    left: list[VersionRestart] = []
    for restart in ledger.restarts:
        if (version := view.version(restart.uid)) is None:
            ledger = _noted(ledger, f"{restart.name} was deleted or lost its owner before its restart was done.")
            continue
        deployment, known = version.deployment, ledger.versions[restart.uid]
        if _has_begun(restart, deployment):
            restart = restart.but(begun=True, lands_by=None)
        if restart.begun and deployment.rolled_out:
            ledger = ledger.with_version(restart.uid, known.but(outcome=RestartState.RESTARTED))
            if deployment.restarted_at != restart.stamp:
                changed = f"Someone changed the template of {restart.name} during its restart."
                ledger = _noted(ledger, f"{changed} If that was an undo, pods from before it may still run.")
        elif deployment.recreates and not restart.begun:
            ledger = ledger.with_version(restart.uid, known.but(outcome=RestartState.LEFT_OUT))
        elif left and left[0].begun and left[0].uid == restart.uid and deployment.overdue:
            # Asking again is the way out of a stall, so that does not wait for the stalled one.
            left[0] = restart
        else:
            left.append(restart)
    return ledger.but(restarts=tuple(left))


def _has_begun(restart: VersionRestart, deployment: Deployment) -> bool:
    moved_on = restart.revision is not None and deployment.revision > restart.revision
    return moved_on or deployment.restarted_at == restart.stamp


def _noted(ledger: VersionsLedger, note: str) -> VersionsLedger:
    return ledger.but(notes=tuple(dict.fromkeys((*ledger.notes, note)))[-_MAX_NOTES:])


def restart_state(view: VersionsView, version: Version) -> RestartState | None:
    """A restart that someone else began shows too."""
    deployment, own = version.deployment, [each for each in view.ledger.restarts if each.uid == version.uid]
    if any(each.begun for each in own) or (deployment.restarting and not deployment.paused):
        return RestartState.STALLED if deployment.overdue else RestartState.RESTARTING
    return RestartState.QUEUED if own else view.ledger.versions[version.uid].outcome


def restart_next(view: VersionsView) -> RestartVersion | Hold | Sleep | None:
    if not view.ledger.restarts:
        return None
    restart = view.ledger.restarts[0]
    version = next(each for each in view.versions if each.uid == restart.uid)
    if version.deployment.paused:
        return hold(
            Reason.DEPLOYMENT_PAUSED,
            f"Deployment {version.name} is paused, so Kubernetes does not restart it. "
            f"Run: kubectl rollout resume deployment/{version.name} -n {view.spec.namespace}",
        )
    if restart.begun:
        return _wait_for(view, version)
    # Someone else's restart is waited for too, but not once it has stalled: this one may be the cure.
    others = (each for each in view.versions if each is not version)
    if busy := next((each for each in others if restart_state(view, each) is RestartState.RESTARTING), None):
        return hold(Reason.RESTARTING, f"Kubernetes is restarting {busy.name}; {version.name} goes after it.")
    if closed := wait_for_window(view.spec.windows, view.now, f"The restart of {version.name} waits"):
        stalled = [_wait_for(view, each) for each in in_state(view, RestartState.STALLED)]
        return stalled[0].but(message=f"{closed.message} {stalled[0].message}") if stalled else closed
    if not version.deployment.observed:
        return hold(
            Reason.WAITING_FOR_CONTROLLER,
            f"Waiting until Kubernetes has seen the latest spec of {version.name}. Is its controller manager up?",
        )
    return RestartVersion(
        reason=Reason.RESTARTING,
        message=_restarting(view, version),
        version=version.wanted,
        revision=version.deployment.revision,
        stamp=restart.stamp,
    )


def follow_other_restarts(view: VersionsView) -> Hold | None:
    """`Enforcing` promises that no restart is under way, whoever began it."""
    if not view.spec.enforce:
        return None
    if stalled := in_state(view, RestartState.STALLED):
        return _wait_for(view, stalled[0])
    if moving := in_state(view, RestartState.RESTARTING):
        message = f"Kubernetes is restarting {listed([each.name for each in moving])} after a change of the template."
        return hold(Reason.RESTARTING, message + _refusal(view, moving[0]))
    return None


def in_state(view: VersionsView, state: RestartState) -> list[Version]:
    return [each for each in view.versions if restart_state(view, each) is state]


def left_out(view: VersionsView) -> str:
    names = [each.name for each in in_state(view, RestartState.LEFT_OUT)]
    return f" Left out of the restart: {listed(names)}." if names else ""


def _restarting(view: VersionsView, version: Version) -> str:
    queued = [each.name for each in view.ledger.restarts[1:]]
    return f"Restarting {version.name}{f', then {listed(queued)}' if queued else ''}.{left_out(view)}"


def _refusal(view: VersionsView, version: Version) -> str:
    """It is no cause to report `Blocked`: a quota may refuse only the surge pods, while the restart goes on."""
    if not (failure := version.deployment.failure):
        return ""
    command = f"kubectl describe deployment {version.name} -n {view.spec.namespace}"
    return f" Kubernetes cannot create its pods: {failure.rstrip('.')} (see: {command})."


def _wait_for(view: VersionsView, version: Version) -> Hold:
    refused = _refusal(view, version)
    if not version.deployment.overdue:
        return hold(Reason.RESTARTING, _restarting(view, version) + refused)
    cause = refused or " Find out why its new pods are not Ready."
    return hold(
        Reason.PROGRESS_DEADLINE,
        f"The restart of {version.name} has missed its progress deadline.{cause} "
        "It goes on once they are Ready; or send restart again, or run: "
        f"kubectl rollout undo deployment/{version.name} -n {view.spec.namespace}",
    )
