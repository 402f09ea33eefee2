"""Which checks, leader and hooks a set has. They come from its own annotation, and input may only add to them."""

from collections.abc import Iterator, Sequence

from steadyroll.model import keys
from steadyroll.model.actions import Actions, Workflow
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.base import InputError, quoted
from steadyroll.model.spec import Policy, StatefulSetSpec
from steadyroll.statefulset.lookups import MayStartOn
from steadyroll.statefulset.snapshot import Snapshot, StatefulSet

FIELDS = frozenset(Actions.model_fields)
NONE = Actions()
# Nothing runs then, but a hook that is owed stays owed.
UNREADABLE = Actions()


def annotated(sts: StatefulSet) -> Actions:
    if keys.SPEC not in sts.annotations:
        return NONE
    try:
        policy = parse_annotation(Policy, sts.annotations[keys.SPEC])
    except InputError:
        return UNREADABLE
    return policy if FIELDS & policy.model_fields_set else NONE


def actions_of(sts: StatefulSet, given: StatefulSetSpec) -> Actions:
    own = annotated(sts)
    if own is UNREADABLE or not FIELDS & given.model_fields_set:
        return own
    hooks = given.hooks.but(**own.hooks.given())
    return own.but(leader=own.leader or given.leader, hooks=hooks)


def overridden(sts: StatefulSet, given: StatefulSetSpec) -> Iterator[str]:
    """The settings of the annotation for which the input has something else."""
    own = annotated(sts)
    if own.checks and "checks" in given.model_fields_set:
        yield "checks"
    if own.leader and given.leader not in (None, own.leader):
        yield "leader"
    for name, action in own.hooks.given().items():
        if "hooks" in given.model_fields_set and (
            not given.hooks.given() or getattr(given.hooks, name) not in (None, action)
        ):
            yield f"hooks.{name}"


def forbidden_queues(actions: Actions, snapshot: Snapshot) -> Iterator[str]:
    """Editing a set, or starting a rollout, must not be a way to start any workflow."""
    for place, action in actions.all_actions():
        if isinstance(action, Workflow) and not snapshot.lookup(MayStartOn(action.task_queue)):
            yield (
                f"{place}: the worker starts no workflow on task queue {quoted(action.task_queue)}. Add it to the "
                "worker's --hook-task-queues; with the Helm chart, to hookTaskQueues."
            )


def without_leader(spec: StatefulSetSpec, sets: Sequence[tuple[StatefulSet, Actions]]) -> Iterator[str]:
    """A sentence for each setting that speaks of followers, though nothing says who leads."""
    way = f"Add leader to {keys.SPEC}, or take that out."
    for sts, actions in sets:
        if not actions.leader and any(check.pods == "followers" for check in actions.checks):
            yield f"A check of StatefulSet {sts.name} has pods: followers, but the set has no leader. {way}"
    if "followers" in spec.pause_after and not any(actions.leader for _, actions in sets):
        yield f"pauseAfter has followers, but {spec.target} has no leader. {way}"
