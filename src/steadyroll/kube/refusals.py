"""Turns a failed write into an outcome that the planner can work from."""

from datetime import datetime

from steadyroll.core.ledger import Cause, Refusal
from steadyroll.kube.errors import Denied, KubeError, Refused, Stale

# A 500 may be a timeout, after which the write still lands. These two come before any write.
_FINAL_500 = ("more than one PodDisruptionBudget", "failed calling webhook")


def _is_undecided(error: KubeError) -> bool:
    """Whether the API server has neither accepted nor refused the request."""
    if isinstance(error, Refused):
        return error.status >= 500 and not any(words in str(error) for words in _FINAL_500)
    return not isinstance(error, Stale)


def refusal_cause(error: KubeError) -> Cause:
    match error:
        case Denied():
            return "denied"
        case Stale() | Refused(status=404 | 409):
            return "stale"
        case Refused(status=422):
            return "invalid"
    return "unknown" if _is_undecided(error) and not error.changed_nothing else "refused"


def is_transient(error: KubeError) -> bool:
    return _is_undecided(error) or (isinstance(error, Refused) and error.status in (401, 429))


def refusal_of(error: KubeError, subject: str, now: datetime, context: str = "") -> Refusal:
    # A disruption budget asks for 10 s even where it clears within milliseconds, and is watched anyway.
    retry_after = 0 if "disruption budget" in str(error) else error.retry_after
    return Refusal(
        cause=refusal_cause(error),
        subject=subject,
        message=str(error),
        at=now,
        context=context,
        transient=is_transient(error),
        retry_after=retry_after,
    )
