"""A dry run: what a new rollout would write, by planning against a snapshot to which its writes are applied."""

from dataclasses import replace
from datetime import datetime

from steadyroll.model.base import Frozen
from steadyroll.model.fleet_exchange import ApplyLimits
from steadyroll.model.fleet_snapshot import FleetSnapshot
from steadyroll.model.fleet_spec import FleetLimits, Limits, WorkerDeploymentSpec
from steadyroll.model.fleet_state import FleetState
from steadyroll.model.lease import Holder, Lease
from steadyroll.model.progress import Progress
from steadyroll.model.questions import LeaseNamed, May
from steadyroll.model.steps import Patch, WriteLease
from steadyroll.plan.fleet.planner import PATCH, plan
from steadyroll.plan.fleet.view import view_of

_NOBODY = Holder(temporal_namespace="", workflow_id="", run_id="preview")


class FleetPreview(Frozen):
    # As it would be once the limits are written.
    progress: Progress
    writes: tuple[str, ...]


def preview(
    spec: WorkerDeploymentSpec, snapshot: FleetSnapshot, now: datetime, *, beside_open: bool = False
) -> FleetPreview:
    """It takes the worker to get the Lease and to have its rights: neither can be judged from here."""
    spec = _with_present_limits(spec, snapshot, now) if beside_open else spec
    state, name, writes = FleetState.first(spec, now), spec.target.lease_name, []
    lease = Lease(name)
    while True:
        decision = plan(state, replace(snapshot, answers={LeaseNamed(name): lease, May(PATCH): True}), now, _NOBODY)
        state = state.but(ledger=decision.ledger)
        match decision.step:
            case Patch(change=WriteLease(record=record)):
                lease = Lease(name, "1", held=True, record=record)
            case ApplyLimits(versions=versions):
                deployments = {each.uid: each for each in snapshot.deployments}
                for each in versions:
                    deployments[each.uid] = replace(deployments[each.uid], **each.limits.model_dump(by_alias=False))
                    values = " and ".join(f"{field} {value}" for field, value in each.limits.model_dump().items())
                    writes.append(f"Give {each.name} {values}.")
                snapshot = replace(snapshot, deployments=tuple(deployments.values()))
            case _:
                writes += [
                    f"Restart {each.name}." for each in state.ledger.restarts if not decision.progress.phase.closed
                ]
                return FleetPreview(progress=decision.progress, writes=tuple(writes))


def _with_present_limits(spec: WorkerDeploymentSpec, snapshot: FleetSnapshot, now: datetime) -> WorkerDeploymentSpec:
    """Only Temporal knows the limits of an open rollout, but it has written them to the Deployments."""
    if spec.given().keys() & FleetLimits.model_fields.keys():
        return spec
    present = {
        each.build_id: Limits().but(
            max_unavailable=each.deployment.max_unavailable, max_surge=each.deployment.max_surge
        )
        for each in view_of(FleetState(spec=spec), snapshot, now, _NOBODY).versions
    }
    # One is required, though each version overrides it.
    return spec.but(max_unavailable_per_version=1, build_ids=present)
