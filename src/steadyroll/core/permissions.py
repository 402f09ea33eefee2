"""Kubernetes permissions, grouped by the feature that needs them. Each feature is one grant in the chart."""

from dataclasses import dataclass

from steadyroll.model.actions import Exec, Http


@dataclass(frozen=True)
class Permission:
    verb: str
    resource: str
    group: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}"

    @property
    def cluster_wide(self) -> bool:
        return self.resource == "nodes"


@dataclass(frozen=True)
class Feature:
    purpose: str
    chart_value: str | None
    permissions: tuple[Permission, ...]


def _permissions(verbs: str, resources: str, group: str = "") -> tuple[Permission, ...]:
    return tuple(Permission(verb, resource, group) for resource in resources.split() for verb in verbs.split())


EVICT = Feature(
    "watch and evict pods",
    None,
    _permissions("get list watch", "pods")
    + _permissions("create", "pods/eviction")
    + _permissions("get list watch", "statefulsets", "apps")
    + _permissions("get create update", "leases", "coordination.k8s.io")
    + _permissions("get", "persistentvolumeclaims")
    + _permissions("list", "deployments", "apps"),
)
REPORT = Feature(
    "explain and report",
    None,
    _permissions("list watch", "poddisruptionbudgets", "policy")
    + _permissions("create list", "events")
    + _permissions("list", "resourcequotas"),
)
DELETE = Feature("delete pods (removal: delete)", "deletePods", _permissions("delete", "pods"))
PATCH = Feature(
    "take over RollingUpdate sets, and write images", "patchSets", _permissions("patch", "statefulsets", "apps")
)
ADVANCE = Feature(
    "advance status.currentRevision", "advanceRevision", _permissions("patch", "statefulsets/status", "apps")
)
ROLL_BACK = Feature(
    "roll back and undo", "rollback", _permissions("get list", "controllerrevisions", "apps") + PATCH.permissions
)
CREATE = Feature(
    "try each replacement as a dry run, and create the pods that OrderedReady blocks",
    "createPods",
    _permissions("create", "pods persistentvolumeclaims")
    + _permissions("update", "statefulsets/finalizers", "apps")
    + _permissions("get", "controllerrevisions", "apps"),
)
CREATE_PODS = Permission("create", "pods")
WORKER_DEPLOYMENTS = Feature(
    "limit and restart the versions of WorkerDeployments",
    "workerDeployments",
    _permissions("get list watch", "workerdeployments temporalworkerdeployments", "temporal.io")
    + _permissions("get list watch patch", "deployments", "apps"),
)
VICTORIA_METRICS = Feature(
    "read the VictoriaMetrics resources that own sets",
    "victoriaMetrics",
    _permissions("get", "vmclusters vlclusters vtclusters", "operator.victoriametrics.com"),
)
HTTP = Feature("run http actions", "httpActions", _permissions("get create update patch delete", "pods/proxy"))
# A WebSocket needs `get`, and from Kubernetes 1.35 `create` too.
EXEC = Feature("run exec actions", "execActions", _permissions("get create", "pods/exec"))
NODES = Feature("read a pod's zone from its node (cluster-wide)", "readNodes", _permissions("get", "nodes"))

FEATURES = (
    EVICT,
    REPORT,
    DELETE,
    PATCH,
    ADVANCE,
    ROLL_BACK,
    CREATE,
    WORKER_DEPLOYMENTS,
    VICTORIA_METRICS,
    HTTP,
    EXEC,
    NODES,
)

_PROXY_VERBS = {"head": "get", "post": "create", "put": "update"}


def needed_for(action: Http | Exec) -> list[tuple[Feature, Permission]]:
    if isinstance(action, Http):
        return [(HTTP, Permission(_PROXY_VERBS.get(action.method, action.method), "pods/proxy"))]
    return [(EXEC, permission) for permission in EXEC.permissions]


def missing_permission(permission: Permission, namespace: str, feature: Feature | None = None) -> str:
    """The sentence for a permission that the worker lacks."""
    feature = feature or next((each for each in FEATURES if permission in each.permissions), EVICT)
    way = f"set rights.{feature.chart_value}=true" if feature.chart_value else f"add {namespace} to namespaces"
    where = "" if permission.cluster_wide else f" in namespace {namespace}"
    return (
        f"The worker may not {permission}{where}, which it needs to {feature.purpose}. "
        f"Grant that permission; with the Helm chart, {way}."
    )
