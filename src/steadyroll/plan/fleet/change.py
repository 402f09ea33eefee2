"""What counts as a change of a WorkerDeployment for the watcher, which starts at most one rollout for each."""

import hashlib

from steadyroll.model import keys
from steadyroll.model.fleet_snapshot import Fleet


def change_of_fleet(fleet: Fleet) -> str | None:
    """A fingerprint of the policy, for a resource that the watcher looks after. A new version is no change."""
    if not fleet.auto:
        return None
    return hashlib.sha256(f"{fleet.uid}\0{fleet.annotations.get(keys.SPEC, '')}".encode()).hexdigest()[:16]
