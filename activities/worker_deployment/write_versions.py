"""Writes the limits of Deployments, restarts one, or takes the Lease. A refusal is an outcome to plan from."""

import asyncio
from datetime import datetime
from functools import partial
from typing import assert_never

from temporalio import activity

from steadyroll.activities.context import ActivityContext, BaseActivity
from steadyroll.core.lease import Attempt
from steadyroll.core.lease_rules import held_by
from steadyroll.core.ledger import LANDING
from steadyroll.core.steps import PatchLease
from steadyroll.kube.deployments import write_limits, write_restart
from steadyroll.kube.errors import KubeError, Stale
from steadyroll.kube.leases import put_lease, read_lease, write_lease
from steadyroll.kube.refusals import refusal_cause, refusal_of
from steadyroll.worker_deployment.activity_types import WRITE_VERSIONS, VersionsOutcome, WriteVersionsInput
from steadyroll.worker_deployment.steps import ApplyLimits, RestartVersion, VersionLimits


@activity.defn(name=WRITE_VERSIONS)
class WriteVersions(BaseActivity):
    async def __call__(self, request: WriteVersionsInput) -> VersionsOutcome:
        api, namespace, step = self.clients.api, request.namespace, request.step
        async with self.context(namespace, writes=True) as context:
            try:
                match step:
                    case ApplyLimits():
                        return await _apply_limits(context, step, request.deadline)
                    case RestartVersion():
                        await _restart(context, request.lease, step, request.deadline)
                    case PatchLease(change=change):
                        await context.confirm()
                        await write_lease(api, namespace, change)
                    case _:
                        assert_never(step)
            except KubeError as error:
                return VersionsOutcome(refusal=refusal_of(error, step.subject, context.now()))
            return VersionsOutcome()


async def _restart(context: ActivityContext, lease_name: str, step: RestartVersion, deadline: datetime) -> None:
    """The Lease learns of it first, so that a successor knows what may still land."""
    api, version = context.clients.api, step.version
    lease = await read_lease(api, context.namespace, lease_name)
    if not (lease.record and held_by(lease, context.me.run_id)):
        raise Stale(f"Lease {lease_name} has another holder")
    # Between the read and the write, or an attempt that has timed out could overwrite its own run's later record.
    await context.confirm()
    attempt = Attempt(pod=version.name, uid=version.uid, version=step.revision, lands_by=deadline + LANDING)
    inherited = (each for each in lease.record.attempts if each.adopted and context.now() < each.lands_by)
    try:
        await put_lease(api, context.namespace, lease, lease.record.but(attempts=(*inherited, attempt)))
    except KubeError as error:
        # Whatever became of the Lease, no restart was sent, so nothing has to wait for one to land.
        error.changed_nothing = True
        raise
    await write_restart(api, context.namespace, step, partial(context.check_deadline, deadline))


async def _apply_limits(context: ActivityContext, step: ApplyLimits, deadline: datetime) -> VersionsOutcome:
    await context.confirm()
    errors: dict[str, KubeError] = {}

    async def write(version: VersionLimits) -> None:
        try:
            await write_limits(
                context.clients.api, context.namespace, version, partial(context.check_deadline, deadline)
            )
        except KubeError as error:
            errors[version.uid] = error

    await asyncio.gather(*map(write, step.versions))
    limited = tuple(each.uid for each in step.versions if each.uid not in errors)
    # The refusal is about those that are left, which is the step that the next plan comes to.
    if left := tuple(each for each in step.versions if each.uid in errors):
        refusal = refusal_of(errors[left[0].uid], step.but(versions=left).subject, context.now())
        lost = tuple(each.uid for each in left if refusal_cause(errors[each.uid]) == "unknown")
        return VersionsOutcome(refusal=refusal, limited=limited, lost=lost)
    return VersionsOutcome(limited=limited)
