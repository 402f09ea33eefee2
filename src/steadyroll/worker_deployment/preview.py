"""A dry run: what a new rollout would write, by planning against a snapshot to which its writes are applied."""

from dataclasses import replace
from datetime import datetime

from pydantic.alias_generators import to_camel

from steadyroll.core.lease import Holder, Lease
from steadyroll.core.lookups import CanI, LeaseNamed
from steadyroll.core.messages import listed
from steadyroll.core.steps import PatchLease
from steadyroll.model.base import Frozen
from steadyroll.model.progress import Progress
from steadyroll.model.worker_deployment_spec import Limits, WorkerDeploymentSpec, WorkerDeploymentTuning
from steadyroll.worker_deployment.plan.planner import PATCH_DEPLOYMENTS, plan
from steadyroll.worker_deployment.plan.view import view_of
from steadyroll.worker_deployment.snapshot import VersionsSnapshot
from steadyroll.worker_deployment.state import VersionsState
from steadyroll.worker_deployment.steps import ApplyLimits

_NOBODY = Holder(temporal_namespace="", workflow_id="", run_id="preview")


class VersionsPreview(Frozen):
    # As it would be once the limits are written.
    progress: Progress
    writes: tuple[str, ...]


def preview_versions(
    spec: WorkerDeploymentSpec, snapshot: VersionsSnapshot, now: datetime, *, beside_open: bool = False
) -> VersionsPreview:
    """It takes the worker to get the Lease and to have its permissions: neither can be judged from here."""
    spec = _with_present_limits(spec, snapshot, now) if beside_open else spec
    state, name, writes = VersionsState.first(spec, now), spec.target.lease_name, []
    lease = Lease(name)
    while True:
        decision = plan(
            state,
            replace(snapshot, lookup_results={LeaseNamed(name): lease, CanI(PATCH_DEPLOYMENTS): True}),
            now,
            _NOBODY,
        )
        state = state.but(ledger=decision.ledger)
        match decision.step:
            case PatchLease(change=change):
                lease = Lease(name, "1", held=True, record=change.record)
            case ApplyLimits(versions=versions):
                deployments = {each.uid: each for each in snapshot.deployments}
                for each in versions:
                    fields = each.limits.model_dump(by_alias=False)
                    fields |= each.model_dump(by_alias=False, include={"min_ready_seconds"})
                    deployments[each.uid] = replace(deployments[each.uid], **fields)
                    values = listed([f"{to_camel(field)} {value}" for field, value in fields.items()])
                    writes.append(f"Give {each.name} {values}.")
                snapshot = replace(snapshot, deployments=tuple(deployments.values()))
            case _:
                writes += [
                    f"Restart {each.name}." for each in state.ledger.restarts if not decision.progress.phase.closed
                ]
                return VersionsPreview(progress=decision.progress, writes=tuple(writes))


def _with_present_limits(spec: WorkerDeploymentSpec, snapshot: VersionsSnapshot, now: datetime) -> WorkerDeploymentSpec:
    """Only Temporal knows the limits of an open rollout, but it has written them to the Deployments."""
    if spec.given().keys() & WorkerDeploymentTuning.model_fields.keys() - {"windows"}:
        return spec
    present = {
        each.build_id: Limits().but(
            max_unavailable=each.deployment.max_unavailable, max_surge=each.deployment.max_surge
        )
        for each in view_of(VersionsState(spec=spec), snapshot, now, _NOBODY).versions
    }
    # One is required, though each version overrides it.
    return spec.but(max_unavailable_per_version=1, build_ids=present)
