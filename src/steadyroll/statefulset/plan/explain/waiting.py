"""Says why the rollout waits for some pods, and whether that is its own doing."""

from collections.abc import Sequence

from steadyroll.core.messages import hold, listed, sleep
from steadyroll.core.steps import Hold, Sleep
from steadyroll.model.durations import format_duration
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.explain.causes import (
    can_be_skipped,
    cause,
    cause_of_slowness,
    condition,
    is_missing,
    not_created,
    see,
)
from steadyroll.statefulset.plan.explain.hooks import held_back, undraining
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import View


def wait_for(view: View, owner: SetView, replicas: Sequence[Replica], *, last: bool = False) -> Hold | Sleep:
    """Wait until one of these frees its slot. After the `last` pod, only `minReadySeconds` is left to wait for."""
    timers = [(at, each) for each in replicas if (at := each.available_at if last else each.free_at)]
    if timers:
        until, replica = min(timers, key=lambda timer: timer[0])
        by_delay = replica.holds_slot and not last and owner.member.delay > owner.sts.min_ready
        length, why = (owner.member.delay, "the delay") if by_delay else (owner.sts.min_ready, "minReadySeconds")
        must = "must stay Ready" if replica.ordinal in owner.sts.ordinals else "was scaled away, and keeps its slot"
        return sleep(Reason.DELAY, f"{replica.name} {must} for {format_duration(length)} ({why}).", until)
    if own := [each for each in replicas if each.in_flight and each.ordinal in owner.sts.ordinals]:
        if waiting := next(filter(None, (held_back(view, owner, each) for each in own)), None):
            return waiting
        return hold(Reason.WAITING_FOR_POD, replacing([each.name for each in own]) + cause_of_slowness(view, own))

    replica = replicas[0]
    if replica.drain:
        return undraining(view, owner, replica)
    if replica.pod is None and (blockers := [each for each in owner.blockers(replica) if not each.in_maintenance]):
        # Under OrderedReady, a missing pod only waits for the lower one.
        replica = blockers[0]
    problem = down(owner, replica)
    if others := [each.name for each in replicas if each is not replica]:
        problem += f" (also down: {listed(others)})"
    if replica.in_maintenance:
        way = "It is in maintenance, but maintenanceSpendsBudget counts it: bring it back, or raise maxUnavailable."
        if is_missing(owner, replica) and (known := not_created(view, owner, replica)):
            return hold(Reason.POD_UNAVAILABLE, f"{problem}. {way} {known.message}")
    elif replica.ordinal not in owner.sts.ordinals:
        way = "The rollout goes on once it is gone, or in maintenance."
    elif replica.partitioned:
        way = "It is below the partition, so steadyroll does not replace it. Bring it back, or put it in maintenance."
    elif not replica.chosen:
        way = "It was not chosen (only), so it is not replaced. Bring it back, or cancel and choose it too."
        way += " To go on without it, put it in maintenance." * can_be_skipped(owner, replica)
    elif replica.outdated:
        way = (
            f"It may be recovering, so it is replaced only after {format_duration(view.spec.ready_timeout)} "
            "(readyTimeout). To go on without it, put it in maintenance."
        )
    else:
        way = f"The rollout goes on once it is available{', or in maintenance' * can_be_skipped(owner, replica)}."
    return hold(Reason.POD_UNAVAILABLE, f"{problem}.{cause(view, replica)} {way} {see(view, replica)}")


def down(owner: SetView, replica: Replica) -> str:
    if replica.ordinal in owner.sts.ordinals:
        return f"{replica.name} is {condition(replica.pod)}"
    return f"{replica.name} is {'being removed' if replica.serving else condition(replica.pod)} in a scale-down"


def replacing(names: Sequence[str]) -> str:
    return f"Replacing {listed(names)}: waiting until {'it is' if len(names) == 1 else 'they are'} Ready."
