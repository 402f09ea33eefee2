"""Named reasons not to remove a pod now. A guard returns what to do instead, or None.

A new safety rule is one more function here, and one more name in the lists at the end.
"""

from steadyroll.core import permissions
from steadyroll.core.lookups import CanI
from steadyroll.core.messages import hold, listed, sleep
from steadyroll.core.windows import wait_for_window
from steadyroll.model.durations import format_duration
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import ClaimRisk, CreationRefusal
from steadyroll.statefulset.plan.admission import wait_for_admission, wait_for_missing_pods
from steadyroll.statefulset.plan.candidate import Candidate, Guard, suspects
from steadyroll.statefulset.plan.checkpoints import checkpoint_is_due
from steadyroll.statefulset.plan.checks import failing_in_maintenance
from steadyroll.statefulset.plan.explain.causes import can_be_skipped, condition, is_missing, not_created
from steadyroll.statefulset.plan.explain.waiting import replacing, wait_for
from steadyroll.statefulset.plan.gates import wait_for_gates
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.plan.zones import (
    former_zone_soaks,
    other_zone_is_down,
    sibling_is_deleted,
    zones_cannot_be_read,
)
from steadyroll.statefulset.snapshot import PodDisruptionBudget

# In one zone, whatever `maxUnavailable` is. The ledger must fit into a Temporal payload and onto the Lease.
MAX_SLOTS = 400


def window_is_closed(candidate: Candidate) -> StageResult:
    """A turn that has begun is finished. A drained pod does not come here, and a handover gets `readyTimeout`."""
    view, name = candidate.view, candidate.replica.name
    if not view.spec.windows or view.rolling_back:
        return None
    tries, timeout = view.ledger.tries_of("stepDown", name), view.spec.ready_timeout
    handover = view.state.call_on(name) or tries
    if handover and handover.hook == "stepDown" and view.now < handover.since + timeout:
        return None
    closed = wait_for_window(view.spec.windows, view.now, f"{name} stays")
    if closed and tries and not tries.handed_over:
        late = f"{name} has not handed over within {format_duration(timeout)} (readyTimeout)."
        return hold(
            Reason.STEP_DOWN_TIMEOUT, f"{late} Correct stepDown before the next try. {closed.message}", closed.until
        )
    return closed


def others_go_first(candidate: Candidate) -> StageResult:
    """A pod in `last` goes only when the rest of its set is done."""
    if candidate.replica.name not in candidate.view.last:
        return None
    return _wait_for_the_rest(candidate)


def leader_goes_alone(candidate: Candidate) -> StageResult:
    """It is last in the order. Here it also waits until no slot is held."""
    if candidate.replica.name != candidate.view.ledger.leader:
        return None
    return _wait_for_the_rest(candidate)


def _wait_for_the_rest(candidate: Candidate) -> StageResult:
    others = [each for each in candidate.others if not each.excused]
    return wait_for(candidate.view, candidate.owner, others) if others else None


def max_unavailable_is_reached(candidate: Candidate) -> StageResult:
    """Counting this pod once, at most `maxUnavailable` may be down or hold a slot."""
    spending = candidate.spending
    if len(spending) < min(candidate.zone.max_unavailable, MAX_SLOTS):
        return None
    return wait_for(candidate.view, candidate.owner, spending)


def former_pod_is_still_there(candidate: Candidate) -> StageResult:
    """The answer to a check with `pods: next` holds only if it takes every earlier removal into account."""
    if not any(check.pods == "next" for check in candidate.owner.member.actions.checks):
        return None
    going = [each for each in candidate.others if each.attempt or (each.entry and each.pod and each.pod.terminating)]
    going = [each for each in going if each.attempt or not each.in_maintenance] + list(candidate.picked)
    if not going:
        return None
    message = f"{candidate.replica.name} is asked its check once {listed([each.name for each in going])} is gone."
    return hold(Reason.WAITING_FOR_POD, message)


def pod_in_maintenance_fails_a_check(candidate: Candidate) -> StageResult:
    """It counts as down then, like one that is not Ready."""
    if not (failures := failing_in_maintenance(candidate.view)):
        return None
    spending = {each.name for each in candidate.spending} | {each.pod.name for each in failures}
    here = {each.name for each in candidate.zone.replicas}
    elsewhere = [each for each in failures if each.pod.name not in here]
    if not elsewhere and len(spending) < candidate.zone.max_unavailable:
        return None
    failure = (elsewhere or failures)[0]
    return hold(
        Reason.CHECK_FAILING,
        f"{candidate.replica.name} stays, since {failure}. That pod is in maintenance, but maintenanceSpendsBudget "
        f"counts it as down. Bring it back{', or raise maxUnavailable' * (not elsewhere)}.",
        candidate.view.now + failure.check.interval,
    )


def revision_is_unproven(candidate: Candidate) -> StageResult:
    """Repairs ignore maxUnavailable, so they need their own limit: the target revision may be the fault."""
    own = {each.name for each in (*suspects(candidate.zone), *candidate.picked)} - {candidate.replica.name}
    elsewhere = [each.name for other in candidate.other_zones for each in suspects(other)]
    if len(own) < min(candidate.zone.max_unavailable, MAX_SLOTS) and not elsewhere:
        return None
    name = candidate.replica.name
    return hold(
        Reason.WAITING_FOR_POD,
        f"{replacing(elsewhere or sorted(own))} {name} is broken too, and waits in case the new revision is the fault. "
        f"To replace it now: kubectl delete pod {name} -n {candidate.view.spec.namespace}",
    )


def would_not_be_recreated(candidate: Candidate) -> StageResult:
    """Under OrderedReady, Kubernetes creates no pod above one that is down."""
    view, owner, replica = candidate.view, candidate.owner, candidate.replica
    if not owner.sts.ordered:
        return None
    below = owner.blockers(replica) + [each for each in candidate.picked if each.ordinal < replica.ordinal]
    # Taking this one down would also strand a higher pod that is still to come back.
    stranded = [
        each
        for each in owner.unsettled
        if replica.serving
        and each.ordinal > replica.ordinal
        and each.in_flight
        and not (each.entry and each.entry.successor)
    ]
    if own := [each for each in below if each.in_flight or (each.serving and not each.in_maintenance)] + stranded:
        return wait_for(view, owner, own, last=True)
    if not below:
        return None
    if down_anyway := [each for each in below if not each.in_maintenance]:
        skip = ", or put it in maintenance" * can_be_skipped(owner, down_anyway[0])
        below, way = down_anyway, f"Bring {down_anyway[0].name} back{skip}."
    elif not view.spec.create_blocked_pods:
        way = f"Bring {below[0].name} back, or start a rollout with createBlockedPods."
    elif refusal := view.snapshot.lookup(CreationRefusal(replica.name, owner.sts.uid, owner.revision_for(replica))):
        way = (
            f"steadyroll could not create it either: {refusal.rstrip('.')}. Clear that, or bring {below[0].name} back."
        )
    else:
        return None
    if is_missing(owner, below[0]) and (known := not_created(view, owner, below[0])):
        way += f" {known.message}"
    return hold(
        Reason.WOULD_NOT_BE_RECREATED,
        f"{replica.name} stays, since under OrderedReady Kubernetes would not recreate it while {below[0].name} is "
        f"{condition(below[0].pod)}. {way}",
    )


def another_pod_is_missing(candidate: Candidate) -> StageResult:
    """Whatever keeps Kubernetes from creating one pod may keep it from creating the next."""
    # steadyroll creates such a pod itself.
    if candidate.owner.blocked_by_maintenance(candidate.replica):
        return None
    return wait_for_missing_pods(candidate.view, candidate.owner, candidate.replica)


def replacement_would_be_refused(candidate: Candidate) -> StageResult:
    """Admission can change at any time, so each batch needs its own evidence."""
    # `would_not_be_recreated` has made the dry run of such a pod.
    if candidate.owner.blocked_by_maintenance(candidate.replica):
        return None
    return wait_for_admission(candidate.view, candidate.owner, candidate.replica, candidate.picked)


def claim_would_be_lost(candidate: Candidate) -> StageResult:
    """A claim that a pod owns, or that only its finalizer keeps, goes with the pod."""
    claims = [f"{template}-{candidate.replica.name}" for template in candidate.owner.sts.claim_templates]
    for claim, risk in zip(claims, candidate.view.snapshot.lookup_all(map(ClaimRisk, claims)), strict=True):
        if risk:
            return hold(
                Reason.CLAIM_AT_RISK,
                f"{candidate.replica.name} stays, since its claim {claim} {risk} and the data would go with the pod. "
                "Save the data and delete the pod yourself, or put it in maintenance.",
            )
    return None


def removals_are_too_close(candidate: Candidate) -> StageResult:
    """Two removals of serving pods are at least the delay apart, however large maxUnavailable is."""
    owner, delay = candidate.owner, candidate.owner.member.delay
    if not delay:
        return None
    # An attempt that may yet land counts from the last moment at which it can.
    times = [each.attempt.lands_by for each in candidate.others if each.attempt and each.attempt.serving]
    times += filter(None, [owner.set_ledger.removed_at, candidate.view.now if candidate.picked else None])
    if not times or candidate.view.now >= max(times) + delay:
        return None
    message = f"Removals are {format_duration(delay)} apart (the delay); {candidate.replica.name} is next."
    return sleep(Reason.DELAY, message, max(times) + delay)


def gate_is_failing(candidate: Candidate) -> StageResult:
    """Each removal needs its own reading."""
    if not candidate.view.spec.gates or candidate.view.rolling_back:
        return None
    if candidate.picked:
        return hold(Reason.GATE_INTERVAL, "The gates are read before each removal.")
    return wait_for_gates(candidate.view, candidate.replica.name)


def pdbs_over(view: View, replica: Replica) -> list[PodDisruptionBudget]:
    evicts = view.spec.removal == "evict"
    return [pdb for pdb in view.snapshot.pdbs if evicts and replica.pod and pdb.covers(replica.pod)]


def pdb_allows_no_more(candidate: Candidate) -> StageResult:
    """Sends no eviction that a budget would refuse, except one while nothing is in flight, to learn the reason."""
    in_flight = [each.name for each in candidate.owner.unsettled if each.in_flight and each is not candidate.replica]
    for pdb in pdbs_over(candidate.view, candidate.replica):
        if len(candidate.picked) >= pdb.allowed and (in_flight or candidate.picked):
            message = f"{replacing(in_flight)} PodDisruptionBudget {pdb.name} allows no more at once."
            return hold(Reason.WAITING_FOR_DISRUPTION_BUDGET, message)
    return None


def pdbs_are_unknown(candidate: Candidate) -> StageResult:
    """A dry run reserves nothing, so without the budgets only one pod is drained at a time."""
    view = candidate.view
    drains = candidate.picked and candidate.owner.member.actions.hooks.before and view.spec.removal == "evict"
    if drains and not view.snapshot.lookup(CanI(permissions.REPORT.permissions[0])):
        return hold(Reason.WAITING_FOR_DISRUPTION_BUDGET, "Only one pod is drained at a time.")
    return None


REMOVAL_GUARDS: tuple[Guard, ...] = (
    checkpoint_is_due,
    window_is_closed,
    sibling_is_deleted,
    zones_cannot_be_read,
    other_zone_is_down,
    former_zone_soaks,
    others_go_first,
    leader_goes_alone,
    max_unavailable_is_reached,
    former_pod_is_still_there,
    would_not_be_recreated,
    another_pod_is_missing,
    claim_would_be_lost,
    removals_are_too_close,
    pdb_allows_no_more,
    pdbs_are_unknown,
    replacement_would_be_refused,
    gate_is_failing,
    pod_in_maintenance_fails_a_check,
)
# After `before`. A drain may fail a gate or a check, and uses up a PodDisruptionBudget if it makes the pod unready.
DRAINED_GUARDS: tuple[Guard, ...] = (
    sibling_is_deleted,
    zones_cannot_be_read,
    other_zone_is_down,
    max_unavailable_is_reached,
    would_not_be_recreated,
    another_pod_is_missing,
    claim_would_be_lost,
    removals_are_too_close,
    replacement_would_be_refused,
)
# For a pod that fails a check in a rollback.
FAILING_GUARDS: tuple[Guard, ...] = (checkpoint_is_due, leader_goes_alone, *DRAINED_GUARDS, pdb_allows_no_more)
REPAIR_GUARDS: tuple[Guard, ...] = (
    sibling_is_deleted,
    revision_is_unproven,
    checkpoint_is_due,
    would_not_be_recreated,
    another_pod_is_missing,
    claim_would_be_lost,
    replacement_would_be_refused,
)
SCALE_DOWN_GUARDS: tuple[Guard, ...] = (
    window_is_closed,
    sibling_is_deleted,
    zones_cannot_be_read,
    other_zone_is_down,
    claim_would_be_lost,
    removals_are_too_close,
    gate_is_failing,
)
