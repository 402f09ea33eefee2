"""The labels and annotations that only Grafana's rollout-operator acts on. Without it, they do nothing."""

from typing import NamedTuple

from steadyroll.core.snapshot import Workload
from steadyroll.model import keys


class Use(NamedTuple):
    key: str
    # What the operator does for it.
    service: str


# The operator reads each key from one of the two places only. Keys that merely tune one of these are left out.
_SWITCH_LABELS = {
    "grafana.com/no-downscale": "refuses scale-downs",
    "grafana.com/prepare-downscale": "prepares pods for a scale-down",
}
_LABELS = {"grafana.com/min-time-between-zones-downscale": "spaces the scale-downs of zones"}
_ANNOTATIONS = {
    "grafana.com/rollout-downscale-leader": "copies the replicas of another zone",
    "grafana.com/rollout-mirror-replicas-from-resource-name": "copies the replicas of another resource",
    "grafana.com/rollout-delayed-downscale": "delays scale-downs",
    "grafana.com/rollout-force-replicas": "overrides the replicas",
}


def uses_of(workload: Workload) -> list[Use]:
    labels, annotations = workload.labels, workload.annotations
    return [
        *(Use(key, service) for key, service in _SWITCH_LABELS.items() if labels.get(key) == "true"),
        # A spacing of 0 asks for nothing.
        *(Use(key, service) for key, service in _LABELS.items() if labels.get(key, "0") not in ("0", "0s")),
        *(Use(key, service) for key, service in _ANNOTATIONS.items() if annotations.get(key)),
    ]


def ignored_keys(workload: Workload) -> list[str]:
    """The operator reads these annotations only from sets that have its label."""
    if keys.ROLLOUT_GROUP in workload.labels:
        return []
    return [key for key in _ANNOTATIONS if workload.annotations.get(key)]
