"""Looks up the questions that a plan asks."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

from temporalio.client import Client

from steadyroll.activities.holder import holder_status
from steadyroll.activities.kube import admission, lookups
from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.kinds import CLAIMS
from steadyroll.activities.kube.leases import read_lease
from steadyroll.activities.kube.pods import claim_risk
from steadyroll.activities.prometheus import Prometheus
from steadyroll.model import questions as q

T = TypeVar("T")

_AT_ONCE = 20


@dataclass
class Answers:
    """One activity's answers, each kept for as long as its question says."""

    api: Api
    namespace: str
    prometheus: Prometheus | None = None
    temporal: Client | None = None
    run_id: str | None = None
    _known: dict[q.Question[object], tuple[float, object]] = field(default_factory=dict)

    def forget(self) -> None:
        self._known.clear()

    def known(self, question: q.Question[T]) -> T:
        """An answer that has been looked up."""
        return cast(T, self._known[question][1])

    async def settle(self, decide: Callable[[Mapping[q.Question[object], object]], T]) -> T:
        """Calls the pure `decide` until it has every answer that it asks for."""
        now = time.monotonic()
        self._known = {question: kept for question, kept in self._known.items() if now < kept[0]}
        while True:
            try:
                return decide({question: answer for question, (_, answer) in self._known.items()})
            except q.Unanswered as unanswered:
                await self.learn(*unanswered.questions)

    async def learn(self, *questions: q.Question[object]) -> None:
        limit = asyncio.Semaphore(_AT_ONCE)

        async def one(question: q.Question[object]) -> None:
            async with limit:
                self._known[question] = (time.monotonic() + question.lasts, await self._look_up(question))

        await asyncio.gather(*map(one, dict.fromkeys(questions)))

    async def _look_up(self, question: q.Question[object]) -> object:
        api, namespace = self.api, self.namespace
        match question:
            case q.LeaseNamed(name):
                return await read_lease(api, namespace, name)
            case q.HolderStatus(holder):
                return await holder_status(self.temporal, holder, self.run_id) if self.temporal else "unknown"
            case q.May(right):
                return await lookups.may(api, namespace, right)
            case q.ClaimRisk(name):
                return claim_risk(await api.get(CLAIMS.path(namespace, name)))
            case q.ClaimExists(name):
                return await lookups.claim_exists(api, namespace, name)
            case q.EventsOf(uid):
                return await lookups.events_of(api, namespace, uid)
            case q.PodOwner(pod):
                return await lookups.pod_owner(api, namespace, pod)
            case q.PodsBySet():
                return await lookups.pods_by_set(api, namespace)
            case q.RolloutOperator():
                return await lookups.rollout_operator(api, namespace)
            case q.OwningCluster():
                return await lookups.owning_cluster(api, namespace, question)
            case q.Revisions():
                return await lookups.revisions(api, namespace, question)
            case q.CreationRefusal():
                return await admission.creation_refusal(api, namespace, question)
            case q.DryRun(replacement):
                return await admission.dry_run(api, namespace, replacement)
            case q.TightestQuota(replacement):
                return await admission.tightest_quota(api, namespace, replacement)
            case q.Query(query):
                return await self.prometheus.read(query) if self.prometheus else q.Reading("no address")
        raise TypeError(f"no way to answer {question}")
