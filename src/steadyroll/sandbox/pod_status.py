"""A pod's status, written as a real kubelet writes it. `tests/node/test_kubelets.py` compares the two."""

import time
from enum import Enum, auto

from steadyroll.sandbox.api import Json

UNSCHEDULABLE: Json = {
    "conditions": [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Its node is drained."}
    ]
}
_CRASH: Json = {"exitCode": 1, "reason": "Error"}
_UNREADY_REASONS = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}


class SimulatedState(Enum):
    CREATING = auto()
    READY = auto()
    UNREADY = auto()
    EXITED = auto()
    CRASHING = auto()
    PULL_FAILED = auto()
    NO_IMAGE = auto()

    @property
    def runs(self) -> bool:
        return self in (SimulatedState.READY, SimulatedState.UNREADY)


class PodStatus:
    """The status of one pod through its life. Times are whole seconds, as in Kubernetes."""

    def __init__(self) -> None:
        self.state: SimulatedState | None = None
        self._started = self._ready_changed = self._running_since = 0
        self._restarts = 0
        self._end: Json | None = None

    def enter(self, state: SimulatedState) -> None:
        now = int(time.time())
        if self.state is None:
            self._started = self._ready_changed = self._running_since = now
        elif state is SimulatedState.READY:
            self._ready_changed = max(now, self._ready_changed)
        elif self.state is SimulatedState.READY:
            # Real pods take seconds to boot, so "was Ready once" always shows as a change after the start.
            self._ready_changed = max(now, self._started + 1)
        if self.state and not self.state.runs:
            self._running_since = now
        if state is SimulatedState.EXITED:
            self._restarts += 1
        self.state = state

    def end(self, *, killed: bool) -> None:
        """The pod has been stopped."""
        if self.state in (SimulatedState.EXITED, SimulatedState.CRASHING):
            self._end = _CRASH
        elif self.state and self.state.runs:
            self._end = {"exitCode": 137, "reason": "Error"} if killed else {"exitCode": 0, "reason": "Completed"}
        else:
            self._end = {"exitCode": 137, "reason": "ContainerStatusUnknown"}
        self.enter(SimulatedState.UNREADY)

    def patch(self, containers: list[Json]) -> Json:
        """The status, as a strategic merge patch."""
        ready = self.state is SimulatedState.READY
        readiness = {
            "status": str(ready),
            "lastTransitionTime": _timestamp(self._ready_changed),
            "reason": None if ready else _UNREADY_REASONS.get(self._phase, "ContainersNotReady"),
        }
        return {
            "phase": self._phase,
            "startTime": _timestamp(self._started),
            "conditions": [
                {"type": "Initialized", "status": "True", "lastTransitionTime": _timestamp(self._started)},
                {"type": "ContainersReady", **readiness},
                {"type": "Ready", **readiness},
            ],
            "containerStatuses": [self._container(container) for container in containers],
        }

    @property
    def _phase(self) -> str:
        if self._end:
            return "Failed" if self._end["exitCode"] else "Succeeded"
        waits = self.state in (SimulatedState.CREATING, SimulatedState.PULL_FAILED, SimulatedState.NO_IMAGE)
        return "Pending" if waits else "Running"

    def _container(self, container: Json) -> Json:
        state = {"terminated": self._end} if self._end else self._container_state(container["image"])
        return {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": self.state is SimulatedState.READY,
            "started": "running" in state,
            "restartCount": self._restarts,
            "state": state,
            "lastState": {"terminated": _CRASH} if self._restarts else {},
        }

    def _container_state(self, image: str) -> Json:
        match self.state:
            case SimulatedState.CREATING:
                return {"waiting": {"reason": "ContainerCreating"}}
            case SimulatedState.EXITED:
                return {"terminated": _CRASH}
            case SimulatedState.CRASHING:
                return {"waiting": {"reason": "CrashLoopBackOff", "message": "The container keeps exiting."}}
            case SimulatedState.PULL_FAILED:
                return {"waiting": {"reason": "ErrImagePull", "message": f"Cannot pull {image}."}}
            case SimulatedState.NO_IMAGE:
                return {"waiting": {"reason": "ImagePullBackOff", "message": f"Cannot pull {image}."}}
            case _:
                return {"running": {"startedAt": _timestamp(self._running_since)}}


def _timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
