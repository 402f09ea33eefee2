"""Finishes a change of `replicas` that a pod in maintenance blocks under OrderedReady. It never writes `replicas`."""

from steadyroll.core.messages import hold
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.guards import SCALE_DOWN_GUARDS
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.plan.pick import pick
from steadyroll.statefulset.plan.stages.owed import create
from steadyroll.statefulset.plan.stages.stall import or_stalled

_ALLOW = "or start a rollout with createBlockedPods"


def scale_up(view: View) -> StageResult:
    for owner in view.rolled:
        for replica in owner.unsettled:
            if replica.pod is None and not replica.in_maintenance and owner.blocked_by_maintenance(replica):
                if view.spec.create_blocked_pods:
                    return create(owner, replica)
                return _blocked(f"create {replica.name}", owner.blockers(replica)[0], f", {_ALLOW}")
    return None


def scale_down(view: View) -> StageResult:
    """One pod at a time, the highest first, and only while every other pod is available, as Kubernetes would."""
    for owner in view.rolled:
        surplus = [replica for replica in owner.surplus if not (replica.in_maintenance or view.spec.only)]
        down = [replica for replica in owner.unsettled if not replica.available]
        if not (owner.sts.ordered and surplus and down and all(replica.in_maintenance for replica in down)):
            continue
        if any(not (each.available or each.excused) for other in view.rolled for each in other.unsettled):
            return None
        replica = surplus[0]
        if replica.pod and replica.pod.terminating:
            reason = Reason.WAITING_FOR_POD if replica.entry else Reason.POD_UNAVAILABLE
            return hold(reason, f"Waiting until {replica.name} has stopped, to finish the scale-down.")
        if owner.sts.deletes_claims_when_scaled and owner.sts.claim_templates:
            way = ", or set whenScaled to Retain: steadyroll removes no pod whose claims would go with it"
            return _blocked(f"remove {replica.name}", down[0], way)
        if view.scope.has_actions:
            way = ": steadyroll scales down no set that has checks, a leader or hooks"
            return _blocked(f"remove {replica.name}", down[0], way)
        if not view.spec.create_blocked_pods:
            return _blocked(f"remove {replica.name}", down[0], f", {_ALLOW}")
        return or_stalled(view, pick(view, owner, [replica], SCALE_DOWN_GUARDS))
    return None


def _blocked(action: str, blocker: Replica, way: str) -> StageResult:
    message = f"Under OrderedReady, Kubernetes will not {action} while {blocker.name} is down. Bring it back{way}."
    return hold(Reason.SCALING_BLOCKED, message)
