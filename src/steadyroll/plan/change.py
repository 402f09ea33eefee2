"""What counts as a change for the watcher, which starts at most one rollout for each."""

import hashlib

from steadyroll.model import keys
from steadyroll.model.snapshot import StatefulSet


def change_of(sts: StatefulSet) -> str | None:
    """A fingerprint of the template and the policy, for a set that the watcher looks after."""
    if not sts.auto:
        return None
    facts = (sts.uid, sts.update_revision, sts.annotations.get(keys.SPEC, ""))
    return hashlib.sha256("\0".join(facts).encode()).hexdigest()[:16]
