"""Builds the progress that goes with a step."""

from collections.abc import Iterator

from steadyroll.core.messages import counted, listed
from steadyroll.core.steps import Hold, Sleep
from steadyroll.core.windows import LIFTED
from steadyroll.model.amounts import in_pods
from steadyroll.model.base import quoted
from steadyroll.model.progress import LimitState, Phase, Progress, RestartState, VersionProgress
from steadyroll.model.reasons import Reason
from steadyroll.worker_deployment.plan.counts import present_counts
from steadyroll.worker_deployment.plan.limits import limit_state
from steadyroll.worker_deployment.plan.restarts import in_state, restart_state
from steadyroll.worker_deployment.plan.view import Version, VersionsView
from steadyroll.worker_deployment.steps import VersionsStep


def report(view: VersionsView, step: VersionsStep) -> Progress:
    versions = tuple(_version_progress(view, each) for each in view.versions)
    phase, under_way = Reason(step.reason).phase, (RestartState.RESTARTING, RestartState.STALLED)
    return Progress(
        phase=phase,
        reason=step.reason,
        message=step.message,
        total=sum(each.total for each in versions),
        updated=sum(each.updated for each in versions),
        available=sum(each.available for each in versions),
        in_flight=tuple(each.name for each in versions if each.restart in under_way),
        skipped=tuple(each.name for each in versions if each.limits == LimitState.RECREATE),
        next_at=step.until if isinstance(step, Sleep) else step.retry_at if isinstance(step, Hold) else None,
        warnings=(*view.ledger.notes, *_warnings(view, versions, phase)) if view.resources else (),
        versions=versions,
        windows=tuple(view.spec.windows),
        change=_change(view, versions),
    )


def _change(view: VersionsView, versions: tuple[VersionProgress, ...]) -> str | None:
    limit = view.spec.max_unavailable_per_version
    asked = {each.uid for each in view.ledger.restarts}
    pairs = zip(view.versions, versions, strict=True)
    builds = [
        each.build_id for version, each in pairs if version.uid in asked or each.restart == RestartState.RESTARTED
    ]
    parts = [] if limit is None else [f"maxUnavailablePerVersion {limit}"]
    if builds:
        parts.append(f"restart of {listed(builds)}")
    return "; ".join(parts) or None


def _version_progress(view: VersionsView, version: Version) -> VersionProgress:
    deployment, restart = version.deployment, restart_state(view, version)
    counts = view.ledger.versions[version.uid].counts or present_counts(view, version)
    unavailable = surge = None
    if deployment.max_unavailable is not None and deployment.max_surge is not None:
        surge = in_pods(deployment.max_surge, counts.total, round_up=True)
        # Where both round to 0, Kubernetes lets one pod go.
        unavailable = min(in_pods(deployment.max_unavailable, counts.total) or int(surge == 0), counts.total)
    return VersionProgress(
        name=version.name,
        build_id=version.build_id,
        role=version.role,
        total=counts.total,
        updated=0 if restart is RestartState.QUEUED else counts.updated,
        available=counts.available,
        max_unavailable=unavailable,
        max_surge=surge,
        limits=limit_state(view, version),
        restart=restart,
    )


def _warnings(view: VersionsView, shown: tuple[VersionProgress, ...], phase: Phase) -> Iterator[str]:
    for version in in_state(view, RestartState.RESTARTING) if phase is Phase.PAUSED else ():
        if not version.deployment.paused:
            command = f"kubectl rollout pause deployment/{version.name} -n {view.spec.namespace}"
            yield f"Kubernetes goes on with the restart of {version.name}, which it has begun. To stop it: {command}"
    running = [(version, each) for version, each in zip(view.versions, shown, strict=True) if each.total]
    for version, _ in running:
        if version.owner.min_ready_seconds >= (deadline := version.deployment.progress_deadline_seconds):
            yield (
                f"{version.name} does not get the spec.minReadySeconds of {view.title}, since Kubernetes refuses one "
                f"that reaches the progress deadline. Lower it to less than {deadline}."
            )
    if unpaced := [each.name for each, _ in running if not (each.deployment.paced or each.owner.min_ready_seconds)]:
        yield (
            f"The pods of {listed(unpaced)} count as available as soon as they start, before they poll, so a restart "
            f"can stop every poller within seconds. Set spec.minReadySeconds of {view.title} above a worker's "
            "start-up time, or add a readiness probe that passes once it polls."
        )
    for version, each in running:
        limit = version.limits.max_unavailable
        if (
            each.limits == LimitState.HELD
            and isinstance(limit, str)
            and limit != "0%"
            and not in_pods(limit, each.total)
        ):
            effect = "a restart needs room for surge pods" if each.max_surge else "Kubernetes lets 1 go all the same"
            yield f"{limit} of the {counted(each.total)} of {each.name} rounds down to 0, so {effect}."
    if recreated := [each.name for each in view.versions if each.deployment.recreates]:
        yield (
            f"The strategy of {listed(recreated)} is Recreate, which stops all pods at once. steadyroll neither limits "
            "nor restarts such a Deployment; change it to RollingUpdate."
        )
    if paused := [each.name for each in view.versions if each.deployment.paused]:
        yield f"Kubernetes restarts no pod of {listed(paused)} until kubectl rollout resume."
    if "windows" in view.state.spec.given() and not view.spec.windows:
        yield LIFTED
    if absent := sorted(view.spec.build_ids.keys() - {each.build_id for each in view.versions}):
        yield f"buildIds: there is no version {listed([quoted(each) for each in absent])}. It is covered if it appears."
