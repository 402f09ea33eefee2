"""One attempt to remove pods. It is safe to lose, repeat or delay:

1. read afresh and plan again, and keep only the pods that both plans chose;
2. copy the ledger to the Lease, preconditioned, while Temporal confirms that the attempt is still wanted;
3. before each request check the deadline, and send the pod's UID as a precondition.
"""

import asyncio
from dataclasses import replace
from datetime import datetime

from steadyroll.activities.context import Errand
from steadyroll.activities.kube.errors import KubeError, Refused, Stale
from steadyroll.activities.kube.leases import put_lease
from steadyroll.activities.kube.pods import remove_pod
from steadyroll.activities.lookout import read_afresh
from steadyroll.activities.refusal import cause_of, refusal_of
from steadyroll.model.exchange import DeletePods, Outcome
from steadyroll.model.lease import Lease
from steadyroll.model.ledger import LANDING, Ledger, Removal
from steadyroll.model.questions import LeaseNamed
from steadyroll.model.steps import Remove
from steadyroll.plan.outcomes import landed
from steadyroll.plan.planner import plan
from steadyroll.plan.record import record_of

_AT_ONCE = 20


async def remove_pods(errand: Errand, request: DeletePods) -> Outcome:
    api, step, now = errand.reach.api, request.step, errand.now()
    ledger, lands_by = request.state.ledger, request.deadline + LANDING
    limit = asyncio.Semaphore(_AT_ONCE)

    async def remove(pod: Removal) -> KubeError | None:
        try:
            async with limit:
                check_deadline(errand, request.deadline)
                await remove_pod(api, errand.namespace, pod, step.removal)
        except KubeError as error:
            return error
        return None

    def outcome(after: Ledger, error: KubeError | None) -> Outcome:
        refusal = refusal_of(error, step.subject, now, step.context) if error else None
        return Outcome(ledger=after.but(refusal=request.state.ledger.refusal).refused(refusal), now=now)

    try:
        ledger, pods, lease = await plan_again(errand, request, now)
        if not pods:
            raise Stale("the cluster changed after the plan")
        record = record_of(ledger.attempted(pods, lands_by), errand.me)
        await asyncio.gather(put_lease(api, errand.namespace, lease, record), errand.confirm())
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


def check_deadline(errand: Errand, deadline: datetime) -> None:
    if errand.now() > deadline:
        raise Stale("the attempt ran past its deadline; the worker or the API server is slow")


async def plan_again(errand: Errand, request: DeletePods, now: datetime) -> tuple[Ledger, list[Removal], Lease]:
    # Without the backoff and the disruption budgets, which have had their say, and only ever hold pods back.
    state = request.state.but(ledger=request.state.ledger.but(refusal=None))
    snapshot = await read_afresh(errand.answers, state)
    decision = await errand.answers.settle(lambda known: plan(state, replace(snapshot, answers=known), now, errand.me))
    step, ledger = decision.step, decision.ledger
    if not isinstance(step, Remove) or step.removal != request.step.removal or ledger.lease_name is None:
        return ledger, [], Lease("")
    wanted = {(pod.uid, pod.serving, pod.owed) for pod in request.step.pods}
    lease = errand.answers.known(LeaseNamed(ledger.lease_name))
    return ledger, [pod for pod in step.pods if (pod.uid, pod.serving, pod.owed) in wanted], lease
