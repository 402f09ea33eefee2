"""A call is one try of `before`, `after` or `stepDown` on one pod. It runs beside the workflow's loop."""

from datetime import datetime, timedelta
from typing import Literal

from steadyroll.core.stored import Stored
from steadyroll.model.actions import Hook, Workflow


class Answer(Stored):
    """What became of an action. It never holds anything that the pod has written."""

    passed: bool
    # Such as "HTTP 503" or "exit code 1".
    said: str = ""
    # It could not be run at all, and waiting will not change that.
    fault: Literal["denied", "missing"] | None = None
    # The connection ended before the pod had answered, so the action may still be running.
    cut_off: bool = False
    # It took so long that asking again would outlast the deadline of a removal.
    slow: bool = False


class Call(Stored):
    hook: Hook
    pod: str
    uid: str
    # The pod's `Pod.start`.
    start: str
    since: datetime
    candidate: str | None = None
    # `http` and `exec` are not in here: the activity that runs one reads it from the annotation.
    workflow: Workflow | None = None
    # The ID of that workflow.
    child: str | None = None
    timeout: timedelta = timedelta(0)


class Result(Stored):
    call: Call
    answer: Answer
