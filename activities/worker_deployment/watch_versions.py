"""Gives the planner a snapshot of a WorkerDeployment: from the shared watches, or read afresh."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from typing import Any

from temporalio import activity

from steadyroll.activities.context import ActivityContext, BaseActivity
from steadyroll.activities.wait_loop import wait_for_decision
from steadyroll.core.steps import Done, Hold
from steadyroll.kube.errors import Denied
from steadyroll.kube.informer import Informer
from steadyroll.kube.worker_deployments import DEPLOYMENT_WATCH, RESOURCE_WATCHES, is_not_installed, read_versions
from steadyroll.worker_deployment.activity_types import WATCH_VERSIONS, VersionsDecision, WatchVersionsInput
from steadyroll.worker_deployment.plan.planner import needs_fresh_snapshot, plan, plan_unreachable
from steadyroll.worker_deployment.snapshot import Deployment, VersionsSnapshot, WorkerDeployment
from steadyroll.worker_deployment.state import VersionsState


@activity.defn(name=WATCH_VERSIONS)
class WatchVersions(BaseActivity):
    async def __call__(self, wait: WatchVersionsInput) -> VersionsDecision:
        async with self.context(wait.state.spec.namespace) as context:
            if refused := context.not_served():
                return plan_unreachable(wait.state, refused, context.now())
            with ExitStack() as stack:
                source = VersionSnapshots(context, wait.state, stack)
                return await wait_for_decision(context, source, wait.published, wait.state.ledger)


class VersionSnapshots:
    def __init__(self, context: ActivityContext, state: VersionsState, stack: ExitStack) -> None:
        self._context, self._state = context, state
        self.changed = asyncio.Event()
        informers, namespace = context.clients.informers, context.namespace
        self._deployments = stack.enter_context(informers.subscribe(DEPLOYMENT_WATCH, namespace, self._on_deployment))
        self._resources = {
            kind: stack.enter_context(informers.subscribe(list_watch, namespace, self._on_resource))
            for kind, list_watch in RESOURCE_WATCHES.items()
        }

    @property
    def informers(self) -> Sequence[Informer[Any]]:
        """The kind that the resource does not have need be neither installed nor readable."""
        needed = [
            informer
            for kind, informer in self._resources.items()
            if kind in self._state.ledger.resources
            or not (is_not_installed(informer.error) or isinstance(informer.error, Denied))
        ]
        return (self._deployments, *needed)

    async def decide(self, now: datetime, *, fresh: bool) -> VersionsDecision:
        lookups, state = self._context.lookups, self._state
        if fresh:
            lookups.forget()
            snapshot = await read_versions(lookups.api, state)
        else:
            resources = (
                informer.items.get(state.spec.name) for informer in self._resources.values() if informer.synced
            )
            snapshot = VersionsSnapshot(
                resources=tuple(filter(None, resources)), deployments=tuple(self._deployments.items.values())
            )
        return await lookups.resolve(
            lambda known: plan(state, replace(snapshot, lookup_results=known), now, self._context.me)
        )

    def decide_unreachable(self, problem: Hold | Done, now: datetime) -> VersionsDecision:
        return plan_unreachable(self._state, problem, now)

    def needs_fresh(self, decision: VersionsDecision) -> bool:
        return needs_fresh_snapshot(self._state, decision)

    def _on_resource(self, resource: WorkerDeployment | None) -> None:
        if resource is None or resource.name == self._state.spec.name:
            self.changed.set()

    def _on_deployment(self, deployment: Deployment | None) -> None:
        if deployment is None or (deployment.owner and deployment.owner.name == self._state.spec.name):
            self.changed.set()
