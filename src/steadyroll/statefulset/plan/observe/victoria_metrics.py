"""Sets that the VictoriaMetrics operator owns: it can be paused, and it knows which storage pods are in maintenance."""

from typing import NamedTuple

from steadyroll.core.snapshot import Owner
from steadyroll.model.names import pod_names
from steadyroll.statefulset.lookups import ClusterResource, OwningCluster
from steadyroll.statefulset.snapshot import Snapshot, StatefulSet


class _Storage(NamedTuple):
    # The `app.kubernetes.io/name` of its sets, and its field in the owner's spec.
    label: str
    field: str


STORAGE = {
    "VMCluster": _Storage("vmstorage", "vmstorage"),
    "VLCluster": _Storage("vlstorage", "vlstorage"),
    "VTCluster": _Storage("vtstorage", "storage"),
}


def owner_of(sts: StatefulSet) -> Owner | None:
    owner = sts.owner
    ours = owner and owner.api_version.startswith("operator.victoriametrics.com/") and owner.kind in STORAGE
    return owner if ours else None


def resource_of(owner: Owner, snapshot: Snapshot) -> ClusterResource | None:
    """None if it is gone, or is another object of the same name."""
    resource = snapshot.lookup(OwningCluster(owner.api_version, owner.kind, owner.name))
    return resource if resource and resource.uid == owner.uid else None


def maintenance(sts: StatefulSet, snapshot: Snapshot) -> tuple[str, tuple[str, ...]]:
    """The owner, and the pods that it has in maintenance. Its select sets have none."""
    owner = owner_of(sts)
    if owner is None or sts.labels.get("app.kubernetes.io/name") != STORAGE[owner.kind].label:
        return "", ()
    resource = resource_of(owner, snapshot)
    return f"{owner.kind} {owner.name}", pod_names(resource.maintenance if resource else (), sts.name)
