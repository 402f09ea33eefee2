"""Every activity that a rollout's loop runs."""

from steadyroll.activities.release_lease import ReleaseLease
from steadyroll.activities.statefulset.delete_pods import DeletePods
from steadyroll.activities.statefulset.run_action import RunAction
from steadyroll.activities.statefulset.wait_until_ready import WaitUntilReady
from steadyroll.activities.statefulset.write import Write
from steadyroll.activities.watch_targets import WatchTargets
from steadyroll.activities.worker_deployment.watch_versions import WatchVersions
from steadyroll.activities.worker_deployment.write_versions import WriteVersions

ACTIVITIES = (WaitUntilReady, DeletePods, Write, RunAction, WatchVersions, WriteVersions, ReleaseLease, WatchTargets)
