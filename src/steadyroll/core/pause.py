"""Everything that pauses a rollout. The same for every kind."""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from steadyroll.core.ledger import BaseLedger
from steadyroll.core.messages import hold
from steadyroll.core.snapshot import Workload
from steadyroll.core.state import BaseState, PauseRequest
from steadyroll.core.steps import BaseStep, Done, Hold, Pause
from steadyroll.model import keys
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason


def pause_request_for(
    state: BaseState, workloads: Iterable[Workload], *, starts_paused: bool = False
) -> PauseRequest | None:
    if paused := next((each for each in workloads if each.paused_by_annotation), None):
        message = f"{paused.name} has {keys.PAUSED}. Remove that to go on; the signal resume does not lift it."
        return PauseRequest(reason=Reason.PAUSED_BY_ANNOTATION, message=message)
    if state.pause_request:
        return state.pause_request
    return PauseRequest.by("The rollout was started paused.") if starts_paused and not state.resumed else None


S = TypeVar("S", bound=BaseStep)

_PENDING = hold(
    Reason.REMOVAL_PENDING,
    "A removal or a patch got no reply and may still land. The rollout stops once the outcome is known, within 45 s.",
)


def wait_for_pending_writes(step: S, ledger: BaseLedger, now: datetime) -> S | Hold:
    """`Paused` and the closed phases promise that no pod goes, and no template or limit changes, from then on."""
    phase = Reason(step.reason).phase
    # The workflow needs a Pause's own message for its pause request; the plan after it reports the pending removal.
    if isinstance(step, Pause):
        return step
    if not (ledger.attempt_may_land(now) and (phase is Phase.PAUSED or phase.closed)):
        return step
    return reported_as(step, _PENDING)


def reported_as(step: S, pending: Hold) -> S | Hold:
    """The step still runs under the other reason, unless it would close the rollout."""
    return pending if isinstance(step, Done) else step.but(reason=pending.reason, message=pending.message)
