"""Gives the planner a snapshot of a WorkerDeployment: from the shared watches, or read afresh."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from steadyroll.activities.context import Errand
from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.errors import Denied
from steadyroll.activities.kube.fleets import (
    DEPLOYMENT_FEED,
    FLEET_FEEDS,
    is_not_installed,
    read_deployments,
    read_fleets,
)
from steadyroll.activities.kube.watch import Mirror
from steadyroll.model.fleet_exchange import FleetDecision
from steadyroll.model.fleet_snapshot import Deployment, Fleet, FleetSnapshot
from steadyroll.model.fleet_spec import WorkerDeploymentSpec
from steadyroll.model.fleet_state import FleetState
from steadyroll.model.steps import Done, Hold
from steadyroll.plan.fleet.planner import needs_fresh_snapshot, plan, plan_blind
from steadyroll.plan.fleet.preview import FleetPreview, preview


async def read_afresh(api: Api, state: FleetState) -> FleetSnapshot:
    spec = state.spec
    # In this order, so that no Deployment has an owner which is too new to have been read.
    deployments = await read_deployments(api, spec.namespace)
    fleets = await read_fleets(api, spec.namespace, spec.name, known=state.ledger.fleets)
    return FleetSnapshot(fleets=fleets or (), deployments=deployments, installed=fleets is not None, fresh=True)


async def preview_fleet(api: Api, spec: WorkerDeploymentSpec, *, beside_open: bool = False) -> FleetPreview:
    """A dry run, which needs no Temporal and writes nothing. Raises `KubeError`."""
    return preview(spec, await read_afresh(api, FleetState(spec=spec)), datetime.now(UTC), beside_open=beside_open)


class FleetLookout:
    def __init__(self, errand: Errand, state: FleetState, stack: ExitStack) -> None:
        self._errand, self._state = errand, state
        self.changed = asyncio.Event()
        watches, namespace = errand.reach.watches, errand.namespace
        self._deployments = stack.enter_context(watches.follow(DEPLOYMENT_FEED, namespace, self._on_deployment))
        self._fleets = {
            kind: stack.enter_context(watches.follow(feed, namespace, self._on_fleet))
            for kind, feed in FLEET_FEEDS.items()
        }

    @property
    def mirrors(self) -> Sequence[Mirror[Any]]:
        """The kind that the resource does not have need be neither installed nor readable."""
        needed = [
            mirror
            for kind, mirror in self._fleets.items()
            if kind in self._state.ledger.fleets
            or not (is_not_installed(mirror.error) or isinstance(mirror.error, Denied))
        ]
        return (self._deployments, *needed)

    async def decide(self, now: datetime, *, fresh: bool) -> FleetDecision:
        answers, state = self._errand.answers, self._state
        if fresh:
            answers.forget()
            snapshot = await read_afresh(answers.api, state)
        else:
            fleets = (mirror.items.get(state.spec.name) for mirror in self._fleets.values() if mirror.live)
            snapshot = FleetSnapshot(
                fleets=tuple(filter(None, fleets)), deployments=tuple(self._deployments.items.values())
            )
        return await answers.settle(lambda known: plan(state, replace(snapshot, answers=known), now, self._errand.me))

    def decide_blind(self, problem: Hold | Done, now: datetime) -> FleetDecision:
        return plan_blind(self._state, problem, now)

    def needs_fresh(self, decision: FleetDecision) -> bool:
        return needs_fresh_snapshot(self._state, decision)

    def _on_fleet(self, fleet: Fleet | None) -> None:
        if fleet is None or fleet.name == self._state.spec.name:
            self.changed.set()

    def _on_deployment(self, deployment: Deployment | None) -> None:
        if deployment is None or (deployment.owner and deployment.owner.name == self._state.spec.name):
            self.changed.set()
