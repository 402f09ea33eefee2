"""The activities of `WorkerDeploymentRollout`."""

import asyncio
from contextlib import ExitStack
from typing import assert_never

from temporalio import activity

from steadyroll.activities.context import Errand, Reach, errand
from steadyroll.activities.fleet_lookout import FleetLookout
from steadyroll.activities.kube.deployments import write_limits, write_restart
from steadyroll.activities.kube.errors import KubeError
from steadyroll.activities.kube.leases import write_lease
from steadyroll.activities.news import not_served, wait_for_news
from steadyroll.activities.refusal import refusal_of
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
from steadyroll.model.steps import Patch, WriteLease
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
                await task.confirm()
                match step:
                    case ApplyLimits():
                        return await _apply_limits(task, step)
                    case RestartVersion():
                        await write_restart(api, namespace, step)
                    case Patch(change=change):
                        assert isinstance(change, WriteLease)
                        await write_lease(api, namespace, change)
                    case _:
                        assert_never(step)
            except KubeError as error:
                return FleetOutcome(refusal=refusal_of(error, step.subject, task.now()))
            return FleetOutcome()


async def _apply_limits(task: Errand, step: ApplyLimits) -> FleetOutcome:
    errors: dict[str, KubeError] = {}

    async def write(version: VersionLimits) -> None:
        try:
            await write_limits(task.reach.api, task.namespace, version)
        except KubeError as error:
            errors[version.uid] = error

    await asyncio.gather(*map(write, step.versions))
    limited = tuple(each.uid for each in step.versions if each.uid not in errors)
    # The refusal is about those that are left, which is the step that the next plan comes to.
    if left := tuple(each for each in step.versions if each.uid in errors):
        refusal = refusal_of(errors[left[0].uid], step.but(versions=left).subject, task.now())
        return FleetOutcome(refusal=refusal, limited=limited)
    return FleetOutcome(limited=limited)
