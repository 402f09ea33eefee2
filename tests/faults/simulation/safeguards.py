"""Takes a safeguard away, by patching from outside, and gives a schedule that needs it."""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from unittest.mock import AsyncMock, patch

from steadyroll.activities.context import ActivityContext
from steadyroll.activities.statefulset import delete_pods
from steadyroll.activities.statefulset.wait_until_ready import SetSnapshots
from steadyroll.backends import lookups
from steadyroll.core.rest import HEARTBEAT_TIMEOUT_AT_REST
from steadyroll.kube import pods
from steadyroll.kube.kinds import PODS
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.plan import after, checkpoints, guards, planner, refusals, turn, zones
from steadyroll.statefulset.plan.leader import wait_for_leader
from steadyroll.statefulset.plan.lease_record import adopt
from steadyroll.statefulset.plan.observe import zones as observed_zones
from steadyroll.statefulset.plan.observe.scope import Member
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.plan.stages import remove
from steadyroll.statefulset.plan.stages.lease import take_lease
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import Remove
from tests.faults.simulation.schedule import Move, Schedule, Setup


@dataclass(frozen=True)
class Safeguard:
    taken_away: Callable
    promise: str
    schedule: Schedule


def _no_ledger():
    return patch.object(Ledger, "attempted", lambda ledger, *_: ledger)


def _no_fresh_read():
    async def as_planned(context, request, *_):
        return request.state.ledger, list(request.step.pods)

    return patch.object(delete_pods, "plan_again", as_planned)


def _no_uid_precondition():
    async def by_name(api, namespace, pod, how):
        await api.request("DELETE", PODS.path(namespace, pod.pod), {})

    return patch.object(delete_pods, "remove_pod", by_name)


def _no_deadline():
    return patch.object(ActivityContext, "check_deadline", lambda *_: None)


def _no_confirmation():
    return patch.object(ActivityContext, "confirm", AsyncMock())


def _no_adoption():
    return patch("steadyroll.statefulset.plan.stages.lease.adopt", lambda view, ledger, record: ledger)


@contextmanager
def _no_lease():
    stages = tuple(stage for stage in planner.STAGES if stage is not take_lease)
    with (
        patch.multiple(planner, STAGES=stages, held_by=lambda *_: True),
        patch.multiple(delete_pods, put_lease=AsyncMock(), held_by=lambda *_: True),
    ):
        yield


@contextmanager
def _no_claim_check():
    """The dry run of a replacement looks at its claims too."""
    with patch.object(lookups, "claim_risk", lambda _: None), patch.object(pods, "claim_risk", lambda _: None):
        yield


def _no_maintenance():
    return patch.object(State, "with_maintenance", lambda state, *_: state)


def _no_checks():
    return patch.object(turn, "wait_for_checks", lambda *_: None)


def _no_handover():
    return patch.object(turn, "hand_over", lambda *_: None)


def _no_second_reading():
    def trusting(view):
        return None if view.snapshot.answered else wait_for_leader(view)

    return patch.object(turn, "wait_for_leader", trusting)


def _no_drain_on_the_lease():
    return patch(
        "steadyroll.statefulset.plan.stages.lease.adopt",
        lambda view, ledger, record: adopt(view, ledger, record.but(drains=())),
    )


def _no_guard(guard):
    return patch.object(remove, "REMOVAL_GUARDS", tuple(each for each in remove.REMOVAL_GUARDS if each is not guard))


def _no_memory_of_zones():
    observed = observed_zones._observed

    def afresh(ledger, member, *others):
        return observed(ledger.with_set(member.name, zones=None), member, *others)

    return patch.object(observed_zones, "_observed", afresh)


def _no_before():
    return patch.object(turn, "_drain", lambda *_: None)


def _no_after():
    return patch.object(after, "_runnable", lambda _: ())


def _no_leader_last():
    in_order = remove.pods_in_order

    def by_ordinal(view, among):
        return sorted(in_order(view, among), key=lambda replica: -replica.ordinal)

    return patch.object(remove, "pods_in_order", by_ordinal)


def _no_last():
    return patch.object(View, "last", property(lambda _: {}))


@contextmanager
def _no_quick_failover():
    def at_rest(_):
        return HEARTBEAT_TIMEOUT_AT_REST

    with (
        patch("steadyroll.activities.wait_loop.heartbeat_timeout_when_quiet", at_rest),
        patch("steadyroll.workflows.base.heartbeat_timeout_when_quiet", at_rest),
    ):
        yield


def _no_waking():
    return patch.object(SetSnapshots, "_on_set", lambda *_: None)


@contextmanager
def _no_retry_after_a_change():
    with (
        patch.object(planner, "repeats", lambda step, _: isinstance(step, Remove)),
        patch.object(refusals, "_is_sure_to_be_refused", lambda *_: True),
    ):
        yield


def _no_choice():
    return patch.object(Member, "chooses", lambda *_: True)


def _schedule(setup, *moves):
    return Schedule(setup, moves)


SAFEGUARDS = {
    "ledger": Safeguard(
        _no_ledger,
        "budget",
        _schedule(
            Setup(maintenance=("a-2",), boot=3),
            Move("land_late", 2, at="remove"),
            Move("remove_maintenance", "a-2", at="remove"),
        ),
    ),
    "fresh read": Safeguard(
        _no_fresh_read,
        "budget",
        _schedule(Setup(), Move("evict", "a-0", at="plan")),
    ),
    "UID precondition": Safeguard(
        _no_uid_precondition,
        "updated",
        _schedule(Setup(), Move("slow_request", 4, at="remove"), Move("evict", "a-2", at="remove")),
    ),
    # Each step is within its timeout, but together they outlast the time for which the ledger keeps the attempt.
    "deadline": Safeguard(
        _no_deadline,
        "paused",
        _schedule(
            Setup(),
            Move("slow_request", 9.5, at="plan"),
            Move("slow_reply", 9.5, at="read"),
            Move("land_late", 29, at="remove"),
            Move("pause", at="read"),
        ),
    ),
    # A worker that is frozen before it begins cannot tell the time, so its deadline does not help.
    "confirmation": Safeguard(
        _no_confirmation,
        "paused",
        _schedule(Setup(workers=2), Move("freeze", 50, at="begin"), Move("pause", at="begin")),
    ),
    "Lease": Safeguard(
        _no_lease,
        "delay",
        _schedule(Setup(delay=8), Move("start", after=2)),
    ),
    "the Lease's record": Safeguard(
        _no_adoption,
        "delay",
        _schedule(Setup(delay=8), Move("terminate", after=2), Move("start", after=2.1)),
    ),
    "claim check": Safeguard(
        _no_claim_check,
        "claims",
        _schedule(Setup(claims="Retain"), Move("delete_claim", "a-1")),
    ),
    "maintenance entry": Safeguard(_no_maintenance, "maintenance", _schedule(Setup(maintenance=("a-1",)))),
    "checks": Safeguard(_no_checks, "checks", _schedule(Setup(checks=True, boot=3, delay=5), Move("lag", ("a-0", 28)))),
    "handover": Safeguard(_no_handover, "handover", _schedule(Setup(leader="action", step_down=True))),
    "second reading of the leader": Safeguard(
        _no_second_reading,
        "handover",
        _schedule(Setup(replicas=2, leader="action", step_down=True), Move("elect", at="plan")),
    ),
    "drain on the Lease": Safeguard(
        _no_drain_on_the_lease,
        "after",
        _schedule(Setup(hooks=True), Move("terminate", at="call"), Move("start", "release", at="call", after=1)),
    ),
    "zone guard": Safeguard(
        partial(_no_guard, zones.other_zone_is_down),
        "one zone",
        _schedule(Setup(zones=3, zones_from="nodes", boot=3), Move("flap", "a-1", at="plan")),
    ),
    # A pod with no zone counts against every zone. That is safe, but holds back the rest of its own.
    "memory of a pod's zone": Safeguard(
        _no_memory_of_zones,
        "goes on",
        _schedule(Setup(zones=2, budget=2, delay=1), Move("cordon", ("a-2", 11))),
    ),
    "choice of pods": Safeguard(_no_choice, "only", _schedule(Setup(only=("a-1",)))),
    "window guard": Safeguard(
        partial(_no_guard, guards.window_is_closed),
        "windows",
        _schedule(Setup(windows=((0, 1), (300, 600)), starts_at=59)),
    ),
    "hook before a removal": Safeguard(_no_before, "before", _schedule(Setup(replicas=2, hooks=True))),
    "hook after a removal": Safeguard(_no_after, "after", _schedule(Setup(replicas=1, hooks=True, on_stall="fail"))),
    "leader's place at the end": Safeguard(_no_leader_last, "last", _schedule(Setup(leader="selector"))),
    "leader's place at the end, with a step-down": Safeguard(
        _no_leader_last, "leader last", _schedule(Setup(replicas=2, leader="action", step_down=True))
    ),
    "place of the pods in last": Safeguard(_no_last, "last", _schedule(Setup(last=("a-2",)))),
    "soak between zones": Safeguard(
        partial(_no_guard, zones.former_zone_soaks), "set delay", _schedule(Setup(replicas=2, zones=2, set_delay=4))
    ),
    "checkpoint after a zone": Safeguard(
        partial(_no_guard, checkpoints.checkpoint_is_due),
        "checkpoint",
        _schedule(Setup(replicas=2, zones=2, pause_after_zone=True)),
    ),
    "quick failover while a pod is in flight": Safeguard(
        _no_quick_failover,
        "failover",
        _schedule(
            Setup(replicas=1, stop=2, ready_timeout=60, left_alone=True),
            Move("sicken_next", at="remove"),
            Move("crash", 0.5, at="quiet"),
            Move("heal_all", at="quiet", after=20),
        ),
    ),
    "watch that wakes a rollout at rest": Safeguard(
        _no_waking,
        "goes on",
        _schedule(
            Setup(replicas=2, left_alone=True),
            Move("brake", "a", at="remove"),
            Move("unbrake", "a", at="quiet", after=5),
        ),
    ),
    "new try once a disruption budget changes": Safeguard(
        _no_retry_after_a_change,
        "goes on",
        _schedule(
            Setup(replicas=2, disruption_budget=1, maintenance=("a-0",), sick=("a-0",), left_alone=True),
            Move("heal", "a-0", at="quiet"),
            Move("cancel", at="quiet", after=15),
        ),
    ),
}
