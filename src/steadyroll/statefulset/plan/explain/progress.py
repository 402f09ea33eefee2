"""Builds the progress that goes with a step."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from steadyroll.core.state import PauseRequest
from steadyroll.core.steps import Hold, Pause, Sleep
from steadyroll.core.windows import end_of, unknown_zone
from steadyroll.model.progress import Phase, PodState, Progress, SetProgress, ZoneProgress
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.after import after_owed
from steadyroll.statefulset.plan.explain.warnings import warnings_for
from steadyroll.statefulset.plan.guards import MAX_SLOTS, pdbs_over
from steadyroll.statefulset.plan.lease_record import unadopted_attempts
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView, Zone
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.plan.stages.stall import is_overdue
from steadyroll.statefulset.steps import Remove, Step


def report(view: View, step: Step, stalled: Step | None, hidden: Step | None) -> Progress:
    """`stalled` is a stall that lasts, whatever the step says. `hidden` would block it if it were not paused."""
    reason = Reason(step.reason)
    unsure = view.ledger.former_holder_may_remove(view.now) or any(
        view.now < each.lands_by for each in unadopted_attempts(view)
    )
    if isinstance(step, Pause) and (unsure or view.ledger.attempt_may_land(view.now)):
        reason = Reason.REMOVAL_PENDING
    going = {pod.pod for pod in step.pods} if isinstance(step, Remove) and reason is Reason.WAITING_FOR_POD else set()
    sets = tuple(_set_progress(view, owner, going) for owner in view.targeted)
    replicas = [replica for owner in view.targeted for replica in owner.replicas]
    behind = [each.message for each in (stalled, hidden) if each and each.reason != step.reason]
    return Progress(
        phase=reason.phase,
        reason=reason,
        message=PauseRequest.by(step.message).message if isinstance(step, Pause) else step.message,
        total=sum(each.total for each in sets),
        updated=sum(each.updated for each in sets),
        available=sum(each.available for each in sets),
        replaced=view.replaced,
        in_flight=tuple(
            replica.name for replica in replicas if replica.in_flight or replica.drain or replica.name in going
        ),
        skipped=() if unsure else tuple(replica.name for owner in view.targeted for replica in owner.skipped),
        maintenance=tuple(view.scope.notes.maintenance),
        next_at=step.until if isinstance(step, Sleep) else step.retry_at if isinstance(step, Hold) else None,
        eta=_eta(view, step) if reason.phase is Phase.ROLLING else None,
        warnings=(*behind, *warnings_for(view, reason)),
        sets=sets,
        zones=tuple(zone for owner in view.targeted for zone in _zone_progress(owner, going)),
        windows=tuple(view.spec.windows),
        stall=stalled.reason if stalled else None,
        leader=view.ledger.leader,
        after_owed=after_owed(view),
    )


def _is_updated(replica: Replica) -> bool:
    return replica.pod is not None and not replica.pod.terminating and not replica.outdated


def _is_available(replica: Replica, going: set[str]) -> bool:
    return replica.available and not (replica.drain or replica.name in going)


def _state(view: View, owner: SetView, replica: Replica, going: set[str]) -> PodState:
    if replica.name not in going and is_overdue(view, owner, replica):
        return PodState.DOWN
    if replica.name in going or replica.drain:
        return PodState.REPLACING
    if replica.in_flight:
        return PodState.WARMING if replica.serving and replica.entry else PodState.REPLACING
    if replica.in_maintenance and (replica.outdated or not replica.available):
        return PodState.MAINTENANCE
    if not replica.available:
        return PodState.DOWN
    if replica.outdated:
        return PodState.SKIPPED if replica.excused and replica.chosen else PodState.OUTDATED
    return PodState.WARMING if replica.holds_slot else PodState.UPDATED


def _had_images(view: View, owner: SetView) -> bool:
    found = bool(view.spec.images) and owner.set_ledger.images_written and not owner.set_ledger.revision_before
    return found and (owner.set_ledger.replaced > 0 or any(replica.outdated for replica in owner.replicas))


def _set_progress(view: View, owner: SetView, going: set[str]) -> SetProgress:
    return SetProgress(
        name=owner.name,
        revision=owner.sts.update_revision,
        revision_before=owner.set_ledger.revision_before if owner.set_ledger.images_written else None,
        had_images=_had_images(view, owner),
        generation=owner.sts.observed_generation,
        total=len(owner.replicas),
        updated=sum(map(_is_updated, owner.replicas)),
        available=sum(_is_available(replica, going) for replica in owner.replicas),
        max_unavailable=owner.max_unavailable,
        delay=owner.member.delay,
        ready_timeout=view.spec.ready_timeout,
        taken_over=owner.sts.taken_over,
        first_ordinal=owner.sts.first_ordinal,
        pods="".join(_state(view, owner, replica, going) for replica in owner.replicas),
    )


def _zone_progress(owner: SetView, going: set[str]) -> Iterator[ZoneProgress]:
    if owner.set_ledger.zones is None:
        return
    named = [(zone.name, zone.replicas, zone.max_unavailable) for zone in owner.zones if zone.name]
    for name, replicas, most in (*named, ("", tuple(each for each in owner.replicas if not each.zone), 1)):
        if replicas:
            yield ZoneProgress(
                name=name,
                set=owner.name,
                total=len(replicas),
                updated=sum(map(_is_updated, replicas)),
                available=sum(_is_available(replica, going) for replica in replicas),
                max_unavailable=most,
                ordinals=tuple(replica.ordinal for replica in replicas),
            )


def _at_once(view: View, zone: Zone) -> int:
    """How many pods go at once, within what the PodDisruptionBudgets allow."""
    widths = [pdb.width for replica in zone.remaining[:1] for pdb in pdbs_over(view, replica)]
    return max(1, min(zone.max_unavailable, MAX_SLOTS, *widths))


def least_time(view: View, cycle: timedelta) -> timedelta:
    """What the remaining pods need, if each takes `cycle` from its removal to Ready and nothing blocks."""
    pending = [zone for owner in view.rolled for zone in owner.zones if zone.remaining]
    interval = max((gate.interval for gate in view.spec.gates if not view.rolling_back), default=timedelta(0))
    total = timedelta(0)
    for zone in pending:
        owner, pods = zone.owner, len(zone.remaining)
        soak, spacing = max(owner.member.soak, interval), max(owner.member.delay, interval)
        rounds, rest = divmod(pods - 1, _at_once(view, zone))
        last_removal = max(rounds * (cycle + soak) + rest * spacing, (pods - 1) * spacing)
        between_zones = max(soak, owner.sts.min_ready + view.spec.set_delay)
        total += last_removal + cycle + (owner.sts.min_ready if zone is pending[-1] else between_zones)
    return total


def _eta(view: View, step: Step) -> datetime | None:
    if view.ledger.cycle is None:
        return None
    cycle = timedelta(seconds=view.ledger.cycle)
    start = step.until if isinstance(step, Sleep) else view.now
    if not isinstance(step, Remove):
        for owner in view.rolled:
            soak = owner.member.soak if owner.remaining else owner.sts.min_ready
            ends = [each.entry.removed_at + cycle + soak for each in owner.unsettled if each.entry and each.in_flight]
            start = max(start, min(ends, default=start))
    try:
        work, windows = least_time(view, cycle), () if view.rolling_back else view.spec.windows
        # The last pod's turn has only to begin within a window.
        last_turn = min(work, cycle + max((owner.sts.min_ready for owner in view.rolled), default=timedelta(0)))
        last_removal = None if unknown_zone(windows) else end_of(work - last_turn, windows if work else (), start)
        return last_removal and last_removal + last_turn
    except OverflowError:
        return None
