"""Where release 0.1.0 had these classes."""

from steadyroll.model.worker_deployment_spec import Limits as Limits
from steadyroll.model.worker_deployment_spec import WorkerDeploymentSpec as WorkerDeploymentSpec
