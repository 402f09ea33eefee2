"""Gives the planner a snapshot of a StatefulSet rollout: from the shared watches, or read afresh."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from steadyroll.activities.answers import Answers
from steadyroll.activities.context import Errand
from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.errors import Denied
from steadyroll.activities.kube.kinds import BUDGETS, PODS, SETS
from steadyroll.activities.kube.parse import POD_NAME_LABEL, parse_budget, parse_pod, parse_set
from steadyroll.activities.kube.sets import read_pods, read_sets
from steadyroll.activities.kube.watch import Feed, Mirror
from steadyroll.model.base import MAX_PODS
from steadyroll.model.exchange import Decision
from steadyroll.model.questions import LeaseNamed
from steadyroll.model.snapshot import DisruptionBudget, Pod, Snapshot, StatefulSet
from steadyroll.model.state import State
from steadyroll.model.steps import Done, Hold
from steadyroll.plan.planner import needs_fresh_snapshot, plan, plan_blind
from steadyroll.plan.scope import is_targeted, sets_in_scope

SET_FEED = Feed(SETS, parse_set)
POD_FEED = Feed(PODS, parse_pod, POD_NAME_LABEL)
BUDGET_FEED = Feed(BUDGETS, parse_budget)


async def read_sets_and_pods(api: Api, namespace: str, state: State) -> Snapshot:
    """A consistent read. The sets go first: whatever their controller had done by then shows in the pods."""
    alone = state.spec.name if len(state.ledger.sets) <= 1 else None
    found = await read_sets(api, namespace, alone)
    sets = sets_in_scope(state, found)
    # The planner refuses such a target, and needs no pod for that.
    too_many = sum(sts.replicas for sts in sets) > MAX_PODS
    pods = {} if too_many else await read_pods(api, namespace, sets)
    return Snapshot(sets=sets, pods=pods, set_names=_live_names(found), fresh=True)


def _live_names(sets: Iterable[StatefulSet]) -> frozenset[str]:
    return frozenset(sts.name for sts in sets if not sts.terminating)


async def read_afresh(answers: Answers, state: State) -> Snapshot:
    """Earlier answers are dropped with it."""
    answers.forget()
    # The plan is sure to ask for the Lease, so it is read meanwhile.
    lease = [LeaseNamed(state.ledger.lease_name)] if state.ledger.lease_name else []
    return (await asyncio.gather(read_sets_and_pods(answers.api, answers.namespace, state), answers.learn(*lease)))[0]


async def read_budgets(answers: Answers) -> tuple[DisruptionBudget, ...]:
    """They only explain and spare refusals, so a rollout goes on without the right to see them."""
    try:
        return tuple((await answers.api.list(BUDGETS.path(answers.namespace), parse_budget))[0])
    except Denied:
        return ()


class SetLookout:
    def __init__(self, errand: Errand, state: State, stack: ExitStack) -> None:
        self._errand, self._state = errand, state
        self._in_scope: set[str] = set()
        self._groups: set[str | None] = set()
        self.changed = asyncio.Event()
        watches, namespace = errand.reach.watches, errand.namespace
        self._sets = stack.enter_context(watches.follow(SET_FEED, namespace, self._on_set))
        self._pods = stack.enter_context(watches.follow(POD_FEED, namespace, self._on_pod))
        self._budgets = stack.enter_context(watches.follow(BUDGET_FEED, namespace, self._on_budget))

    @property
    def mirrors(self) -> Sequence[Mirror[Any]]:
        return (self._sets, self._pods, self._budgets) if self._budgets.live else (self._sets, self._pods)

    async def decide(self, now: datetime, *, fresh: bool) -> Decision:
        answers, state = self._errand.answers, self._state
        budgets = tuple(self._budgets.items.values()) if self._budgets.live else ()
        if fresh:
            snapshot = await read_afresh(answers, state)
            if not self._budgets.live and not isinstance(self._budgets.error, Denied):
                budgets = await read_budgets(answers)
        else:
            sets = sets_in_scope(state, self._sets.items.values())
            # Copied, since the watch goes on while answers are looked up.
            pods = {sts.uid: dict(self._pods.by_owner.get(sts.uid, {})) for sts in sets}
            snapshot = Snapshot(sets=sets, pods=pods, set_names=_live_names(self._sets.items.values()))
        self._in_scope = {sts.uid for sts in snapshot.sets}
        self._groups = {sts.group for sts in snapshot.sets} - {None}
        return await answers.settle(
            lambda known: plan(state, replace(snapshot, budgets=budgets, answers=known), now, self._errand.me)
        )

    def decide_blind(self, problem: Hold | Done, now: datetime) -> Decision:
        return plan_blind(self._state, problem, now, self._errand.me)

    def needs_fresh(self, decision: Decision) -> bool:
        return needs_fresh_snapshot(self._state, decision)

    def _on_set(self, sts: StatefulSet | None) -> None:
        if sts is None or sts.uid in self._in_scope or sts.group in self._groups or is_targeted(self._state.spec, sts):
            self.changed.set()

    def _on_pod(self, pod: Pod | None) -> None:
        if pod is None or (pod.owner and pod.owner.uid in self._in_scope):
            self.changed.set()

    def _on_budget(self, budget: DisruptionBudget | None) -> None:
        samples = (next(iter(self._pods.by_owner.get(uid, {}).values()), None) for uid in self._in_scope)
        if budget and any(pod and budget.covers(pod) for pod in samples):
            self.changed.set()


@contextmanager
def set_lookout(errand: Errand, state: State) -> Iterator[SetLookout]:
    with ExitStack() as stack:
        yield SetLookout(errand, state, stack)
