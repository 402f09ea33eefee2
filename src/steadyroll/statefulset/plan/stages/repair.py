"""Replaces broken pods first, even at maxUnavailable: that is how a fix or a revert reaches them."""

from steadyroll.statefulset.plan.guards import REPAIR_GUARDS
from steadyroll.statefulset.plan.observe.view import Replica, StageResult, View
from steadyroll.statefulset.plan.pick import pick
from steadyroll.statefulset.steps import Remove


def repair(view: View) -> StageResult:
    return next((answer for answer in _repair_results(view) if isinstance(answer, Remove)), None)


def held_repair(view: View) -> StageResult:
    """Why a broken pod stays. No serving pod goes before it."""
    return next(iter(_repair_results(view)), None)


def _repair_results(view: View) -> list[StageResult]:
    return [
        pick(view, owner, broken, REPAIR_GUARDS)
        for owner in view.rolled
        if (broken := [replica for replica in owner.unsettled if is_broken(view, replica)])
    ]


def is_broken(view: View, replica: Replica) -> bool:
    """A pod that is merely unready may be recovering, and gets `readyTimeout` to do so."""
    pod = replica.pod
    if pod is None or replica.excused or not replica.outdated or replica.serving:
        return False
    unready_for = view.now - view.ledger.unready.get(pod.uid, view.now)
    return pod.never_ready or pod.trouble is not None or unready_for >= view.spec.ready_timeout
