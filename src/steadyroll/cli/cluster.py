"""What commands read from Kubernetes, with the caller's own credentials. Nothing here writes."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from steadyroll.activities import fleet_lookout
from steadyroll.activities.answers import Answers
from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.errors import Denied, KubeError
from steadyroll.activities.kube.fleets import read_fleets
from steadyroll.activities.kube.leases import read_lease
from steadyroll.activities.kube.sets import read_sets
from steadyroll.activities.lookout import read_afresh
from steadyroll.cli.options import Place
from steadyroll.cli.verdict import Sighting
from steadyroll.client import InputError, StatefulSetSpec, Target, UnreachableError, WorkerDeploymentSpec
from steadyroll.model import questions as q
from steadyroll.model.base import suggestion
from steadyroll.model.fleet_state import FleetState
from steadyroll.model.lease import Lease
from steadyroll.model.snapshot import StatefulSet
from steadyroll.model.state import State
from steadyroll.plan.planner import view_of
from steadyroll.plan.preview import NOBODY

T = TypeVar("T")


@contextmanager
def as_the_caller(namespace: str) -> Iterator[None]:
    """The Kubernetes layer speaks of the worker's rights, but here they are the caller's."""
    try:
        yield
    except Denied as error:
        raise UnreachableError(
            f"You may not {error.right} in namespace {namespace}. Use a context that may, or ask for that right."
        ) from None
    except KubeError as error:
        way = "" if "KUBECONFIG" in str(error) else " Check KUBECONFIG and --context."
        raise UnreachableError(f"{str(error).rstrip('.')}.{way}") from None


@asynccontextmanager
async def kubernetes(place: Place, namespace: str) -> AsyncIterator[Api]:
    with as_the_caller(namespace):
        async with Api(place.kubeconfig, place.context) as api:
            yield api


async def uid_of(api: Api, target: Target) -> str | None:
    """None for a group. Raises `InputError` if there is no such target."""
    if target.kind == "workerdeployment":
        if fleets := await read_fleets(api, target.namespace, target.name, known={}):
            return fleets[0].uid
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


async def settle(
    api: Api,
    namespace: str,
    decide: Callable[[Mapping[q.Question[object], object]], T],
    unchecked: set[str],
) -> T:
    """Looks up what `decide` asks. What the caller may not read is taken as no obstacle, and noted in `unchecked`."""
    known: dict[q.Question[object], object] = {}
    while True:
        try:
            return decide(known)
        except q.Unanswered as open_:
            answers = Answers(api, namespace)
            # One kind at a time, so that a denial is about all that was asked.
            asked = [each for each in open_.questions if type(each) is type(open_.questions[0])]
            try:
                await answers.learn(*asked)
                known |= {each: answers.known(each) for each in asked}
            except Denied as error:
                if not isinstance(asked[0], q.LeaseNamed | q.ClaimRisk | q.RolloutOperator):
                    raise
                unchecked.add(str(error.right))
                known |= {each: Lease(each.name) if isinstance(each, q.LeaseNamed) else None for each in asked}


async def sighting_of(api: Api, target: Target) -> Sighting:
    with as_the_caller(target.namespace):
        return await (_of_fleet if target.kind == "workerdeployment" else _of_sets)(api, target)


async def _of_sets(api: Api, target: Target) -> Sighting:
    named = {"namespace": target.namespace, "group" if target.kind == "group" else "name": target.name}
    state = State(spec=StatefulSetSpec.parse(named))
    snapshot = await read_afresh(Answers(api, target.namespace), state)

    def sighting(known: Mapping[q.Question[object], object]) -> Sighting:
        sets = view_of(state, replace(snapshot, answers=known), datetime.now(UTC), NOBODY).targeted
        return Sighting(
            revisions={each.name: each.sts.update_revision if each.observed else "" for each in sets},
            outdated=tuple(pod.name for each in sets for pod in each.remaining),
            down=tuple(pod.name for each in sets for pod in each.replicas if not (pod.available or pod.excused)),
            skipped=tuple(pod.name for each in sets for pod in each.skipped),
            excused=tuple(pod.name for each in sets for pod in each.replicas if pod.excused and not pod.available),
        )

    return await settle(api, target.namespace, sighting, set())


async def _of_fleet(api: Api, target: Target) -> Sighting:
    spec = WorkerDeploymentSpec(namespace=target.namespace, name=target.name)
    snapshot = await fleet_lookout.read_afresh(api, FleetState(spec=spec))
    owners = {each.uid for each in snapshot.fleets}
    versions = [each for each in snapshot.deployments if each.owner and each.owner.uid in owners]
    return Sighting(revisions={each.name: each.uid for each in versions if not each.terminating})
