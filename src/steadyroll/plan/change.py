"""What counts as a change for the watcher, which starts at most one rollout for each."""

import hashlib

from steadyroll.model import keys
from steadyroll.model.snapshot import StatefulSet, Workload


def change_of(workload: Workload) -> str | None:
    """A fingerprint of the template and the policy, or None for what the watcher does not look after.

    Leases keep it, so another formula would make every cancelled rollout start again.
    """
    sts = workload if isinstance(workload, StatefulSet) else None
    if not workload.auto or (sts and sts.strategy.type != "OnDelete"):
        return None
    template = [sts.update_revision] if sts else []
    facts = (workload.uid, *template, workload.annotations.get(keys.SPEC, ""))
    return hashlib.sha256("\0".join(facts).encode()).hexdigest()[:16]
