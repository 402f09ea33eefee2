"""Pure decisions for `WorkerDeploymentRollout`. Start at `planner.py`."""
