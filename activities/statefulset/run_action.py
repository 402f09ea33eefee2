"""One try of an `http` or `exec` action as `before`, `after` or `stepDown`.

The action is read from the set's own annotation, so that no input and no history can make the worker run anything else.
"""

from temporalio import activity

from steadyroll.activities.context import ActivityContext, BaseActivity
from steadyroll.core.lease_rules import held_by
from steadyroll.kube.actions import run_in_pod
from steadyroll.kube.errors import KubeError, Stale
from steadyroll.kube.kinds import SETS
from steadyroll.kube.leases import read_lease
from steadyroll.kube.parse import parse_set
from steadyroll.model import keys
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.activity_types import RUN_ACTION, RunActionInput
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.plan.observe.set_actions import annotated


@activity.defn(name=RUN_ACTION)
class RunAction(BaseActivity):
    async def __call__(self, request: RunActionInput) -> Answer:
        async with self.context(request.namespace, writes=True) as context:
            try:
                return await _run(context, request)
            except KubeError as error:
                return Answer(passed=False, said=str(error).rstrip("."))


async def _run(context: ActivityContext, request: RunActionInput) -> Answer:
    api, namespace, call = context.clients.api, request.namespace, request.call
    raw = await api.get(SETS.path(namespace, split_pod_name(call.pod)[0]))
    action = annotated(parse_set(raw)).action(call.hook) if raw else None
    if not (action and action.in_pod):
        raise Stale(f"the action is no longer in {keys.SPEC}")
    # A run that was reset repeats what the old run had scheduled, before it has the Lease.
    if call.hook != "after" and not held_by(await read_lease(api, namespace, request.lease_name), context.me.run_id):
        raise Stale("this run does not hold the Lease")

    async def is_still_wanted() -> None:
        await context.confirm()
        context.check_deadline(request.deadline)

    in_pod = action.in_pod.but(timeout=min(action.in_pod.timeout, call.timeout))
    return await run_in_pod(api, namespace, call.pod, call.uid, in_pod, call.candidate, is_still_wanted)
