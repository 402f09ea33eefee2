"""Turns a failed write into an outcome that the planner can work from."""

from datetime import datetime
from typing import Literal

from steadyroll.activities.kube.errors import Denied, KubeError, Refused, Stale
from steadyroll.model.ledger import Refusal

# A 500 may be a timeout, after which the write still lands. These two come before any write.
_FINAL_500 = ("more than one PodDisruptionBudget", "failed calling webhook")


def refusal_of(error: KubeError, subject: str, now: datetime, context: str = "") -> Refusal:
    cause: Literal["stale", "denied", "invalid", "refused", "unknown"]
    match error:
        case Denied():
            cause = "denied"
        case Stale() | Refused(status=404 | 409):
            cause = "stale"
        case Refused(status=422):
            cause = "invalid"
        case Refused() if error.status < 500 or any(words in str(error) for words in _FINAL_500):
            cause = "refused"
        case _:
            cause = "unknown"
    return Refusal(cause=cause, subject=subject, message=str(error), at=now, context=context)
