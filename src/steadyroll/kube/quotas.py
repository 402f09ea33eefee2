"""The arithmetic of ResourceQuotas, for a pod that takes the place of another."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

from steadyroll.kube.api import Json
from steadyroll.statefulset.lookups import QuotaLimit

_EXCEEDED = re.compile(r"exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)$")


def fits_without(refusal: str, old: Json) -> bool:
    """Whether this is a quota's refusal, and the new pod would fit once the pod with the spec `old` is gone."""
    if not (found := _EXCEEDED.search(refusal)):
        return False
    requested, used, limited = (
        {name: _quantity(amount) for name, _, amount in (pair.partition("=") for pair in part.split(","))}
        for part in found.groups()
    )
    freed = _usage(old)
    return all(used.get(name, 0) - freed[name] + amount <= limited.get(name, 0) for name, amount in requested.items())


def tightest(quotas: Iterable[Json], old: Json, new: Json) -> QuotaLimit | None:
    """The quota that lets the fewest pods change from the spec `old` to `new`. One with scopes is not judged."""
    before, after, limits = _usage(old), _usage(new), []
    for quota in quotas:
        spec, status = quota.get("spec", {}), quota.get("status", {})
        for name, hard in {} if spec.get("scopes") or spec.get("scopeSelector") else status.get("hard", {}).items():
            if (growth := after[name] - before[name]) > 0:
                free = _quantity(hard) - _quantity(status.get("used", {}).get(name, "0"))
                limits.append(QuotaLimit(quota["metadata"]["name"], name, max(0, int(free // growth))))
    return min(limits, key=lambda each: each.pods, default=None)


def _usage(spec: Json) -> Mapping[str, Decimal]:
    """What a pod counts for, by each name that a quota may use."""
    usage: defaultdict[str, Decimal] = defaultdict(Decimal)
    init = spec.get("initContainers", ())
    sidecars = [each for each in init if each.get("restartPolicy") == "Always"]
    for container in (*spec["containers"], *sidecars):
        for name, amount in _amounts(container).items():
            usage[name] += amount
    # An init container runs alone, and the pod's own resources cover all of its containers.
    for part in (*init, spec):
        for name, amount in _amounts(part).items():
            usage[name] = max(usage[name], amount)
    usage.update({name.removeprefix("requests."): amount for name, amount in usage.items()})
    usage["pods"] = usage["count/pods"] = Decimal(1)
    return usage


def _amounts(part: Json) -> dict[str, Decimal]:
    resources = part.get("resources") or {}
    limits = resources.get("limits", {})
    # A request that is left out is as large as the limit.
    kinds = {"requests": {**limits, **resources.get("requests", {})}, "limits": limits}
    return {f"{kind}.{name}": _quantity(amount) for kind, amounts in kinds.items() for name, amount in amounts.items()}


def _quantity(text: str) -> Decimal:
    # Imported late, since the package is slow to import.
    from kubernetes.utils import parse_quantity

    return Decimal(parse_quantity(text))  # type: ignore[no-untyped-call]
