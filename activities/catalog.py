"""Every activity that a rollout's loop runs."""

from collections.abc import Callable

from steadyroll.activities.context import Reach
from steadyroll.activities.statefulset import StatefulSetActivities


def rollout_activities(reach: Reach) -> list[Callable[..., object]]:
    sets = StatefulSetActivities(reach)
    return [sets.wait_until_ready, sets.delete_pods, sets.write, sets.release_lease]
