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
    # A quota that counts less than the old pod uses has a scope that leaves that pod out.
    return all(
        (rest := used.get(name, 0) - freed[name]) >= 0 and rest + amount <= limited.get(name, 0)
        for name, amount in requested.items()
    )


def tightest(quotas: Iterable[Json], old: Json, new: Json) -> QuotaLimit | None:
    """The quota that lets the fewest pods change from the spec `old` to `new`."""
    limits = []
    for quota in quotas:
        before, after = (_usage(spec) if _covers(quota, spec) else {} for spec in (old, new))
        status = quota.get("status", {})
        for name, hard in status.get("hard", {}).items():
            if not after.get(name):
                continue
            growth = after[name] - before.get(name, 0)
            free = _quantity(hard) - _quantity(status.get("used", {}).get(name, "0"))
            if growth > 0 or growth > free:
                pods = int(free // growth) if free >= growth else 0
                limits.append(QuotaLimit(quota["metadata"]["name"], name, pods))
    return min(limits, key=lambda each: each.pods, default=None)


def estimate(old: Json, template: Json) -> Json:
    """Where the template sets nothing, admission will probably add again what it added to the old pod."""
    resources = {each["name"]: each.get("resources") for each in old["containers"]}
    containers = [
        {"resources": each.get("resources") or resources.get(each["name"])} for each in template["containers"]
    ]
    overhead = old.get("overhead", {}) if old.get("runtimeClassName") == template.get("runtimeClassName") else {}
    return {
        "priorityClassName": old.get("priorityClassName"),
        "overhead": overhead,
        **template,
        "containers": containers,
    }


def _covers(quota: Json, spec: Json) -> bool:
    """Whether the quota's scopes count a pod with this spec."""
    selectors = [{"scopeName": scope} for scope in quota.get("spec", {}).get("scopes", ())]
    selectors += quota.get("spec", {}).get("scopeSelector", {}).get("matchExpressions", ())
    return all(_matches(selector, spec) for selector in selectors)


def _matches(selector: Json, spec: Json) -> bool:
    match selector["scopeName"]:
        case "BestEffort" | "NotBestEffort" as scope:
            usage = _usage({**spec, "overhead": {}})
            return bool(usage["cpu"] or usage["memory"]) is (scope == "NotBestEffort")
        case "PriorityClass":
            name, operator = spec.get("priorityClassName"), selector.get("operator", "Exists")
            found = name in selector["values"] if operator in ("In", "NotIn") else bool(name)
            return found == (operator in ("In", "Exists"))
        case "CrossNamespacePodAffinity":
            return bool(re.search(r"'(namespaces|namespaceSelector)':", str(spec.get("affinity"))))
    # A StatefulSet's pods cannot have a deadline, so none is Terminating. The remaining scope is for claims.
    return bool(selector["scopeName"] == "NotTerminating")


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
    for name, amount in spec.get("overhead", {}).items():
        usage[f"requests.{name}"] += _quantity(amount)
        usage[f"limits.{name}"] += _quantity(amount) if usage[f"limits.{name}"] else 0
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
