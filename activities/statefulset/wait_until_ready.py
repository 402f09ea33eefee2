"""Gives the planner a snapshot from the shared watches or a consistent read, and returns its next step.

It writes nothing, but it runs checks and reads the leader. A step that a lagging watch could make wrong is planned
again from a consistent read.
"""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from temporalio import activity

from steadyroll.activities.context import ActivityContext, BaseActivity
from steadyroll.activities.wait_loop import wait_for_decision
from steadyroll.core.ledger import ATTEMPT_DEADLINE
from steadyroll.core.lookups import LeaseNamed
from steadyroll.core.steps import Done, Hold
from steadyroll.kube.errors import Denied
from steadyroll.kube.informer import Informer
from steadyroll.kube.pod_informers import PodInformers
from steadyroll.kube.statefulsets import PDB_WATCH, SET_WATCH, live_names, read_pdbs, read_snapshot
from steadyroll.model.base import MAX_PODS
from steadyroll.statefulset.activity_types import WAIT_UNTIL_READY, Decision, WaitInput
from steadyroll.statefulset.plan.observe.scope import is_targeted, sets_in_scope
from steadyroll.statefulset.plan.planner import needs_fresh_snapshot, plan, plan_unreachable
from steadyroll.statefulset.snapshot import Pod, PodDisruptionBudget, Snapshot, StatefulSet
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import Remove, Run


@activity.defn(name=WAIT_UNTIL_READY)
class WaitUntilReady(BaseActivity):
    async def __call__(self, wait: WaitInput) -> Decision:
        async with self.context(wait.state.spec.namespace) as context:
            if refused := context.not_served():
                return plan_unreachable(wait.state, refused, context.now(), context.me)
            with ExitStack() as stack:
                source = SetSnapshots(context, wait.state, stack)
                return await wait_for_decision(context, source, wait.published, wait.state.ledger)


class SetSnapshots:
    def __init__(self, context: ActivityContext, state: State, stack: ExitStack) -> None:
        self._context, self._state = context, state
        self._in_scope: dict[str, StatefulSet] = {}
        self._groups: set[str | None] = set()
        self.changed = asyncio.Event()
        informers, namespace = context.clients.informers, context.namespace
        self._sets = stack.enter_context(informers.subscribe(SET_WATCH, namespace, self._on_set))
        self._pods = stack.enter_context(closing(PodInformers(informers, namespace, self._on_pod)))
        self._pdbs = stack.enter_context(informers.subscribe(PDB_WATCH, namespace, self._on_pdb))

    @property
    def informers(self) -> Sequence[Informer[Any]]:
        return (self._sets, *self._pods.informers, *[self._pdbs] * self._pdbs.synced)

    async def decide(self, now: datetime, *, fresh: bool) -> Decision:
        lookups, state = self._context.lookups, self._state
        pdbs = tuple(self._pdbs.items.values()) if self._pdbs.synced else ()
        if not fresh:
            self._watch(sets := sets_in_scope(state, self._sets.items.values()))
        if fresh or not all(each.synced for each in self._pods.informers):
            lookups.forget()
            # The plan is sure to ask for the Lease, so it is read meanwhile.
            lease = [LeaseNamed(state.ledger.lease_name)] if state.ledger.lease_name else []
            reading = read_snapshot(lookups.api, lookups.namespace, state, self._pods.of)
            snapshot, _ = await asyncio.gather(reading, lookups.fetch(*lease))
            self._watch(snapshot.sets)
            if not self._pdbs.synced and not isinstance(self._pdbs.error, Denied):
                # They only explain refusals and spare some, so a rollout goes on without permission to list them.
                with suppress(Denied):
                    pdbs = await read_pdbs(lookups.api, lookups.namespace)
        else:
            # Copied, since the watch goes on while answers are looked up.
            pods = {sts.uid: dict(self._pods.of(sts)) for sts in sets}
            snapshot = Snapshot(sets=sets, pods=pods, set_names=live_names(self._sets.items.values()))
        decision = await lookups.resolve(
            lambda known: plan(state, replace(snapshot, pdbs=pdbs, lookup_results=known), now, self._context.me)
        )
        # A pod that hangs may have taken up all the time that the step had.
        if isinstance(step := decision.step, Remove | Run) and step.expires_at:
            return decision.but(step=step.but(expires_at=self._context.now() + ATTEMPT_DEADLINE))
        return decision

    def decide_unreachable(self, problem: Hold | Done, now: datetime) -> Decision:
        return plan_unreachable(self._state, problem, now, self._context.me)

    def needs_fresh(self, decision: Decision) -> bool:
        return needs_fresh_snapshot(self._state, decision)

    def _watch(self, sets: Sequence[StatefulSet]) -> None:
        self._in_scope, self._groups = {sts.uid: sts for sts in sets}, {sts.group for sts in sets} - {None}
        # The planner refuses a target that is too large, and needs no pod for that.
        self._pods.watch(sets if sum(sts.replicas for sts in sets) <= MAX_PODS else ())

    def _on_set(self, sts: StatefulSet | None) -> None:
        if sts is None or sts.uid in self._in_scope or sts.group in self._groups or is_targeted(self._state.spec, sts):
            self.changed.set()

    def _on_pod(self, pod: Pod | None) -> None:
        if pod is None or (pod.owner and pod.owner.uid in self._in_scope):
            self.changed.set()

    def _on_pdb(self, pdb: PodDisruptionBudget | None) -> None:
        samples = (next(iter(self._pods.of(sts).values()), None) for sts in self._in_scope.values())
        if pdb and any(pod and pdb.covers(pod) for pod in samples):
            self.changed.set()
