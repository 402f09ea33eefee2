"""One pod's turn, once every guard of `pick` has let it go: the leader, the checks, a dry run, and `before`.

These ask the pods, so they come last, and once for the whole batch.
"""

from steadyroll.core.lease import Drain
from steadyroll.core.lease_rules import lease_change
from steadyroll.statefulset.lookups import EvictionRefusal
from steadyroll.statefulset.plan.calls import call_of, retry_at, run
from steadyroll.statefulset.plan.checks import wait_for_checks
from steadyroll.statefulset.plan.explain.hooks import draining
from steadyroll.statefulset.plan.leader import expiring, hand_over, wait_for_leader, wait_for_step_down
from steadyroll.statefulset.plan.lease_record import record_of
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.plan.refusals import refused_dry_run
from steadyroll.statefulset.steps import Remove


def begin_turn(view: View, owner: SetView, step: Remove) -> StageResult:
    if not view.scope.has_actions:
        return step
    pods = [pod.pod for pod in step.pods]
    leader = next((each for each in owner.remaining if each.name == view.ledger.leader and each.name in pods), None)
    return (
        wait_for_step_down(view)
        or wait_for_leader(view)
        or wait_for_checks(view, pods)
        or (hand_over(view, owner, leader) if leader else None)
        or _drain(view, owner, step)
        or expiring(view, step)
    )


def _drain(view: View, owner: SetView, step: Remove) -> StageResult:
    if (before := owner.member.actions.hooks.before) is None:
        return None
    names = [pod.pod for pod in step.pods]
    shown = draining(view, owner, names)
    tries = filter(None, (view.ledger.tries_of("before", name) for name in names))
    if any(map(view.state.call_on, names)) or any(view.now < retry_at(each) for each in tries):
        return shown
    refusals = view.snapshot.lookup_all(EvictionRefusal(pod.pod, pod.uid, step.removal) for pod in step.pods)
    for pod, refusal in zip(step.pods, refusals, strict=True):
        if refusal:
            return refused_dry_run(view, step.but(pods=(pod,)), refusal)
    return run(view, [call_of(view, "before", before, owner.member.pods[name]) for name in names], shown).but(
        drains=tuple(Drain(**vars(pod), since=view.now, led=pod.pod == view.ledger.leader) for pod in step.pods),
        lease=lease_change(view.lease, record_of(view.ledger, view.me)),
    )
