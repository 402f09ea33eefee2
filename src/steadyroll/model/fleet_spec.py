"""Where release 0.1.0 had `WorkerDeploymentSpec`."""

from steadyroll.model.worker_deployment_spec import WorkerDeploymentSpec as WorkerDeploymentSpec
