"""What people should know, though it does not hold the rollout up."""

from collections.abc import Iterator

from steadyroll.core import permissions
from steadyroll.core.lookups import CanI
from steadyroll.core.messages import counted, listed
from steadyroll.model import keys
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.after import after_owed
from steadyroll.statefulset.plan.close import needs_advance, owed
from steadyroll.statefulset.plan.guards import MAX_SLOTS, pdbs_over
from steadyroll.statefulset.plan.observe import victoria_metrics
from steadyroll.statefulset.plan.observe.set_actions import NONE
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.plan.stages.edit import edit_for
from steadyroll.statefulset.plan.zones import without_zones

_MOST = 20


def warnings_for(view: View, reason: Reason) -> list[str]:
    # The set is another rollout's, which speaks for it.
    if reason in (Reason.LEASE_HELD, Reason.LEASE_LOST):
        return []
    phase, found = reason.phase, list(view.scope.notes.warnings)
    if view.ledger.rollback and not view.rolling_back:
        found.append("Someone changed the template during the rollback. Their template stays, and is being rolled.")
    elif view.ledger.rollback and any(owner.set_ledger.restored for owner in view.targeted):
        found.append("Only the cluster's template is restored. Revert it in git too, or the next sync brings it back.")
    # One that ends before it has the Lease has left nothing behind.
    ended = phase.closed and view.ledger.lease_id is not None
    if ended and (pods := after_owed(view)):
        found.append(f"hooks.after is still owed on {listed(pods)}. A later rollout or release runs it.")
    if view.scope.has_actions and (bare := [each.name for each in view.sets if each.member.actions is NONE]):
        found.append(
            f"Other sets of the group have checks, a leader or hooks, but not {listed(bare)}. Each set needs its own."
        )
    for owner in view.targeted:
        found += _about_partition(owner)
        found += _about_pace(view, owner)
        found += _about_zones(view, owner, reason)
        found += _about_only(view, owner, phase)
        if ended or phase is Phase.DEFERRED:
            found += _left_behind(view, owner, phase)
    return list(dict.fromkeys(found))[:_MOST]


def _about_partition(owner: SetView) -> Iterator[str]:
    sts = owner.sts
    if sts.own_strategy.partition and (sts.taken_over or owner.remaining):
        yield (
            f"Taking over {sts.name} lifts its partition. steadyroll spares the pods below it, but one that is drained "
            "or deleted meanwhile comes back on the new revision."
        )


def _about_zones(view: View, owner: SetView, reason: Reason) -> Iterator[str]:
    if (record := owner.set_ledger.zones) is None or not any(each.serving for each in owner.remaining):
        return
    if unreadable := without_zones(view, owner):
        yield from [unreadable.message] * (unreadable.reason != reason)
    elif pods := [each.name for each in owner.remaining if each.serving and not (each.zone or each.holds_slot)]:
        yield f"Neither the pod nor its node has the label {record.label}, so each of these goes alone: {listed(pods)}."


def _about_only(view: View, owner: SetView, phase: Phase) -> Iterator[str]:
    if not phase.closed:
        yield from stays_on_delete(view, owner)
    elif down := [each.name for each in owner.replicas if not (each.chosen or each.available or each.in_maintenance)]:
        yield f"Pods that were not chosen (only) are unavailable: {listed(down)}."


def stays_on_delete(view: View, owner: SetView) -> Iterator[str]:
    """That `only` will keep a set from being handed back. It is known before the takeover."""
    sts, left_out = owner.sts, owner.left_out
    takes_over = sts.taken_over or (owner.member.rolled and (view.spec.undo or edit_for(view, owner)))
    if view.spec.undo and not owner.set_ledger.restored and owner.set_ledger.former != sts.update_revision:
        left_out = [each for each in owner.replicas if each.updated and not each.chosen]
    pods = [each.name for each in left_out if not owner.member.below_partition(each.ordinal)]
    if pods and takes_over and sts.own_strategy.type == "RollingUpdate":
        yield (
            f"{owner.name} will stay on OnDelete, since under RollingUpdate Kubernetes would also replace the pods "
            f"that were not chosen (only): {listed(pods)}. A later rollout of those hands the strategy back."
        )


def _about_pace(view: View, owner: SetView) -> Iterator[str]:
    if owner.member.exempt:
        yield f"{owner.name} is not rolled: it is not an OnDelete set with the label {keys.AUTO}."
    elif not owner.member.rolled:
        yield f"{owner.name} is not rolled while it has {keys.SET_PAUSED}."
    if owner.set_ledger.target_moved:
        yield f"The template of {owner.name} changed midway: the target moved to {owner.sts.update_revision}."
    if not owner.remaining:
        return
    if owner.sts.strategy.type == "RollingUpdate" and owner.set_ledger.images_written and view.ledger.restart is None:
        yield f"{owner.name} is not taken over yet, so Kubernetes may be rolling it by itself."
    zone = max(owner.zones, key=lambda zone: sum(replica.in_maintenance for replica in zone.replicas))
    in_maintenance = sum(replica.in_maintenance for replica in zone.replicas)
    if in_maintenance and not view.spec.maintenance_spends_budget:
        at_once = min(in_maintenance + zone.max_unavailable, len(zone.replicas))
        yield (
            f"Up to {counted(at_once)} of {zone.title} can be down at once: {in_maintenance} in maintenance and a "
            f"maxUnavailable of {zone.max_unavailable}. maintenanceSpendsBudget counts both."
        )
    max_unavailable, largest = owner.max_unavailable, max(len(zone.replicas) for zone in owner.zones)
    if min(max_unavailable, largest, len(owner.remaining)) > MAX_SLOTS:
        yield f"At most {MAX_SLOTS} pods of {owner.name} are replaced at once."
    for limit in pdbs_over(view, owner.remaining[0]):
        if limit.width < min(max_unavailable, largest):
            yield (
                f"PodDisruptionBudget {limit.name} lets {counted(limit.width)} be down, so {owner.name} cannot use its "
                f"maxUnavailable of {max_unavailable}. removal: delete does not ask it."
            )


def _left_behind(view: View, owner: SetView, phase: Phase) -> Iterator[str]:
    sts = owner.sts
    if phase.closed and sts.taken_over:
        yield (
            f"{sts.name} is left on OnDelete, so a new template rolls nothing by itself. A later rollout hands the "
            "strategy back, and so does release once no pod is outdated."
        )
    if phase.closed and (pods := [replica.name for replica in owed(owner)]):
        yield f"Kubernetes will not recreate {listed(pods)}. A later rollout or release does."
    if view.ledger.lease_id and owner.member.rolled and owner.observed and needs_advance(owner):
        permission = permissions.ADVANCE.permissions[0]
        may = view.snapshot.lookup(CanI(permission))
        why = "" if may else " " + permissions.missing_permission(permission, view.spec.namespace)
        yield f"status.currentRevision of {sts.name} is still the old one, which matters only under a partition.{why}"
    if view.ledger.lease_id and (resource := victoria_metrics.owner_of(sts)):
        outdated = [replica.name for replica in owner.replicas if replica.outdated]
        effect = f"{listed(outdated)} is replaced, in maintenance or not" if outdated else "no pod restarts"
        yield (
            f"Once {resource.kind} {resource.name} is unpaused, its operator restores its own template and strategy. "
            f"If that template is unchanged, {effect}."
        )
