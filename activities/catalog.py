"""Every activity that a rollout's loop runs."""

from collections.abc import Callable

from steadyroll.activities.context import Reach
from steadyroll.activities.statefulset import StatefulSetActivities
from steadyroll.activities.worker_deployment import WorkerDeploymentActivities


def rollout_activities(reach: Reach) -> list[Callable[..., object]]:
    sets, fleets = StatefulSetActivities(reach), WorkerDeploymentActivities(reach)
    return [
        sets.wait_until_ready,
        sets.delete_pods,
        sets.write,
        sets.release_lease,
        fleets.watch_versions,
        fleets.write_fleet,
    ]
