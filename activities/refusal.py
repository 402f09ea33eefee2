"""Turns a failed write into an outcome that the planner can work from."""

from datetime import datetime

from steadyroll.activities.kube.errors import Denied, KubeError, Refused, Stale
from steadyroll.model.ledger import Cause, Refusal

# A 500 may be a timeout, after which the write still lands. These two come before any write.
_FINAL_500 = ("more than one PodDisruptionBudget", "failed calling webhook")


def cause_of(error: KubeError) -> Cause:
    match error:
        case Denied():
            return "denied"
        case Stale() | Refused(status=404 | 409):
            return "stale"
        case Refused(status=422):
            return "invalid"
        case Refused() if error.status < 500 or any(words in str(error) for words in _FINAL_500):
            return "refused"
    return "unknown"


def refusal_of(error: KubeError, subject: str, now: datetime, context: str = "") -> Refusal:
    return Refusal(cause=cause_of(error), subject=subject, message=str(error), at=now, context=context)
