"""Every workflow, and the sandbox in which they run."""

from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from steadyroll.workflows.statefulset import StatefulSetRollout
from steadyroll.workflows.waves import WaveRollout
from steadyroll.workflows.worker_deployment import WorkerDeploymentRollout

WORKFLOWS = (StatefulSetRollout, WorkerDeploymentRollout, WaveRollout)

# Our modules hold no state, and importing them again would cost 30 ms for each workflow.
RUNNER = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("steadyroll", "pydantic_core"))
