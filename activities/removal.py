"""One attempt to remove pods. It is safe to lose, repeat or delay:

1. copy the attempt to the Lease, preconditioned;
2. meanwhile read afresh and try the replacement as a dry run, then plan again, and keep the pods that both plans chose;
3. have Temporal confirm that the attempt is still wanted;
4. before each request check the deadline, and send the pod's UID as a precondition.
"""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from steadyroll.activities.context import Errand
from steadyroll.activities.kube.errors import KubeError, Refused, Stale
from steadyroll.activities.kube.leases import put_lease
from steadyroll.activities.kube.pods import remove_pod
from steadyroll.activities.lookout import read_sets_and_pods
from steadyroll.activities.refusal import cause_of, refusal_of
from steadyroll.model.exchange import DeletePods, Outcome
from steadyroll.model.ledger import LANDING, Ledger, Removal
from steadyroll.model.questions import LeaseNamed
from steadyroll.model.snapshot import Snapshot
from steadyroll.model.steps import Remove
from steadyroll.plan.admission import expected_lookups
from steadyroll.plan.driver import held_by
from steadyroll.plan.outcomes import landed
from steadyroll.plan.planner import plan
from steadyroll.plan.record import record_of

A = TypeVar("A")
B = TypeVar("B")

_AT_ONCE = 20


async def remove_pods(errand: Errand, request: DeletePods) -> Outcome:
    api, step, now = errand.reach.api, request.step, errand.now()
    ledger, lands_by = request.state.ledger, request.deadline + LANDING
    limit = asyncio.Semaphore(_AT_ONCE)

    async def remove(pod: Removal) -> KubeError | None:
        try:
            async with limit:
                errand.check_deadline(request.deadline)
                await remove_pod(api, errand.namespace, pod, step.removal)
        except KubeError as error:
            return error
        return None

    def outcome(after: Ledger, error: KubeError | None) -> Outcome:
        refusal = refusal_of(error, step.subject, now, step.context) if error else None
        return Outcome(ledger=after.but(refusal=request.state.ledger.refusal).refused(refusal), now=now)

    try:
        snapshot, _ = await _both(read(errand, request), record(errand, request))
        ledger, pods = await plan_again(errand, request, snapshot, now)
        if not pods:
            raise Stale("the cluster changed after the plan")
        await errand.confirm()
    except KubeError as error:
        return outcome(ledger, error)

    errors = await asyncio.gather(*map(remove, pods))
    for pod, failure in zip(pods, errors, strict=True):
        if failure is None:
            ledger = landed(ledger, pod, now, now)
        elif cause_of(failure) == "unknown":
            ledger = ledger.attempted([pod], lands_by)
        elif isinstance(failure, Refused) and failure.status in (404, 409):
            # Someone else may have removed it, and its replacement needs the delay too. The next fresh read tells.
            ledger = ledger.attempted([pod], now)
    return outcome(ledger, next(filter(None, errors), None))


async def read(errand: Errand, request: DeletePods) -> Snapshot:
    """The second plan is sure to ask for the dry run, so that is made meanwhile."""
    reading = read_sets_and_pods(errand.reach.api, errand.namespace, request.state)
    lookups = expected_lookups(request.state.ledger, request.step)
    return (await _both(reading, errand.answers.learn(*lookups)))[0]


async def record(errand: Errand, request: DeletePods) -> None:
    """An attempt that is recorded and then not made only makes a successor wait."""
    ledger = request.state.ledger.attempted(request.step.pods, request.deadline + LANDING)
    question = LeaseNamed(ledger.lease_name or request.state.target.lease_name)
    await errand.answers.learn(question)
    if not held_by(lease := errand.answers.known(question), errand.me.run_id):
        raise Stale("this run does not hold the Lease")
    # Between the read and the write, or an attempt that has timed out could overwrite its own run's later record.
    await errand.confirm()
    await put_lease(errand.reach.api, errand.namespace, lease, record_of(ledger, errand.me))


async def plan_again(
    errand: Errand, request: DeletePods, snapshot: Snapshot, now: datetime
) -> tuple[Ledger, list[Removal]]:
    # Without the backoff and the disruption budgets, which have had their say, and only ever hold pods back.
    state = request.state.but(ledger=request.state.ledger.but(refusal=None))
    decision = await errand.answers.settle(lambda known: plan(state, replace(snapshot, answers=known), now, errand.me))
    step, ledger = decision.step, decision.ledger
    if not isinstance(step, Remove) or (step.removal, ledger.held) != (request.step.removal, state.ledger.held):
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
