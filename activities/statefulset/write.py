"""Creates one pod, or patches one StatefulSet or Lease. A refusal is an outcome to plan from, and is not retried."""

from functools import partial

from temporalio import activity

from steadyroll.activities.context import BaseActivity
from steadyroll.core.steps import WriteLease
from steadyroll.kube.errors import KubeError
from steadyroll.kube.leases import write_lease
from steadyroll.kube.pods import create_pod
from steadyroll.kube.refusals import refusal_of
from steadyroll.kube.statefulsets import patch_set
from steadyroll.statefulset.activity_types import WRITE, Outcome, WriteInput
from steadyroll.statefulset.outcomes import created, patched
from steadyroll.statefulset.steps import Create


@activity.defn(name=WRITE)
class Write(BaseActivity):
    async def __call__(self, request: WriteInput) -> Outcome:
        api, namespace, step, ledger = self.clients.api, request.namespace, request.step, request.ledger
        async with self.context(namespace, writes=True) as context:
            now = context.now()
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
                    await context.confirm()
                    generation = await patch_set(
                        api, namespace, step.change, partial(context.check_deadline, request.deadline)
                    )
                    ledger = patched(ledger, step.change, generation)
            except KubeError as error:
                return Outcome(ledger=ledger.refused(refusal_of(error, step.subject, now)), now=now)
            return Outcome(ledger=ledger.refused(None), now=now)
