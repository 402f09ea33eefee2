"""The guards between zones. The sets of a group and the values of `zoneLabel` both make zones: see `Zone`."""

from steadyroll.core import permissions
from steadyroll.core.messages import hold, sleep
from steadyroll.core.steps import Hold
from steadyroll.model.durations import format_duration
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.candidate import Candidate
from steadyroll.statefulset.plan.explain.causes import cause, is_missing, not_created, see
from steadyroll.statefulset.plan.explain.waiting import down, wait_for
from steadyroll.statefulset.plan.observe.deleted_sets import wait_for_deleted_set
from steadyroll.statefulset.plan.observe.entries import available_at
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView, Zone
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.plan.observe.zones import MAX_ZONES, node_labels


def other_zone_is_down(candidate: Candidate) -> StageResult:
    """Zones replicate each other, so only one may be degraded. Maintenance is no excuse here."""
    for other in candidate.other_zones:
        replicas = [each for each in other.unsettled if not (each.serving or each.in_flight)]
        if replica := next(iter(replicas + [each for each in other.leaving if each.pod]), None):
            return _held_by(candidate, other, replica)
    for other in candidate.other_zones:
        if pods := [*other.unsettled, *other.leaving]:
            return wait_for(candidate.view, other.owner, pods)
    return None


def _held_by(candidate: Candidate, other: Zone, replica: Replica) -> Hold:
    view, owner = candidate.view, other.owner
    if owner is not candidate.owner:
        until = f"{candidate.owner.name} rolls once all of {owner.name} is available"
    elif other.name:
        until = f"{candidate.zone.title} rolls once all of {other.title} is available"
    elif replica.ordinal in owner.set_ledger.moved:
        until = "it has come back in another zone, so it counts against every zone"
    else:
        until = "its zone is not known, so it counts against every zone"
    way = "bring the pod back" + ", or take its set out of the group" * (owner is not candidate.owner)
    if replica.pod is None and (blockers := owner.blockers(replica)):
        way = f"bring {blockers[0].name} back first, since the set is OrderedReady"
    known = not_created(view, owner, replica) if is_missing(owner, replica) else None
    return hold(
        Reason.OTHER_SET_UNAVAILABLE,
        f"{down(owner, replica)}; {until}. Maintenance does not lift this: {way}."
        + (f" {known.message}" if known else f"{cause(view, replica)} {see(view, replica)}"),
    )


def sibling_is_deleted(candidate: Candidate) -> StageResult:
    """Its pods count as down, and its `steadyroll/spec` may have put this pod in maintenance."""
    view, replica = candidate.view, candidate.replica
    # The rollout repairs its own replacement, unless one in the deleted set may be failing too.
    if replica.own_entry and not replica.serving and all(e.set_name not in view.deleted for e in view.ledger.entries):
        return None
    return wait_for_deleted_set(view.deleted[0], view.ledger, view.scope) if view.deleted else None


def former_zone_soaks(candidate: Candidate) -> StageResult:
    """`setDelay` counts from when the zone that was rolled last became wholly available."""
    view, zone = candidate.view, candidate.zone
    # A pod that came back after a drain or a repair does not make its set the one that was rolled last.
    removed = [(each.set_ledger.removed_at, each.name) for each in view.sets if each.set_ledger.removed_at]
    sets = [each for each in view.sets if each is not zone.owner or not removed or max(removed)[1] == each.name]
    rolled = [(each.set_ledger.ready_at, each) for each in sets if each.set_ledger.ready_at]
    if not view.spec.set_delay or not rolled:
        return None
    ready_at, owner = max(rolled, key=lambda each: each[0])
    under_way = any(each.attempt or (each.entry and each.entry.follows_a_removal) for each in zone.unsettled)
    if under_way or (owner is zone.owner and zone.was_rolled_last):
        return None
    former = next((each for each in owner.zones if each.was_rolled_last), None)
    pods = (replica.pod for replica in (former or owner).replicas if replica.pod)
    stamps = [available_at(pod, owner.sts) or pod.transition for pod in pods]
    until = max(ready_at + owner.sts.min_ready, *filter(None, stamps), ready_at) + view.spec.set_delay
    if view.now >= until:
        return None
    name = f"Zone {former.name}" if former and former.name else owner.name
    message = f"{name} soaks for {format_duration(view.spec.set_delay)} (setDelay) before {zone.title}."
    return sleep(Reason.SET_DELAY, message, until)


def zones_cannot_be_read(candidate: Candidate) -> StageResult:
    """A rollback goes on all the same, one pod at a time."""
    return None if candidate.picked or candidate.view.rolling_back else without_zones(candidate.view, candidate.owner)


def without_zones(view: View, owner: SetView) -> Hold | None:
    """One pod at a time would be safe too, but would hide a typo behind a slow rollout."""
    if (record := owner.set_ledger.zones) is None:
        return None
    nodes = node_labels(owner.member, record.label, view.snapshot)
    if any(each.denied for each in nodes.values()):
        missing = permissions.missing_permission(permissions.NODES.permissions[0], view.spec.namespace)
        return hold(Reason.MISSING_RIGHT, f"Pods of {owner.name} lack the label {record.label} (zoneLabel). {missing}")
    if owner.set_ledger.too_many_zones:
        many = f"The label {record.label} (zoneLabel) gives {owner.name} more than {MAX_ZONES} zones."
        return hold(Reason.NO_ZONES, f"{many} Name a label that more pods share.")
    if record.ordinals:
        return None
    return hold(
        Reason.NO_ZONES,
        f"No pod of {owner.name} has the label {record.label} (zoneLabel), nor has the node of any. Correct zoneLabel, "
        "or label the nodes. See: kubectl get nodes --show-labels",
    )
