"""Named reasons not to remove a pod now. A guard returns what to do instead, or None.

A new safety rule is one more function here, and one more name in the lists at the end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from steadyroll.core import permissions
from steadyroll.core.lookups import CanI
from steadyroll.core.messages import counted, hold, listed, sleep
from steadyroll.core.steps import Pause
from steadyroll.model.amounts import in_pods
from steadyroll.model.durations import format_duration
from steadyroll.model.names import pod_names
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import ClaimRisk, CreationRefusal
from steadyroll.statefulset.plan.admission import wait_for_admission, wait_for_missing_pods
from steadyroll.statefulset.plan.checks import failing_in_maintenance
from steadyroll.statefulset.plan.explain.causes import can_be_skipped, cause, condition, is_missing, not_created, see
from steadyroll.statefulset.plan.explain.waiting import down, replacing, wait_for
from steadyroll.statefulset.plan.gates import wait_for_gates
from steadyroll.statefulset.plan.observe.deleted_sets import wait_for_deleted_set
from steadyroll.statefulset.plan.observe.entries import available_at
from steadyroll.statefulset.plan.observe.view import Replica, SetView, StageResult, View
from steadyroll.statefulset.snapshot import PodDisruptionBudget

# The ledger must fit into a Temporal payload and into the Lease's annotation.
MAX_WINDOW = 400


@dataclass(frozen=True)
class Candidate:
    """One pod whose removal is being considered."""

    view: View
    owner: SetView
    replica: Replica
    # Already chosen for the same step.
    picked: Sequence[Replica]

    @property
    def other_sets(self) -> list[SetView]:
        return [each for each in self.view.sets if each is not self.owner]

    @property
    def others(self) -> list[Replica]:
        """The set's other pods that are unsettled, leaving, or picked."""
        unsettled = [each for each in (*self.owner.unsettled, *self.owner.leaving) if each is not self.replica]
        return unsettled + [each for each in self.picked if not each.unsettled]

    @property
    def spending(self) -> list[Replica]:
        """Those of `others` that count against `maxUnavailable`."""
        counts_maintenance = self.view.spec.maintenance_spends_budget
        return [
            each
            for each in self.others
            if each.attempt or not each.in_maintenance or (counts_maintenance and not each.available)
        ]


Guard = Callable[[Candidate], StageResult]


def checkpoint_is_due(candidate: Candidate) -> StageResult:
    """Someone wants to check before more pods are replaced. Repairing a replacement does not count."""
    view, replica = candidate.view, candidate.replica
    if replica.attempt or (replica.own_entry and not replica.serving) or (view.rolling_back and not view.spec.undo):
        return None
    count = view.replaced + len({each.name for each in candidate.picked} | {each.pod for each in view.ledger.attempts})
    total = sum(len(each.replicas) for each in view.targeted)
    reached = [
        str(checkpoint)
        for checkpoint in view.spec.pause_after
        if checkpoint not in ("set", "followers") and count >= max(1, in_pods(checkpoint, total, round_up=True))
    ]
    if "set" in view.spec.pause_after:
        reached += [
            f"set {each.name}"
            for each in candidate.other_sets
            if each.set_ledger.replaced and not view.followers_left(each)
        ]
    if "followers" in view.spec.pause_after and replica.name == view.ledger.leader and not candidate.picked:
        reached += ["followers"] * (not any(map(view.followers_left, view.rolled)))
    if not (due := tuple(checkpoint for checkpoint in reached if checkpoint not in view.ledger.checkpoints)):
        return None
    # A checkpoint holds repairs too, so it must not wait for a pod that cannot return without one.
    for each in view.rolled:
        if in_flight := suspects(each):
            return wait_for(view, each, in_flight, last=True)
    message = f"Checkpoint {listed(due)} is reached, with {counted(view.replaced)} replaced."
    return Pause(reason=Reason.CHECKPOINT, message=message, checkpoints=due)


def sibling_is_down(candidate: Candidate) -> StageResult:
    """Zones replicate each other, so only one may be degraded. Maintenance is no excuse here."""
    view = candidate.view
    for other in candidate.other_sets:
        replicas = [each for each in other.unsettled if not (each.serving or each.in_flight)]
        if replica := next(iter(replicas + [each for each in other.leaving if each.pod]), None):
            known = not_created(view, other, replica) if is_missing(other, replica) else None
            return hold(
                Reason.OTHER_SET_UNAVAILABLE,
                f"{down(other, replica)}; {candidate.owner.name} rolls once all of {other.name} is available. "
                "Maintenance does not lift this: bring the pod back, or take its set out of the group."
                + (f" {known.message}" if known else f"{cause(view, replica)} {see(view, replica)}"),
            )
    busy = (wait_for(view, other, pods) for other in candidate.other_sets if (pods := other.unsettled + other.leaving))
    return next(busy, None)


def sibling_is_deleted(candidate: Candidate) -> StageResult:
    """Its pods count as down, and its `steadyroll/spec` may have put this pod in maintenance."""
    view, replica = candidate.view, candidate.replica
    # The rollout repairs its own replacement, unless one in the deleted set may be failing too.
    if replica.own_entry and not replica.serving and all(e.set_name not in view.deleted for e in view.ledger.entries):
        return None
    return wait_for_deleted_set(view.deleted[0], view.ledger, view.scope) if view.deleted else None


def former_set_soaks(candidate: Candidate) -> StageResult:
    """`setDelay` counts from when the set that was rolled last became wholly available."""
    view = candidate.view
    rolled = [(each.set_ledger.ready_at, each) for each in view.sets if each.set_ledger.ready_at]
    if not view.spec.set_delay or not rolled:
        return None
    ready_at, former = max(rolled, key=lambda each: each[0])
    if former is candidate.owner or candidate.owner.unsettled:
        return None
    stamps = [available_at(pod, former.sts) or pod.transition for pod in former.member.pods.values()]
    until = max(ready_at + former.sts.min_ready, *filter(None, stamps), ready_at) + view.spec.set_delay
    if view.now >= until:
        return None
    message = (
        f"{former.name} soaks for {format_duration(view.spec.set_delay)} (setDelay) before {candidate.owner.name}."
    )
    return sleep(Reason.SET_DELAY, message, until)


def others_go_first(candidate: Candidate) -> StageResult:
    """A pod in `last` goes only when the rest of its set is done."""
    if candidate.replica.name not in pod_names(candidate.view.spec.last, candidate.view.spec.name):
        return None
    others = [each for each in candidate.others if not each.excused]
    return wait_for(candidate.view, candidate.owner, others) if others else None


def leader_goes_alone(candidate: Candidate) -> StageResult:
    """It is last in the order. Here it also waits until no slot is held."""
    if candidate.replica.name != candidate.view.ledger.leader:
        return None
    others = [each for each in candidate.others if not each.excused]
    return wait_for(candidate.view, candidate.owner, others) if others else None


def max_unavailable_is_reached(candidate: Candidate) -> StageResult:
    """Counting this pod once, at most `maxUnavailable` may be down or hold a slot."""
    spending = candidate.spending
    if len(spending) < min(candidate.owner.member.max_unavailable, MAX_WINDOW):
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
    owner = candidate.owner
    if not (failures := failing_in_maintenance(candidate.view)):
        return None
    spending = {each.name for each in candidate.spending} | {each.pod.name for each in failures}
    elsewhere = [each for each in failures if each.member is not owner.member]
    if not elsewhere and len(spending) < owner.member.max_unavailable:
        return None
    failure = (elsewhere or failures)[0]
    return hold(
        Reason.CHECK_FAILING,
        f"{candidate.replica.name} stays, since {failure}. That pod is in maintenance, but maintenanceSpendsBudget "
        f"counts it as down. Bring it back{', or raise maxUnavailable' * (not elsewhere)}.",
        candidate.view.now + failure.check.interval,
    )


def suspects(owner: SetView) -> list[Replica]:
    """Removals that have yet to show that the target revision works."""

    def suspect(replica: Replica) -> bool:
        if replica.attempt or not replica.in_flight:
            return replica.in_flight
        if replica.pod and not replica.pod.terminating:
            return not replica.outdated
        # A pod that a broken one keeps from being recreated says nothing about the revision.
        return not any(each.outdated and not each.serving and not each.excused for each in owner.blockers(replica))

    return [replica for replica in owner.unsettled if suspect(replica)]


def revision_is_unproven(candidate: Candidate) -> StageResult:
    """Repairs ignore maxUnavailable, so they need their own limit: the target revision may be the fault."""
    own = {each.name for each in (*suspects(candidate.owner), *candidate.picked)} - {candidate.replica.name}
    elsewhere = [each.name for other in candidate.other_sets for each in suspects(other)]
    if len(own) < min(candidate.owner.member.max_unavailable, MAX_WINDOW) and not elsewhere:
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
    sibling_is_deleted,
    sibling_is_down,
    former_set_soaks,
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
    sibling_is_down,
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
    sibling_is_deleted,
    sibling_is_down,
    claim_would_be_lost,
    removals_are_too_close,
    gate_is_failing,
)
