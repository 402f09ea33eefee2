"""Blocks, before any write, on what a person must settle: another controller, a bad setting, a missing permission."""

from steadyroll.core import permissions
from steadyroll.core.lease_rules import held_by
from steadyroll.core.lookups import CanI
from steadyroll.core.messages import hold, listed
from steadyroll.core.permissions import Feature, Permission, missing_permission
from steadyroll.core.steps import Hold
from steadyroll.model import keys
from steadyroll.model.actions import Workflow
from steadyroll.model.base import quoted
from steadyroll.model.names import split_pod_name
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import ClaimExists, EventsOf, Query, RolloutOperator
from steadyroll.statefulset.plan.gates import NO_ADDRESS
from steadyroll.statefulset.plan.observe import set_actions, victoria_metrics
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.plan.stages.edit import edit_for
from steadyroll.statefulset.plan.stages.owed import next_owed_pod
from steadyroll.statefulset.plan.stages.repair import is_broken
from steadyroll.statefulset.plan.stages.stop import pause_on_unknown_pods
from steadyroll.statefulset.plan.zones import without_zones
from steadyroll.statefulset.rollout_operator import uses_of

_IGNORE = "or start a rollout with ignoreOtherDriver"


def preconditions(view: View) -> StageResult:
    # Neither removes a pod, and both must be able to end.
    if view.state.cancelled or view.spec.release:
        return None
    unmet = (
        _unreadable(view) or _other_controller(view) or (view.ledger.lease_id is None and _missing_prerequisite(view))
    )
    if not unmet:
        return None
    holding = held_by(view.lease, view.me.run_id, view.state.former_run)
    return (holding and next_owed_pod(view)) or pause_on_unknown_pods(view) or unmet


def _unreadable(view: View) -> Hold | None:
    problems = list(view.scope.notes.problems)
    for owner in view.rolled:
        sts = owner.sts
        if owner.member.actions is not set_actions.NONE:
            forbidden = set_actions.forbidden_queues(owner.member.actions, view.snapshot)
            problems += (f"StatefulSet {sts.name} cannot be rolled. {each}" for each in forbidden)
        if sts.strategy.type not in ("OnDelete", "RollingUpdate"):
            problems.append(
                f"StatefulSet {sts.name} has the update strategy {quoted(sts.strategy.type)}, which steadyroll does "
                "not know. Change it to OnDelete."
            )
        if sts.taken_over and not sts.own_strategy.type:
            problems.append(
                f"The annotation {keys.ORIGINAL_STRATEGY} of StatefulSet {sts.name} is not an update strategy. "
                "Correct it, or remove it to keep the set on OnDelete."
            )
        if (resource := victoria_metrics.owner_of(sts)) and not victoria_metrics.resource_of(resource, view.snapshot):
            problems.append(
                f"{resource.kind} {resource.name} owns {sts.name} but cannot be found, so its maintenance "
                "is not known. Restore it, or remove the set's owner reference."
            )
    problem = problems[0] if problems else _unknown_pod(view)
    return hold(Reason.UNREADABLE_SETTING, problem) if problem else None


def _unknown_pod(view: View) -> str | None:
    """A typo must not cost the pod that it meant to protect."""
    for pod, setting in view.scope.notes.named:
        if not (any(each.member.has(pod) for each in view.sets) or _once_existed(view, pod)):
            return (
                f"There is no pod {pod}, which {setting} names. No pod is removed, in case another one was meant. "
                "Correct it, or take it out."
            )
    return None


def _once_existed(view: View, pod: str) -> bool:
    """Whether a scale-down, or the deletion of its set, explains why the pod does not exist."""
    set_name, ordinal = split_pod_name(pod)
    if (owner := next((each for each in view.sets if each.name == set_name), None)) is None:
        return set_name in view.ledger.sets
    return (
        ordinal in range(*owner.set_ledger.ordinals_seen or (0, 0))
        or any(view.snapshot.lookup(ClaimExists(f"{template}-{pod}")) for template in owner.sts.claim_templates[:1])
        or any(f"Pod {pod} " in each.message for each in view.snapshot.lookup(EventsOf(owner.sts.uid)))
    )


def _other_controller(view: View) -> Hold | None:
    if view.spec.ignore_other_driver:
        return None
    message = next(filter(None, (_owner(view, each) or _rollout_operator(view, each) for each in view.rolled)), None)
    return hold(Reason.OTHER_DRIVER, message) if message else None


def _owner(view: View, each: SetView) -> str | None:
    if (owner := each.sts.owner) is None:
        return None
    owns = f"{owner.kind} {owner.name} owns {each.name}"
    resource = victoria_metrics.owner_of(each.sts) and victoria_metrics.resource_of(owner, view.snapshot)
    if not resource:
        return f"{owns}, and its operator may roll the set too. Roll it through that operator, {_IGNORE}."
    if not resource.paused:
        return f"{owns}, and its operator rolls the set too. Set its spec.paused to true, {_IGNORE}."
    if not resource.acknowledged:
        return (
            f"{owns}, and its operator has yet to acknowledge the pause in the resource's status. Until it does, it "
            "evicts outdated pods, even those in maintenance. A PodDisruptionBudget with maxUnavailable 0 holds it off."
        )
    return None


def _rollout_operator(view: View, each: SetView) -> str | None:
    if keys.ROLLOUT_GROUP not in each.sts.labels or not (name := view.snapshot.lookup(RolloutOperator())):
        return None
    way = "Remove that operator or the label"
    # A zone that the others follow has no such key of its own.
    if uses := sorted({use.key for zone in view.sets for use in uses_of(zone.sts)}):
        way = f"Its group needs that operator and the label for {listed(uses)}, so leave it to the operator"
    return (
        f"{each.name} is labelled {keys.ROLLOUT_GROUP}, so rollout-operator (Deployment {name}) may be rolling it, "
        f"without the delay. {way}, {_IGNORE}."
    )


def _missing_prerequisite(view: View) -> Hold | None:
    """Finds out at the start what would stop the rollout halfway."""
    needs = [each for owner in view.rolled for each in _needs(view, owner)]
    needed = list(dict.fromkeys(needs + _needed_for_actions(view)))
    for (feature, permission), may in zip(
        needed, view.snapshot.lookup_all(CanI(permission) for _, permission in needed), strict=True
    ):
        if not may:
            return hold(Reason.MISSING_RIGHT, missing_permission(permission, view.spec.namespace, feature))
    # Neither a zone that is not known nor a gate holds back a repair or a rollback.
    repairs = any(not replica.serving for owner in view.rolled for replica in owner.remaining)
    broken = any(is_broken(view, replica) for owner in view.rolled for replica in owner.unsettled)
    for owner in () if broken or view.spec.undo else view.rolled:
        if owner.remaining and (unreadable := without_zones(view, owner)):
            return unreadable
    gated = view.spec.gates and not view.spec.undo and not repairs and any(owner.remaining for owner in view.rolled)
    if gated and view.snapshot.lookup(Query(view.spec.gates[0].prometheus)).outcome == "no address":
        return NO_ADDRESS
    return None


def _needed_for_actions(view: View) -> list[tuple[Feature, Permission]]:
    if not any(owner.remaining or view.spec.undo for owner in view.rolled):
        return []
    actions = (action for owner in view.sets for _, action in owner.member.actions.all_actions())
    return [each for action in actions if not isinstance(action, Workflow) for each in permissions.needed_for(action)]


def _needs(view: View, owner: SetView) -> list[tuple[Feature, Permission]]:
    spec = view.spec
    features = [permissions.PATCH] if edit_for(view, owner) else []
    needs = []
    if spec.undo or (spec.on_stall == "rollback" and owner.remaining):
        features.append(permissions.ROLL_BACK)
    if owner.remaining or spec.undo:
        evict = (permissions.EVICT, Permission("create", "pods/eviction"))
        needs.append(evict if spec.removal == "evict" else (permissions.DELETE, permissions.DELETE.permissions[0]))
        if owner.sts.claim_templates:
            needs.append((permissions.EVICT, Permission("get", "persistentvolumeclaims")))
    missing = [replica for replica in owner.unsettled if replica.pod is None and not replica.in_maintenance]
    if spec.create_blocked_pods and any(map(owner.blocked_by_maintenance, owner.remaining + missing)):
        features.append(permissions.CREATE)
    return needs + [(feature, permission) for feature in features for permission in feature.permissions]
