"""The activities of `WorkerDeploymentRollout`."""
