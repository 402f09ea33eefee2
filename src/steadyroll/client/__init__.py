"""Start, steer, query and await rollouts from Python.

    rollouts = await Rollouts.connect()
    rollout = await rollouts.start(StatefulSetSpec(name="cache", delay=timedelta(seconds=30)))
    await rollout.add_maintenance(3, reason="disk swap")
    print((await rollout.result()).message)

It sends and reads plain JSON, so it works with any Temporal client. Only `result` and `cancel` wait without a limit.
"""

from steadyroll.client._errors import ClosedError, ConflictError, NotFoundError, NoWorkerError, UnreachableError
from steadyroll.client._input import Spec
from steadyroll.client._rollout import Rollout
from steadyroll.client._rollouts import Rollouts
from steadyroll.client._waves import Waves
from steadyroll.model.actions import HookInput
from steadyroll.model.base import InputError
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.spec import Gate, StatefulSetSpec
from steadyroll.model.target import Target
from steadyroll.model.wave_spec import WaveSpec
from steadyroll.model.worker_deployment_spec import WorkerDeploymentSpec

__all__ = [
    "ClosedError",
    "ConflictError",
    "Gate",
    "HookInput",
    "InputError",
    "NoWorkerError",
    "NotFoundError",
    "Phase",
    "Progress",
    "Rollout",
    "Rollouts",
    "Spec",
    "StatefulSetSpec",
    "Target",
    "UnreachableError",
    "WaveSpec",
    "Waves",
    "WorkerDeploymentSpec",
]
