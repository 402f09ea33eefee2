"""For `plan` and `doctor`: what relies on Grafana's rollout-operator, and so stops when steadyroll replaces it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from steadyroll.core.messages import listed
from steadyroll.core.snapshot import Workload
from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import Denied, Refused
from steadyroll.kube.kinds import DEPLOYMENTS, SETS, Kind
from steadyroll.kube.parse import workload_fields
from steadyroll.kube.reads import rollout_operator
from steadyroll.model import keys
from steadyroll.statefulset.rollout_operator import Use, ignored_keys, uses_of

T = TypeVar("T")

_ZONE_BUDGETS = Kind("rollout-operator.grafana.com/v1", "zoneawarepoddisruptionbudgets")


@dataclass(frozen=True)
class Reliance:
    messages: tuple[str, ...] = ()
    # The operator runs, and ignores none of it.
    served: bool = False


async def reliance_on_operator(
    api: Api, namespace: str, workloads: Sequence[Workload] | None, unchecked: set[str]
) -> Reliance:
    """Of these workloads, or else of the whole namespace. What the caller may not read is noted in `unchecked`."""
    whole = workloads is None
    if workloads is None:
        workloads = [
            *await _list(api, namespace, SETS, _workload, unchecked),
            *await _list(api, namespace, DEPLOYMENTS, _workload, unchecked),
        ]
    zoned = [each for each in workloads if keys.ROLLOUT_GROUP in each.labels or each.setting(keys.GROUP)]
    budgets = []
    if zoned or whole:
        # Most people have no such kind, so a denial is worth a word only where the operator's label is in use.
        noted = unchecked if any(keys.ROLLOUT_GROUP in each.labels for each in zoned) else set()
        budgets = await _list(api, namespace, _ZONE_BUDGETS, lambda raw: raw, noted)
    names = [each["metadata"]["name"] for each in budgets if whole or any(_covers(each, sts) for sts in zoned)]
    if not (facts := list(reliance_facts(workloads, names))):
        return Reliance()
    way, operator = "steadyroll does not, so keep that operator.", None
    with _noting_denial(unchecked):
        if operator := await rollout_operator(api, namespace):
            way = f"steadyroll does not, so keep Deployment {operator}."
        else:
            way = "It is not running here, and steadyroll does not do that. Restore it, or remove the setting."
    ignored = [
        f"rollout-operator ignores {listed(found)} on {each.name}, which lacks the label {keys.ROLLOUT_GROUP}. "
        "Restore the label, or remove the setting."
        for each in workloads
        if (found := ignored_keys(each))
    ]
    return Reliance((*(f"{fact} {way}" for fact in facts), *ignored), served=bool(operator) and not ignored)


def reliance_facts(workloads: Sequence[Workload], zone_budgets: Sequence[str]) -> Iterator[str]:
    users: dict[Use, list[str]] = {}
    for workload in workloads:
        for use in uses_of(workload):
            users.setdefault(use, []).append(workload.name)
    for use, names in users.items():
        yield f"For {use.key} on {listed(names)}, rollout-operator {use.service}."
    for name in zone_budgets:
        yield f"For ZoneAwarePodDisruptionBudget {name}, rollout-operator keeps node drains to one zone or partition."


def _workload(raw: Json) -> Workload:
    return Workload(**workload_fields(raw))


def _covers(budget: Json, sts: Workload) -> bool:
    """Expressions are not evaluated: naming a budget too many does no harm."""
    wanted = ((budget.get("spec") or {}).get("selector") or {}).get("matchLabels") or {}
    return all(sts.labels.get(key) == value for key, value in wanted.items())


async def _list(api: Api, namespace: str, kind: Kind, parse: Callable[[Json], T], unchecked: set[str]) -> list[T]:
    try:
        with _noting_denial(unchecked):
            return (await api.list(kind.path(namespace), parse))[0]
    except Refused as error:
        if error.status != 404:
            raise
    return []


@contextmanager
def _noting_denial(unchecked: set[str]) -> Iterator[None]:
    try:
        yield
    except Denied as error:
        unchecked.add(str(error.permission))
