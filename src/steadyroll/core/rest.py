"""How soon a dead worker is noticed. Temporal Cloud bills each heartbeat, so a wait that stays quiet sends fewer."""

from datetime import timedelta
from typing import TYPE_CHECKING

from steadyroll.model.progress import PodState, RestartState
from steadyroll.model.reasons import Reason

if TYPE_CHECKING:
    from steadyroll.core.activity_types import BaseDecision

# A rollout is quiet once it has gone this long without a signal, a timer, a write, or another reason.
QUIET_AFTER = timedelta(seconds=30)

HEARTBEAT_TIMEOUT_BUSY = timedelta(seconds=3)
HEARTBEAT_TIMEOUT = timedelta(seconds=10)
HEARTBEAT_TIMEOUT_AT_REST = timedelta(seconds=90)
_MARGIN = timedelta(seconds=30)


def heartbeat_timeout_when_quiet(decision: "BaseDecision") -> timedelta:
    """A quiet rollout is at rest unless one of its pods is being replaced, or a write may still land."""
    progress = decision.progress
    if progress.reason == Reason.REMOVAL_PENDING or (decision.ledger.awaits_pods and not decision.cluster_was_read):
        return HEARTBEAT_TIMEOUT
    replacing = any(PodState.REPLACING in each.pods for each in progress.sets)
    restarting = any(each.restart == RestartState.RESTARTING for each in progress.versions)
    return HEARTBEAT_TIMEOUT if replacing or restarting else HEARTBEAT_TIMEOUT_AT_REST


def heartbeat_interval(timeout: timedelta) -> timedelta:
    return max(timeout / 3, timeout - _MARGIN)
