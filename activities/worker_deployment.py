"""The activities of `WorkerDeploymentRollout`."""

import asyncio
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from typing import assert_never

from temporalio import activity

from steadyroll.activities.context import Errand, Reach, errand
from steadyroll.activities.fleet_lookout import FleetLookout
from steadyroll.activities.kube.deployments import write_limits, write_restart
from steadyroll.activities.kube.errors import KubeError, Stale
from steadyroll.activities.kube.leases import put_lease, read_lease, write_lease
from steadyroll.activities.news import not_served, wait_for_news
from steadyroll.activities.refusal import cause_of, refusal_of
from steadyroll.activities.statefulset import refuse_other_namespaces
from steadyroll.model.fleet_exchange import (
    WATCH_VERSIONS,
    WRITE_FLEET,
    ApplyLimits,
    FleetDecision,
    FleetOutcome,
    FleetWait,
    FleetWrite,
    RestartVersion,
    VersionLimits,
)
from steadyroll.model.ledger import LANDING, Attempt
from steadyroll.model.steps import Patch, WriteLease
from steadyroll.plan.driver import held_by
from steadyroll.plan.fleet.planner import plan_blind


class WorkerDeploymentActivities:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach

    @activity.defn(name=WATCH_VERSIONS)
    async def watch_versions(self, wait: FleetWait) -> FleetDecision:
        """Watches and plans until there is something to do or to say. It never writes."""
        async with errand(self._reach, wait.state.spec.namespace) as task:
            if not self._reach.serves(task.namespace):
                return plan_blind(wait.state, not_served(task), task.now())
            with ExitStack() as stack:
                return await wait_for_news(task, FleetLookout(task, wait.state, stack), wait.shown, wait.state.ledger)

    @activity.defn(name=WRITE_FLEET)
    async def write_fleet(self, request: FleetWrite) -> FleetOutcome:
        """A refusal is an outcome to plan from, not an error to retry."""
        api, namespace, step = self._reach.api, request.namespace, request.step
        async with errand(self._reach, namespace) as task:
            refuse_other_namespaces(task)
            try:
                match step:
                    case ApplyLimits():
                        return await _apply_limits(task, step, request.deadline)
                    case RestartVersion():
                        await _restart(task, request.lease, step, request.deadline)
                    case Patch(change=change):
                        assert isinstance(change, WriteLease)
                        await task.confirm()
                        await write_lease(api, namespace, change)
                    case _:
                        assert_never(step)
            except KubeError as error:
                return FleetOutcome(refusal=refusal_of(error, step.subject, task.now()))
            return FleetOutcome()


async def _restart(task: Errand, lease_name: str, step: RestartVersion, deadline: datetime) -> None:
    """The Lease learns of it first, so that a successor knows what may still land."""
    api, version = task.reach.api, step.version
    lease = await read_lease(api, task.namespace, lease_name)
    if not (lease.record and held_by(lease, task.me.run_id)):
        raise Stale(f"Lease {lease_name} has another holder")
    # Between the read and the write, or an attempt that has timed out could overwrite its own run's later record.
    await task.confirm()
    attempt = Attempt(pod=version.name, uid=version.uid, version=step.revision, lands_by=deadline + LANDING)
    inherited = (each for each in lease.record.attempts if each.adopted and task.now() < each.lands_by)
    try:
        await put_lease(api, task.namespace, lease, lease.record.but(attempts=(*inherited, attempt)))
    except KubeError as error:
        # Whatever became of the Lease, no restart was sent, so nothing has to wait for one to land.
        error.changed_nothing = True
        raise
    await write_restart(api, task.namespace, step, partial(task.check_deadline, deadline))


async def _apply_limits(task: Errand, step: ApplyLimits, deadline: datetime) -> FleetOutcome:
    await task.confirm()
    errors: dict[str, KubeError] = {}

    async def write(version: VersionLimits) -> None:
        try:
            await write_limits(task.reach.api, task.namespace, version, partial(task.check_deadline, deadline))
        except KubeError as error:
            errors[version.uid] = error

    await asyncio.gather(*map(write, step.versions))
    limited = tuple(each.uid for each in step.versions if each.uid not in errors)
    # The refusal is about those that are left, which is the step that the next plan comes to.
    if left := tuple(each for each in step.versions if each.uid in errors):
        refusal = refusal_of(errors[left[0].uid], step.but(versions=left).subject, task.now())
        lost = tuple(each.uid for each in left if cause_of(errors[each.uid]) == "unknown")
        return FleetOutcome(refusal=refusal, limited=limited, lost=lost)
    return FleetOutcome(limited=limited)
