"""Named reasons not to remove a pod now. A guard returns what to do instead, or None.

A new safety rule is one more function here, and one more name in the lists at the end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from steadyroll.model.amounts import in_pods
from steadyroll.model.durations import format_duration
from steadyroll.model.names import pod_names
from steadyroll.model.questions import ClaimRisk, CreationRefusal
from steadyroll.model.reasons import Reason
from steadyroll.model.snapshot import DisruptionBudget
from steadyroll.model.steps import Pause
from steadyroll.plan.admission import admission_verdict, missing_pod_verdict
from steadyroll.plan.causes import can_be_skipped, cause, is_missing, not_created, see
from steadyroll.plan.deleted_sets import wait_for_deleted_set
from steadyroll.plan.entries import available_at
from steadyroll.plan.gates import gate_verdict
from steadyroll.plan.say import condition, counted, hold, listed, sleep
from steadyroll.plan.view import Answer, Replica, SetView, View
from steadyroll.plan.waiting import down, replacing, wait_for

# The ledger must fit into a Temporal payload and into the Lease's annotation.
MAX_WINDOW = 400


@dataclass(frozen=True)
class Turn:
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


Guard = Callable[[Turn], Answer]


def checkpoint_is_due(turn: Turn) -> Answer:
    """Someone wants a look before more pods are replaced. Fixing a replacement is not one more."""
    view, replica = turn.view, turn.replica
    if replica.attempt or (replica.removal and not replica.serving) or (view.rolling_back and not view.spec.undo):
        return None
    count = view.replaced + len({each.name for each in turn.picked} | {each.pod for each in view.ledger.attempts})
    total = sum(len(each.replicas) for each in view.targeted)
    reached = [
        str(mark)
        for mark in view.spec.pause_after
        if mark != "set" and count >= max(1, in_pods(mark, total, round_up=True))
    ]
    if "set" in view.spec.pause_after:
        reached += [f"set {each.name}" for each in turn.other_sets if each.book.replaced and not each.remaining]
    if not (due := tuple(mark for mark in reached if mark not in view.ledger.checkpoints)):
        return None
    # A pod that needs a repair, its own or a lower one's, would never be back: the checkpoint holds repairs too.
    for each in view.rolled:
        if flying := suspects(each):
            return wait_for(view, each, flying, last=True)
    message = f"Checkpoint {listed(due)} is reached, with {counted(view.replaced)} replaced."
    return Pause(reason=Reason.CHECKPOINT, message=message, checkpoints=due)


def sibling_is_down(turn: Turn) -> Answer:
    """Zones replicate each other, so only one may be degraded. Maintenance is no excuse here."""
    view = turn.view
    for other in turn.other_sets:
        replicas = [each for each in other.unsettled if not (each.serving or each.in_flight)]
        if replica := next(iter(replicas + [each for each in other.leaving if each.pod]), None):
            known = not_created(view, other, replica) if is_missing(other, replica) else None
            return hold(
                Reason.OTHER_SET_UNAVAILABLE,
                f"{down(other, replica)}; {turn.owner.name} rolls once all of {other.name} is available. "
                "Maintenance does not lift this: bring the pod back, or take its set out of the group."
                + (f" {known.message}" if known else f"{cause(view, replica)} {see(view, replica)}"),
            )
    busy = (wait_for(view, other, pods) for other in turn.other_sets if (pods := other.unsettled + other.leaving))
    return next(busy, None)


def sibling_is_deleted(turn: Turn) -> Answer:
    """What cannot be seen counts as down."""
    view = turn.view
    return wait_for_deleted_set(view.deleted[0], view.ledger, view.scope) if view.deleted else None


def former_set_soaks(turn: Turn) -> Answer:
    """`setDelay` counts from when the set that was rolled last became wholly available."""
    view = turn.view
    rolled = [(each.book.ready_at, each) for each in view.sets if each.book.ready_at]
    if not view.spec.set_delay or not rolled:
        return None
    ready_at, former = max(rolled, key=lambda each: each[0])
    if former is turn.owner or turn.owner.unsettled:
        return None
    stamps = [available_at(pod, former.sts) or pod.transition for pod in former.member.pods.values()]
    until = max(ready_at + former.sts.min_ready, *filter(None, stamps), ready_at) + view.spec.set_delay
    if view.now >= until:
        return None
    message = f"{former.name} soaks for {format_duration(view.spec.set_delay)} (setDelay) before {turn.owner.name}."
    return sleep(Reason.SET_DELAY, message, until)


def others_go_first(turn: Turn) -> Answer:
    """A pod in `last` goes only when the rest of its set is done."""
    if turn.replica.name not in pod_names(turn.view.spec.last, turn.view.spec.name):
        return None
    others = [each for each in turn.others if not each.excused]
    return wait_for(turn.view, turn.owner, others) if others else None


def budget_is_spent(turn: Turn) -> Answer:
    """Counting this pod once, at most `maxUnavailable` may be down or hold a slot."""
    counts_maintenance = turn.view.spec.maintenance_spends_budget
    spending = [
        each
        for each in turn.others
        if each.attempt or not each.in_maintenance or (counts_maintenance and not each.available)
    ]
    if len(spending) < min(turn.owner.member.budget, MAX_WINDOW):
        return None
    return wait_for(turn.view, turn.owner, spending)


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


def revision_is_unproven(turn: Turn) -> Answer:
    """Repairs skip the budget, so they need their own limit: the target revision may be the fault."""
    own = {each.name for each in (*suspects(turn.owner), *turn.picked)} - {turn.replica.name}
    elsewhere = [each.name for other in turn.other_sets for each in suspects(other)]
    elsewhere += [each.pod for each in turn.view.ledger.entries if each.set_name in turn.view.deleted]
    if len(own) < min(turn.owner.member.budget, MAX_WINDOW) and not elsewhere:
        return None
    name = turn.replica.name
    return hold(
        Reason.WAITING_FOR_POD,
        f"{replacing(elsewhere or sorted(own))} {name} is broken too, and waits in case the new revision is the fault. "
        f"To replace it now: kubectl delete pod {name} -n {turn.view.spec.namespace}",
    )


def would_not_be_recreated(turn: Turn) -> Answer:
    """Under OrderedReady, Kubernetes creates no pod above one that is down."""
    view, owner, replica = turn.view, turn.owner, turn.replica
    if not owner.sts.ordered:
        return None
    below = owner.blockers(replica) + [each for each in turn.picked if each.ordinal < replica.ordinal]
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
    if strangers := [each for each in below if not each.in_maintenance]:
        skip = ", or put it in maintenance" * can_be_skipped(owner, strangers[0])
        below, way = strangers, f"Bring {strangers[0].name} back{skip}."
    elif not view.spec.create_blocked_pods:
        way = f"Bring {below[0].name} back, or start a rollout with createBlockedPods."
    elif refusal := view.snapshot.ask(CreationRefusal(replica.name, owner.sts.uid, owner.revision_for(replica))):
        way = (
            f"steadyroll could not create it either: {refusal.rstrip('.')}. Clear that, or bring {below[0].name} back."
        )
    else:
        return None
    return hold(
        Reason.WOULD_NOT_BE_RECREATED,
        f"{replica.name} stays, since under OrderedReady Kubernetes would not recreate it while {below[0].name} is "
        f"{condition(below[0].pod)}. {way}",
    )


def another_pod_is_missing(turn: Turn) -> Answer:
    """Whatever keeps Kubernetes from creating one pod may keep it from creating the next."""
    # steadyroll creates such a pod itself.
    if turn.owner.blocked_by_maintenance(turn.replica):
        return None
    return missing_pod_verdict(turn.view, turn.owner, turn.replica)


def replacement_would_be_refused(turn: Turn) -> Answer:
    """Admission can change at any time, so each batch needs its own evidence."""
    # `would_not_be_recreated` has made the dry run of such a pod.
    if turn.owner.blocked_by_maintenance(turn.replica):
        return None
    return admission_verdict(turn.view, turn.owner, turn.replica, turn.picked)


def claim_would_be_lost(turn: Turn) -> Answer:
    """A claim that a pod owns, or that only its finalizer keeps, goes with the pod."""
    claims = [f"{template}-{turn.replica.name}" for template in turn.owner.sts.claim_templates]
    for claim, risk in zip(claims, turn.view.snapshot.ask_all(map(ClaimRisk, claims)), strict=True):
        if risk:
            return hold(
                Reason.CLAIM_AT_RISK,
                f"{turn.replica.name} stays, since its claim {claim} {risk} and the data would go with the pod. "
                "Save the data and delete the pod yourself, or put it in maintenance.",
            )
    return None


def removals_are_too_close(turn: Turn) -> Answer:
    """Two removals of serving pods are at least the delay apart, however wide the budget."""
    owner, delay = turn.owner, turn.owner.member.delay
    if not delay:
        return None
    # An attempt that may yet land counts from the last moment at which it can.
    times = [each.attempt.lands_by for each in turn.others if each.attempt and each.attempt.serving]
    times += filter(None, [owner.book.removed_at, turn.view.now if turn.picked else None])
    if not times or turn.view.now >= max(times) + delay:
        return None
    message = f"Removals are {format_duration(delay)} apart (the delay); {turn.replica.name} is next."
    return sleep(Reason.DELAY, message, max(times) + delay)


def gate_is_shut(turn: Turn) -> Answer:
    """One reading vouches for one removal."""
    if not turn.view.spec.gates or turn.view.rolling_back:
        return None
    if turn.picked:
        return hold(Reason.GATE_INTERVAL, "The gates are read before each removal.")
    return gate_verdict(turn.view, turn.replica.name)


def budgets_over(view: View, replica: Replica) -> list[DisruptionBudget]:
    evicts = view.spec.removal == "evict"
    return [budget for budget in view.snapshot.budgets if evicts and replica.pod and budget.covers(replica.pod)]


def disruption_budget_is_spent(turn: Turn) -> Answer:
    """Spares the API server evictions that it would refuse. With nothing in flight, one is tried, for its answer."""
    flying = [each.name for each in turn.owner.unsettled if each.in_flight and each is not turn.replica]
    for budget in budgets_over(turn.view, turn.replica):
        if len(turn.picked) >= budget.allowed and (flying or turn.picked):
            message = f"{replacing(flying)} PodDisruptionBudget {budget.name} allows no more at once."
            return hold(Reason.WAITING_FOR_DISRUPTION_BUDGET, message)
    return None


REMOVAL_GUARDS: tuple[Guard, ...] = (
    checkpoint_is_due,
    sibling_is_deleted,
    sibling_is_down,
    former_set_soaks,
    others_go_first,
    budget_is_spent,
    would_not_be_recreated,
    another_pod_is_missing,
    claim_would_be_lost,
    removals_are_too_close,
    disruption_budget_is_spent,
    replacement_would_be_refused,
    gate_is_shut,
)
REPAIR_GUARDS: tuple[Guard, ...] = (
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
    gate_is_shut,
)
