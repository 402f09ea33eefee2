"""The state of a WorkerDeployment rollout, and its planner. It does no I/O."""
