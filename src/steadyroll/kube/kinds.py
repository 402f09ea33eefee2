"""Where each kind of object lives in the API."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Kind:
    api_version: str
    plural: str

    def path(self, namespace: str, name: str = "", subresource: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        parts = ("namespaces", namespace, self.plural, name, subresource)
        return f"/{root}/{self.api_version}/" + "/".join(quote(part, safe="") for part in parts if part)


PODS = Kind("v1", "pods")
CLAIMS = Kind("v1", "persistentvolumeclaims")
QUOTAS = Kind("v1", "resourcequotas")
EVENTS = Kind("v1", "events")
SETS = Kind("apps/v1", "statefulsets")
DEPLOYMENTS = Kind("apps/v1", "deployments")
REVISIONS = Kind("apps/v1", "controllerrevisions")
PDBS = Kind("policy/v1", "poddisruptionbudgets")
LEASES = Kind("coordination.k8s.io/v1", "leases")
