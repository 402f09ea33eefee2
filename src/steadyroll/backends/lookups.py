"""Makes the lookups that a plan needs."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

from temporalio.client import Client

from steadyroll.backends.lease_holder import holder_status, is_open
from steadyroll.backends.prometheus import Prometheus
from steadyroll.core.lookups import CanI, HolderStatus, LeaseNamed, Lookup, LookupNeeded
from steadyroll.kube import admission, reads
from steadyroll.kube.actions import run_in_pod
from steadyroll.kube.api import Api
from steadyroll.kube.kinds import CLAIMS
from steadyroll.kube.leases import read_lease
from steadyroll.kube.pods import claim_risk, eviction_refusal
from steadyroll.kube.templates import template_change
from steadyroll.statefulset import lookups

T = TypeVar("T")
# Each with its expiry.
Results = dict[Lookup[object], tuple[float, object]]

_AT_ONCE = 20
_AGED = 3


@dataclass
class LookupCache:
    """One activity's lookup results, each kept for its `ttl`."""

    api: Api
    namespace: str
    prometheus: Prometheus | None = None
    temporal: Client | None = None
    run_id: str | None = None
    hook_task_queues: frozenset[str] = frozenset()
    shared: Results = field(default_factory=dict)
    _known: Results = field(default_factory=dict)

    def forget(self) -> None:
        """Before a consistent read."""
        self._known = {lookup: kept for lookup, kept in self._known.items() if not lookup.reads_cluster}

    def known(self, lookup: Lookup[T]) -> T:
        """The result of a lookup that has been made."""
        return cast(T, self._known[lookup][1])

    async def resolve(self, decide: Callable[[Mapping[Lookup[object], object]], T]) -> T:
        """Calls the pure `decide` until it has every lookup result that it needs."""
        now = time.monotonic()
        self._known = {lookup: kept for lookup, kept in self._known.items() if now < kept[0]}
        # Each is renewed only once, so that slow pods cannot keep a plan from ending.
        renewed: set[Lookup[object]] = set()
        while True:
            try:
                return decide({lookup: answer for lookup, (_, answer) in self._known.items()})
            except LookupNeeded as needed:
                await self.fetch(*needed.lookups)
            for lookup, (expiry, result) in list(self._known.items()):
                if lookup.ages(result) and time.monotonic() > expiry + _AGED and lookup not in renewed:
                    renewed.add(lookup)
                    del self._known[lookup]

    async def fetch(self, *lookups: Lookup[object]) -> None:
        limit = asyncio.Semaphore(_AT_ONCE)

        async def one(lookup: Lookup[object]) -> None:
            async with limit:
                asked, result = time.monotonic(), await self._look_up(lookup)
                self._known[lookup] = (lookup.expiry(result, asked, time.monotonic()), result)
                if lookup.shared:
                    self.shared[lookup] = self._known[lookup]

        if any(each.shared for each in lookups):
            for expired in [each for each, (expiry, _) in self.shared.items() if expiry <= time.monotonic()]:
                del self.shared[expired]
            self._known |= {each: self.shared[each] for each in lookups if each in self.shared}
        await asyncio.gather(*(one(each) for each in dict.fromkeys(lookups) if each not in self.shared))

    async def _look_up(self, lookup: Lookup[object]) -> object:
        api, namespace = self.api, self.namespace
        match lookup:
            case LeaseNamed(name):
                return await read_lease(api, namespace, name)
            case HolderStatus(holder):
                return await holder_status(self.temporal, holder, self.run_id) if self.temporal else "unknown"
            case CanI(permission):
                return await reads.may(api, namespace, permission)
            case lookups.ClaimRisk(name):
                return claim_risk(await api.get(CLAIMS.path(namespace, name)))
            case lookups.ClaimExists(name):
                return await reads.claim_exists(api, namespace, name)
            case lookups.EventsOf(uid):
                return await reads.events_of(api, namespace, uid)
            case lookups.PodOwner(pod):
                return await reads.pod_owner(api, namespace, pod)
            case lookups.PodsBySet(group):
                return await reads.pods_by_set(api, namespace, group)
            case lookups.ZoneOfNode(node, label):
                return await reads.node_label(api, node, label)
            case lookups.RolloutOperator():
                return await reads.rollout_operator(api, namespace)
            case lookups.OwningCluster():
                return await reads.owning_cluster(api, namespace, lookup)
            case lookups.Revisions():
                return await reads.revisions(api, namespace, lookup)
            case lookups.TemplateChange():
                return await template_change(api, namespace, lookup)
            case lookups.CreationRefusal():
                return await admission.creation_refusal(api, namespace, lookup)
            case lookups.DryRun(replacement):
                return await admission.dry_run(api, namespace, replacement)
            case lookups.TightestQuota(replacement):
                return await admission.tightest_quota(api, namespace, replacement)
            case lookups.Ask(pod, uid, action):
                return await run_in_pod(api, namespace, pod, uid, action)
            case lookups.EvictionRefusal():
                return await eviction_refusal(api, namespace, lookup)
            case lookups.IsOpen(workflow_id):
                return self.temporal is not None and await is_open(self.temporal, workflow_id)
            case lookups.MayStartOn(task_queue):
                return task_queue in self.hook_task_queues
            case lookups.Query(query):
                return await self.prometheus.read(query) if self.prometheus else lookups.Reading("no address")
        raise TypeError(f"no way to look up {lookup}")
