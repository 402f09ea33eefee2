"""The activities of `StatefulSetRollout`."""

from contextlib import suppress
from functools import partial

from temporalio import activity
from temporalio.exceptions import ApplicationError

from steadyroll.activities.context import Errand, Reach, errand
from steadyroll.activities.kube.errors import KubeError
from steadyroll.activities.kube.leases import write_lease
from steadyroll.activities.kube.pods import create_pod
from steadyroll.activities.kube.sets import patch_set
from steadyroll.activities.lookout import set_lookout
from steadyroll.activities.news import not_served, wait_for_news
from steadyroll.activities.refusal import refusal_of
from steadyroll.activities.removal import remove_pods
from steadyroll.model import exchange
from steadyroll.model.base import Frozen
from steadyroll.model.exchange import Decision, DeletePods, Outcome, Release, Wait, Write
from steadyroll.model.steps import Create, WriteLease
from steadyroll.plan.outcomes import created, patched
from steadyroll.plan.planner import plan_blind


def refuse_other_namespaces(task: Errand) -> None:
    """For writes. The wait before them may have run on a worker with other settings."""
    if not task.reach.serves(task.namespace):
        raise ApplicationError(not_served(task).message, non_retryable=True)


class StatefulSetActivities:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach

    @activity.defn(name=exchange.WAIT_UNTIL_READY)
    async def wait_until_ready(self, wait: Wait) -> Decision:
        """Watches and plans until there is something to do or to say. It never writes."""
        async with errand(self._reach, wait.state.spec.namespace) as task:
            if not self._reach.serves(task.namespace):
                return plan_blind(wait.state, not_served(task), task.now(), task.me)
            with set_lookout(task, wait.state) as lookout:
                return await wait_for_news(task, lookout, wait.shown, wait.state.ledger)

    @activity.defn(name=exchange.DELETE_PODS)
    async def delete_pods(self, request: DeletePods) -> Outcome:
        async with errand(self._reach, request.state.spec.namespace) as task:
            refuse_other_namespaces(task)
            return await remove_pods(task, request)

    @activity.defn(name=exchange.WRITE)
    async def write(self, request: Write) -> Outcome:
        """One preconditioned write. A refusal is an outcome to plan from, not an error to retry."""
        api, namespace, step, ledger = self._reach.api, request.namespace, request.step, request.ledger
        async with errand(self._reach, namespace) as task:
            refuse_other_namespaces(task)
            now = task.now()
            try:
                if isinstance(step, Create):
                    await create_pod(api, namespace, step.pod, step.set_uid, step.revision)
                    ledger = created(ledger, step.pod, now)
                elif isinstance(step.change, WriteLease):
                    await write_lease(api, namespace, step.change)
                    # Taking the Lease after continue-as-new does not end the backoff of another write.
                    if ledger.refusal and ledger.refusal.subject != step.subject:
                        return Outcome(ledger=ledger, now=now)
                else:
                    await task.confirm()
                    generation = await patch_set(
                        api, namespace, step.change, partial(task.check_deadline, request.deadline)
                    )
                    ledger = patched(ledger, step.change, generation)
            except KubeError as error:
                return Outcome(ledger=ledger.refused(refusal_of(error, step.subject, now)), now=now)
            return Outcome(ledger=ledger.refused(None), now=now)

    @activity.defn(name=exchange.RELEASE_LEASE)
    async def release_lease(self, release: Release) -> Frozen:
        """A courtesy: the next rollout also succeeds a holder that has closed without it."""
        async with errand(self._reach, release.namespace) as task:
            refuse_other_namespaces(task)
            with suppress(KubeError):
                await write_lease(self._reach.api, release.namespace, release.change, held=False)
        return Frozen()
