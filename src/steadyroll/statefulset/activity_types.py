"""What workflows and activities say to each other. All of it enters the history."""

from datetime import datetime

from pydantic import Field

from steadyroll.core.activity_types import BaseDecision, PublishedStatus
from steadyroll.core.stored import Stored
from steadyroll.statefulset.calls import Call
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import Create, Patch, Remove, Step

WAIT_UNTIL_READY = "wait_until_ready"
DELETE_PODS = "delete_pods"
WRITE = "write"
RUN_ACTION = "run_action"


class Decision(BaseDecision):
    step: Step
    ledger: Ledger
    # Every pod that a signal named exists.
    checked: bool = False


class WaitInput(Stored):
    state: State
    published: PublishedStatus = Field(alias="shown")


class DeletePodsInput(Stored):
    # From before these pods were entered, so that the plan can be made again.
    state: State
    step: Remove
    deadline: datetime


class WriteInput(Stored):
    namespace: str
    ledger: Ledger
    step: Create | Patch
    # For a patch of a set. A pod that is missing is created however late.
    deadline: datetime


class RunActionInput(Stored):
    namespace: str
    lease_name: str
    call: Call
    deadline: datetime


class Outcome(Stored):
    """The ledger after a write. `now` is the activity's, which the workflow replaces with its own."""

    ledger: Ledger
    now: datetime
