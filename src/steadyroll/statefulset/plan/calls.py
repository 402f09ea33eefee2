"""What `before`, `after` and `stepDown` share: starting a call, the backoff between tries, and the words for both."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from steadyroll.core.ledger import ATTEMPT_DEADLINE
from steadyroll.core.steps import Hold, Sleep
from steadyroll.model.actions import Action, Hook, describe
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.calls import Call
from steadyroll.statefulset.ledger import Tries
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.snapshot import Pod
from steadyroll.statefulset.steps import Run

# A failure that is over sooner is part of a pod's turn, and needs nobody.
LASTING = timedelta(seconds=10)

# The first and the longest pause, in seconds. A handover may take some seconds after `stepDown` has returned.
_PAUSES: dict[Hook, tuple[float, float]] = {"before": (1, 60), "after": (0.25, 10), "stepDown": (5, 60)}


def retry_at(tries: Tries) -> datetime:
    first, longest = _PAUSES[tries.hook]
    return tries.last_at + timedelta(seconds=min(first * 2 ** min(tries.count - 1, 16), longest))


def is_lasting(tries: Tries) -> bool:
    return tries.last.fault is not None or (tries.count > 1 and tries.last_at >= tries.since + LASTING)


def call_of(view: View, hook: Hook, action: Action, pod: Pod, candidate: str | None = None) -> Call:
    # One ID for all of a pod's hooks, so that no two run at once. The set's UID tells clusters apart.
    child = f"steadyroll/{view.spec.namespace}/pod/{pod.name}/{view.ledger.sets[split_pod_name(pod.name)[0]].uid[:8]}"
    return Call(
        hook=hook,
        pod=pod.name,
        uid=pod.uid,
        start=pod.start,
        since=view.now,
        candidate=candidate,
        workflow=action.workflow,
        child=child if action.workflow else None,
        timeout=action.in_pod.timeout if action.in_pod else timedelta(0),
    )


def run(view: View, calls: Sequence[Call], shown: Hold | Sleep) -> Run:
    """It says what the wait around it says, so that the phase does not flicker."""
    return Run(reason=shown.reason, message=shown.message, calls=tuple(calls), expires_at=view.now + ATTEMPT_DEADLINE)


def titled(hook: Hook, action: Action | None) -> str:
    """Such as "hooks.before (exec 'drain')"."""
    what = action and (action.in_pod or action.workflow)
    return f"{'leader' if hook == 'stepDown' else 'hooks'}.{hook}" + (f" ({describe(what)})" if what else "")
