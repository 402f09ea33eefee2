"""The objects of the model cluster."""

from dataclasses import dataclass, field

from tests.support.restrictions import Rollout

# Its pods end in phase Failed, so the controller replaces them again and again. Other bad images crash-loop.
CHURNING = "bad-exit"


def is_bad(image):
    return image.startswith("bad")


@dataclass
class Set:
    name: str
    replicas: int
    strategy: dict
    labels: dict
    uid: str
    # "live", "orphaning" or "deleted". A deleted set stays here, as the manifest from which it is created again.
    state: str = "live"
    image: str = "v1"
    annotations: dict = field(default_factory=dict)
    generation: int = 1
    version: int = 0
    observed: int = 1
    update_image: str = "v1"
    current_image: str = "v1"
    history: list = field(default_factory=lambda: ["v1"])
    # The rollout, if one made the last edit. Then a pod that Kubernetes rolls by itself is its doing.
    last_edited_by: Rollout | None = None

    @property
    def partition(self):
        """As Kubernetes applies it now, which is not at all under OnDelete."""
        return self.strategy.get("rollingUpdate", {}).get("partition", 0)


@dataclass
class Pod:
    name: str
    owner: Set
    uid: str
    image: str
    created: float
    transition: float
    # None for an orphan.
    owner_uid: str | None
    version: int = 0
    state: str = "unready"
    started: bool = False
    failed: bool = False
    leads: bool = False
    node: str | None = None
    # Its own label, which it gets when it is scheduled.
    zone: str | None = None
    unschedulable: bool = False

    @property
    def ordinal(self):
        return int(self.name.rpartition("-")[2])


@dataclass
class Claim:
    uid: str
    # Either way it goes with its pod.
    deleted_at: float | None = None
    owned_at: float | None = None
