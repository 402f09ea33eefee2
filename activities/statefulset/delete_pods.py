"""One attempt to remove pods. It is safe to lose, repeat or delay, because it does this:

1. It copies the attempt to the Lease, with a precondition, so a successor knows of it.
2. Meanwhile it reads the cluster again. It then plans again, and keeps only the pods that both plans chose.
   Of the pods, only the leader is asked again. The other answers hold until the deadline, which counts from them.
3. It has Temporal confirm that the attempt is still wanted.
4. It checks the deadline before each request, and sends the pod's UID as a precondition.
"""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from temporalio import activity

from steadyroll.activities.context import ActivityContext, BaseActivity
from steadyroll.core.lease import Removal
from steadyroll.core.lease_rules import held_by
from steadyroll.core.ledger import LANDING
from steadyroll.core.lookups import LeaseNamed
from steadyroll.kube.errors import KubeError, Refused, Stale
from steadyroll.kube.leases import put_lease
from steadyroll.kube.pod_informers import watched_pods
from steadyroll.kube.pods import remove_pod
from steadyroll.kube.refusals import refusal_cause, refusal_of
from steadyroll.kube.statefulsets import read_snapshot
from steadyroll.statefulset.activity_types import DELETE_PODS, DeletePodsInput, Outcome
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.outcomes import landed
from steadyroll.statefulset.plan.admission import expected_lookups
from steadyroll.statefulset.plan.lease_record import record_of
from steadyroll.statefulset.plan.planner import plan
from steadyroll.statefulset.snapshot import Snapshot
from steadyroll.statefulset.steps import Remove

A = TypeVar("A")
B = TypeVar("B")

_AT_ONCE = 20


@activity.defn(name=DELETE_PODS)
class DeletePods(BaseActivity):
    async def __call__(self, request: DeletePodsInput) -> Outcome:
        async with self.context(request.state.spec.namespace, writes=True) as context:
            return await remove_pods(context, request)


async def remove_pods(context: ActivityContext, request: DeletePodsInput) -> Outcome:
    api, step, now = context.clients.api, request.step, context.now()
    ledger, lands_by = request.state.ledger, request.deadline + LANDING
    limit = asyncio.Semaphore(_AT_ONCE)

    async def remove(pod: Removal) -> KubeError | None:
        try:
            async with limit:
                context.check_deadline(request.deadline)
                await remove_pod(api, context.namespace, pod, step.removal)
        except KubeError as error:
            return error
        return None

    def outcome(after: Ledger, error: KubeError | None) -> Outcome:
        refusal = refusal_of(error, step.subject, now, step.context) if error else None
        return Outcome(ledger=after.but(refusal=request.state.ledger.refusal).refused(refusal), now=now)

    try:
        snapshot, _ = await _both(read(context, request), record(context, request))
        ledger, pods = await plan_again(context, request, snapshot, now)
        if not pods:
            raise Stale("the cluster changed after the plan")
        await context.confirm()
    except KubeError as error:
        return outcome(ledger, error)

    errors = await asyncio.gather(*map(remove, pods))
    for pod, failure in zip(pods, errors, strict=True):
        if failure is None:
            ledger = landed(ledger, pod, now, now)
        elif refusal_cause(failure) == "unknown":
            # No reply: the pod holds its slot until a consistent read shows it gone, or still there after `lands_by`.
            ledger = ledger.attempted([pod], lands_by)
        elif isinstance(failure, Refused) and failure.status in (404, 409):
            # Someone else may have removed it, and its replacement needs the delay too. The next fresh read tells.
            ledger = ledger.attempted([pod], now)
    return outcome(ledger, next(filter(None, errors), None))


async def read(context: ActivityContext, request: DeletePodsInput) -> Snapshot:
    """The second plan is sure to ask for the dry run, so that is made meanwhile."""
    watched = partial(watched_pods, context.clients.informers, context.namespace)
    reading = read_snapshot(context.clients.api, context.namespace, request.state, watched)
    lookups = expected_lookups(request.state.ledger, request.step)
    return (await _both(reading, context.lookups.fetch(*lookups)))[0]


async def record(context: ActivityContext, request: DeletePodsInput) -> None:
    """An attempt that is recorded and then not made only makes a successor wait."""
    ledger = request.state.ledger.attempted(request.step.pods, request.deadline + LANDING)
    lookup = LeaseNamed(ledger.lease_name or request.state.target.lease_name)
    await context.lookups.fetch(lookup)
    if not held_by(lease := context.lookups.known(lookup), context.me.run_id):
        raise Stale("this run does not hold the Lease")
    # Between the read and the write, or an attempt that has timed out could overwrite its own run's later record.
    await context.confirm()
    await put_lease(context.clients.api, context.namespace, lease, record_of(ledger, context.me))


async def plan_again(
    context: ActivityContext, request: DeletePodsInput, snapshot: Snapshot, now: datetime
) -> tuple[Ledger, list[Removal]]:
    # Without the backoff and the disruption budgets, which the first plan has applied, and which only hold pods back.
    state = request.state.but(ledger=request.state.ledger.but(refusal=None))
    snapshot = replace(snapshot, answered=True, slow_leader=request.step.slow_leader)
    decision = await context.lookups.resolve(
        lambda known: plan(state, replace(snapshot, lookup_results=known), now, context.me)
    )
    step, ledger = decision.step, decision.ledger
    if not isinstance(step, Remove) or (step.removal, ledger.lease_id) != (request.step.removal, state.ledger.lease_id):
        return ledger, []
    # It now rests on answers that the first plan did not ask for.
    if step.expires_at and not request.step.expires_at:
        return ledger, []
    wanted = {(pod.uid, pod.serving, pod.owed) for pod in request.step.pods}
    return ledger, [pod for pod in step.pods if (pod.uid, pod.serving, pod.owed) in wanted]


async def _both(first: Awaitable[A], second: Awaitable[B]) -> tuple[A, B]:
    """Raises only once both have ended, so that no write outlives the activity."""
    one, other = await asyncio.gather(first, second, return_exceptions=True)
    if isinstance(one, BaseException):
        raise one
    if isinstance(other, BaseException):
        raise other
    return one, other
