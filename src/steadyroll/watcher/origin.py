"""Who and why, for a rollout that the watcher starts."""

from steadyroll.core.messages import listed
from steadyroll.model.origin import MAX_BY
from steadyroll.statefulset.snapshot import StatefulSet
from steadyroll.watcher.assess import Assessment
from steadyroll.watcher.state import Watched

WATCHER = "watcher"


def origin_of(assessment: Assessment, watched: Watched) -> tuple[str, str]:
    """Kubernetes knows no user, but it lists the field managers of a template by the time of their last write."""
    changed = [each.name for each in assessment.candidates if each.name not in watched.handled]
    if not changed:
        return WATCHER, "Started automatically, since skipped pods can now be rolled."
    sets = [each for each in assessment.labelled if each.name in changed and isinstance(each, StatefulSet)]
    managers = sorted({name for each in sets for name in each.managers.get("template", ())[-1:] if name})
    by = f"field manager {listed(managers)}"[:MAX_BY] if managers else WATCHER
    return by, f"Started automatically, after a change of {listed(changed)}."
