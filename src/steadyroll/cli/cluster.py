"""What commands read from Kubernetes, with the caller's own credentials. Nothing here writes."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from steadyroll.backends.lookups import LookupCache
from steadyroll.cli.exit_codes import ClusterState
from steadyroll.cli.options import ConnectionOptions
from steadyroll.client import InputError, Spec, StatefulSetSpec, Target, UnreachableError, WorkerDeploymentSpec
from steadyroll.core.lease import Lease
from steadyroll.core.lookups import LeaseNamed, Lookup, LookupNeeded
from steadyroll.core.permissions import NODES, needed_for
from steadyroll.kube.api import Api
from steadyroll.kube.errors import Denied, KubeError, NoCredential
from steadyroll.kube.leases import read_lease
from steadyroll.kube.statefulsets import read_sets, read_snapshot
from steadyroll.kube.worker_deployments import read_versions, read_worker_deployments
from steadyroll.model.base import suggestion
from steadyroll.statefulset import lookups
from steadyroll.statefulset.plan.explain.warnings import stays_on_delete
from steadyroll.statefulset.plan.planner import view_of
from steadyroll.statefulset.preview import NOBODY
from steadyroll.statefulset.snapshot import StatefulSet
from steadyroll.statefulset.state import State
from steadyroll.worker_deployment.state import VersionsState

T = TypeVar("T")


@contextmanager
def as_the_caller(namespace: str) -> Iterator[None]:
    """The Kubernetes layer speaks of the worker's permissions, but here they are the caller's."""
    try:
        yield
    except Denied as error:
        where = "" if error.permission.cluster_wide else f" in namespace {namespace}"
        raise UnreachableError(
            f"You may not {error.permission}{where}. Ask for that permission, or switch contexts."
        ) from None
    except KubeError as error:
        advised = "KUBECONFIG" in str(error) or isinstance(error, NoCredential)
        way = "" if advised else " Check KUBECONFIG and --context."
        raise UnreachableError(f"{str(error).rstrip('.')}.{way}") from None


@asynccontextmanager
async def kubernetes(connection: ConnectionOptions, namespace: str) -> AsyncIterator[Api]:
    with as_the_caller(namespace):
        async with Api(connection.kubeconfig, connection.context) as api:
            # A login may take longer than a request may.
            await api.transport.route(patience=None)
            yield api


async def uid_of(api: Api, target: Target) -> str | None:
    """None for a group. Raises `InputError` if there is no such target."""
    if target.kind == "workerdeployment":
        if resources := await read_worker_deployments(api, target.namespace, target.name, known={}):
            return resources[0].uid
        raise InputError(_missing(target, []))
    sets = await sets_of(api, target)
    return sets[0].uid if target.kind == "statefulset" else None


async def sets_of(api: Api, target: Target) -> list[StatefulSet]:
    def name_of(sts: StatefulSet) -> str | None:
        return sts.group if target.kind == "group" else sts.name

    sets = await read_sets(api, target.namespace, target.name if target.kind == "statefulset" else None)
    if found := [sts for sts in sets if name_of(sts) == target.name]:
        return found
    others = await read_sets(api, target.namespace, None)
    raise InputError(_missing(target, sorted({name for sts in others if (name := name_of(sts))})))


async def related_to(api: Api, target: Target) -> list[Target]:
    """Those whose rollouts remove the target's pods: a set may be rolled with its group, and a group set by set."""
    if target.kind == "workerdeployment":
        await uid_of(api, target)
        return [target]
    sets = await sets_of(api, target)
    if target.kind == "group":
        return [target, *(target.but(kind="statefulset", name=sts.name) for sts in sets)]
    return [target, *(target.but(kind="group", name=sts.group) for sts in sets if sts.group)]


async def lease_over(api: Api, related: Sequence[Target]) -> Lease:
    """The sets of a group share its Lease. One that has just joined may still be rolled under its own."""
    first, *others = sorted(related, key=lambda each: each.kind != "group")
    with as_the_caller(first.namespace):
        leases = [await read_lease(api, each.namespace, each.lease_name) for each in (first, *others)]
    return next((each for each in leases if each.held), leases[0])


def _missing(target: Target, known: list[str]) -> str:
    way = suggestion(target.name, known) if known else "check the name and -n"
    return f"There is no {target} in namespace {target.namespace}; {way[:200]}"


async def resolve(
    api: Api,
    namespace: str,
    decide: Callable[[Mapping[Lookup[object], object]], T],
    unchecked: set[str],
) -> T:
    """Looks up what `decide` asks. What the caller may not read is taken as no obstacle, and noted in `unchecked`."""
    known: dict[Lookup[object], object] = {}
    while True:
        try:
            return decide(known)
        except LookupNeeded as needed:
            cache = LookupCache(api, namespace)
            # One kind at a time, so that a denial is about all that was asked.
            asked = [each for each in needed.lookups if type(each) is type(needed.lookups[0])]
            try:
                await cache.fetch(*asked)
                known |= {each: cache.known(each) for each in asked}
                for each in asked:
                    if isinstance(each, lookups.Ask) and cache.known(each).fault == "denied":
                        raise Denied(needed_for(each.action)[-1][1], namespace)
                    if isinstance(each, lookups.ZoneOfNode) and cache.known(each).denied:
                        raise Denied(NODES.permissions[0], namespace)
            except Denied as error:
                if not isinstance(asked[0], LeaseNamed | lookups.ClaimRisk | lookups.RolloutOperator):
                    raise
                unchecked.add(str(error.permission))
                known |= {each: Lease(each.name) if isinstance(each, LeaseNamed) else None for each in asked}


async def left_on_delete(api: Api, spec: Spec) -> list[str]:
    """What to say before a rollout with `only` starts. Its progress says the same, so a denial is no obstacle."""
    if not (isinstance(spec, StatefulSetSpec) and spec.only):
        return []
    now = datetime.now(UTC)
    state = State.first(spec.but(zone_label=None), now)

    def warnings(known: Mapping[Lookup[object], object]) -> list[str]:
        view = view_of(state, replace(snapshot, lookup_results=known), now, NOBODY)
        return [each for owner in view.targeted for each in stays_on_delete(view, owner)]

    try:
        snapshot = await read_snapshot(api, spec.namespace, state)
        return await resolve(api, spec.namespace, warnings, set())
    except Denied:
        return []


async def cluster_state_of(api: Api, target: Target) -> ClusterState:
    with as_the_caller(target.namespace):
        return await (_of_versions if target.kind == "workerdeployment" else _of_sets)(api, target)


async def _of_sets(api: Api, target: Target) -> ClusterState:
    named = {"namespace": target.namespace, "group" if target.kind == "group" else "name": target.name}
    # Zones do not matter here, and would cost a read of each node.
    state = State(spec=StatefulSetSpec.parse(named).but(zone_label=None))
    snapshot = await read_snapshot(api, target.namespace, state)

    def cluster_state(known: Mapping[Lookup[object], object]) -> ClusterState:
        sets = view_of(state, replace(snapshot, lookup_results=known), datetime.now(UTC), NOBODY).targeted
        return ClusterState(
            revisions={each.name: each.sts.update_revision if each.observed else "" for each in sets},
            outdated=tuple(pod.name for each in sets for pod in each.remaining),
            down=tuple(pod.name for each in sets for pod in each.replicas if not (pod.available or pod.excused)),
            skipped=tuple(pod.name for each in sets for pod in each.skipped),
            excused=tuple(pod.name for each in sets for pod in each.replicas if pod.excused and not pod.available),
        )

    return await resolve(api, target.namespace, cluster_state, set())


async def _of_versions(api: Api, target: Target) -> ClusterState:
    spec = WorkerDeploymentSpec(namespace=target.namespace, name=target.name)
    snapshot = await read_versions(api, VersionsState(spec=spec))
    owners = {each.uid for each in snapshot.resources}
    versions = [each for each in snapshot.deployments if each.owner and each.owner.uid in owners]
    return ClusterState(revisions={each.name: each.uid for each in versions if not each.terminating})
