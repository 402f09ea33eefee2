"""Takes pods in order until a guard objects. Only this builds a `Remove`, so no pod goes without its guards."""

from collections.abc import Sequence

from steadyroll.core.lease import Removal
from steadyroll.core.lookups import Lookup, LookupNeeded
from steadyroll.model.actions import Workflow
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.candidate import Candidate, Guard
from steadyroll.statefulset.plan.explain.waiting import replacing
from steadyroll.statefulset.plan.guards import pdbs_over
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_actions import annotated
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import StageResult, View
from steadyroll.statefulset.steps import Remove

# Every request of one step must start within the attempt's deadline.
MAX_BATCH = 100


def pick(view: View, owner: SetView, candidates: Sequence[Replica], guards: Sequence[Guard]) -> StageResult:
    picked: list[Replica] = []
    # Gathered for the whole batch, so that they are looked up together.
    lookups: list[Lookup[object]] = []

    def objection(candidate: Candidate) -> StageResult:
        for guard in guards:
            try:
                if answer := guard(candidate):
                    return answer
            except LookupNeeded as needed:
                lookups.extend(needed.lookups)
        return None

    answer = None
    # One step never has pods of two zones.
    zone = [each for each in candidates if owner.in_one_zone(each, candidates[0])]
    for replica in zone[:MAX_BATCH]:
        if answer := objection(Candidate(view, owner, replica, picked)):
            break
        picked.append(replica)
    if lookups:
        raise LookupNeeded(lookups)
    return _removal(view, owner, picked) if picked else answer


def _after(owner: SetView) -> Workflow | bool:
    """The value of `Removal.after`."""
    if (hook := owner.member.actions.hooks.after) is None:
        return False
    return True if annotated(owner.sts).hooks.after else hook.workflow or False


def _removal(view: View, owner: SetView, picked: list[Replica]) -> Remove:
    after = _after(owner)
    pods = tuple(
        Removal(
            pod=replica.name,
            uid=replica.pod.uid,
            version=replica.pod.version,
            serving=replica.serving,
            owed=replica.ordinal in owner.sts.ordinals and owner.blocked_by_maintenance(replica),
            surplus=replica.ordinal not in owner.sts.ordinals,
            grace=replica.pod.grace,
            after=replica.drain.after if replica.drain else after,
        )
        for replica in picked
        if replica.pod
    )
    names = [pod.pod for pod in pods]
    message = f"Removing {names[0]} to finish the scale-down." if pods[0].surplus else replacing(names)
    allowed = [pdb.allowed for pdb in pdbs_over(view, picked[0])]
    # After a refusal, the removal is tried again at once if any of this changes.
    context = f"{names[0]} {sum(replica.available for replica in owner.replicas)} {allowed}"
    return Remove(reason=Reason.WAITING_FOR_POD, message=message, pods=pods, removal=view.spec.removal, context=context)
