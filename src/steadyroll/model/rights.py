"""Kubernetes rights, grouped by the ability that needs them. Each ability is one grant in the chart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Right:
    verb: str
    resource: str
    group: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}"


@dataclass(frozen=True)
class Ability:
    purpose: str
    chart_value: str | None
    rights: tuple[Right, ...]


def _rights(verbs: str, resources: str, group: str = "") -> tuple[Right, ...]:
    return tuple(Right(verb, resource, group) for resource in resources.split() for verb in verbs.split())


EVICT = Ability(
    "watch and evict pods",
    None,
    _rights("get list watch", "pods")
    + _rights("create", "pods/eviction")
    + _rights("get list watch", "statefulsets", "apps")
    + _rights("get create update", "leases", "coordination.k8s.io")
    + _rights("get", "persistentvolumeclaims")
    + _rights("list", "deployments", "apps"),
)
REPORT = Ability(
    "explain and report",
    None,
    _rights("list watch", "poddisruptionbudgets", "policy")
    + _rights("create list", "events")
    + _rights("list", "resourcequotas"),
)
DELETE = Ability("delete pods (removal: delete)", "deletePods", _rights("delete", "pods"))
PATCH = Ability("take over RollingUpdate sets, and write images", "patchSets", _rights("patch", "statefulsets", "apps"))
ADVANCE = Ability("advance status.currentRevision", "advanceRevision", _rights("patch", "statefulsets/status", "apps"))
ROLL_BACK = Ability("roll back and undo", "rollback", _rights("get list", "controllerrevisions", "apps") + PATCH.rights)
CREATE = Ability(
    "try each replacement as a dry run, and create the pods that OrderedReady blocks",
    "createPods",
    _rights("create", "pods persistentvolumeclaims")
    + _rights("update", "statefulsets/finalizers", "apps")
    + _rights("get", "controllerrevisions", "apps"),
)
CREATE_PODS = Right("create", "pods")
WORKER_DEPLOYMENTS = Ability(
    "limit and restart the versions of WorkerDeployments",
    "workerDeployments",
    _rights("get list watch", "workerdeployments temporalworkerdeployments", "temporal.io")
    + _rights("get list watch patch", "deployments", "apps"),
)
VICTORIA_METRICS = Ability(
    "read the VictoriaMetrics resources that own sets",
    "victoriaMetrics",
    _rights("get", "vmclusters vlclusters vtclusters", "operator.victoriametrics.com"),
)

ABILITIES = (EVICT, REPORT, DELETE, PATCH, ADVANCE, ROLL_BACK, CREATE, WORKER_DEPLOYMENTS, VICTORIA_METRICS)


def missing_right(right: Right, namespace: str, ability: Ability | None = None) -> str:
    """The sentence for a right that the worker lacks."""
    ability = ability or next((each for each in ABILITIES if right in each.rights), EVICT)
    way = f"set rights.{ability.chart_value}=true" if ability.chart_value else f"add {namespace} to namespaces"
    return (
        f"The worker may not {right} in namespace {namespace}, which it needs to {ability.purpose}. "
        f"Grant that right; with the Helm chart, {way}."
    )
