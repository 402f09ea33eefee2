"""A pod's status, written as a real kubelet writes it."""

import time
from enum import Enum, auto

from steadyroll.sandbox.api import Json

UNSCHEDULABLE: Json = {
    "conditions": [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Its node is drained."}
    ]
}


class SimulatedState(Enum):
    READY = auto()
    UNREADY = auto()
    CRASHING = auto()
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
        if state is SimulatedState.CRASHING:
            self._restarts += 1
        self.state = state

    def patch(self, containers: list[Json]) -> Json:
        """The status, as a strategic merge patch."""
        ready = self.state is SimulatedState.READY
        readiness = {
            "status": str(ready),
            "lastTransitionTime": _timestamp(self._ready_changed),
            "reason": None if ready else "ContainersNotReady",
        }
        return {
            "phase": "Pending" if self.state is SimulatedState.NO_IMAGE else "Running",
            "startTime": _timestamp(self._started),
            "conditions": [
                {"type": "Initialized", "status": "True", "lastTransitionTime": _timestamp(self._started)},
                {"type": "ContainersReady", **readiness},
                {"type": "Ready", **readiness},
            ],
            "containerStatuses": [self._container(container) for container in containers],
        }

    def _container(self, container: Json) -> Json:
        match self.state:
            case SimulatedState.CRASHING:
                state = {"waiting": {"reason": "CrashLoopBackOff", "message": "The container keeps exiting."}}
            case SimulatedState.NO_IMAGE:
                state = {"waiting": {"reason": "ImagePullBackOff", "message": f"Cannot pull {container['image']}."}}
            case _:
                state = {"running": {"startedAt": _timestamp(self._running_since)}}
        return {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": self.state is SimulatedState.READY,
            "started": "running" in state,
            "restartCount": self._restarts,
            "state": state,
            "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}} if self._restarts else {},
        }


def _timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
