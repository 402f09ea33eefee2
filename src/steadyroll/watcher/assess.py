"""What the watcher makes of a target's objects: which have work for a rollout, and what people must correct."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from steadyroll.core.snapshot import Workload
from steadyroll.model import keys
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.base import InputError
from steadyroll.model.names import split_pod_name
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.target import Target
from steadyroll.model.worker_deployment_spec import WorkerDeploymentPolicy
from steadyroll.statefulset.plan.observe.scope import scope_of
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet
from steadyroll.statefulset.state import State
from steadyroll.watcher.decide import WatchedObject
from steadyroll.worker_deployment.snapshot import WorkerDeployment

_ON_DELETE = json.dumps(
    {"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}}, separators=(",", ":")
)


@dataclass(frozen=True)
class Problem:
    about: Workload
    reason: str
    message: str


@dataclass(frozen=True)
class Assessment:
    labelled: tuple[Workload, ...] = ()
    candidates: tuple[WatchedObject, ...] = ()
    problems: tuple[Problem, ...] = ()
    # The rollout's input. None while none may start.
    input: Mapping[str, object] | None = None
    observed: bool = True


def target_of(namespace: str, sts: StatefulSet) -> Target:
    return Target(namespace=namespace, kind="group" if sts.group else "statefulset", name=sts.group or sts.name)


def outdated_ordinals(sts: StatefulSet, pods: Iterable[Pod]) -> frozenset[int]:
    old = (pod for pod in pods if pod.revision != sts.update_revision and not pod.terminating)
    ordinals = (split_pod_name(pod.name)[1] for pod in old)
    return frozenset(ordinal for ordinal in ordinals if ordinal in sts.ordinals)


def is_seen(sts: StatefulSet) -> bool:
    """Until the controller has seen the latest spec, `updateRevision` may be an old one."""
    return bool(sts.update_revision) and sts.observed_generation >= sts.generation


def assess_sets(target: Target, snapshot: Snapshot, now: datetime) -> Assessment:
    """`snapshot` holds the target's sets, labelled or not. Raises `LookupNeeded`."""
    labelled = tuple(sts for sts in snapshot.sets if sts.auto)
    problems = tuple(_too_late(target, sts) for sts in labelled if sts.strategy.type != "OnDelete")
    if not (ours := [sts for sts in labelled if sts.change]):
        return Assessment(labelled, problems=problems)

    named = {"group": target.name} if target.kind == "group" else {"name": target.name, "uid": ours[0].uid}
    given = {"namespace": target.namespace, **named, "auto": True}
    try:
        spec = StatefulSetSpec.parse(given)
    except InputError as error:
        message = f"StatefulSet {ours[0].name} is not rolled, since its {keys.GROUP} cannot be used ({error})."
        return Assessment(labelled, problems=(*problems, Problem(ours[0], "UnreadableSetting", message)))

    # The rollout's own reading of the settings, so that the two cannot disagree on a pod.
    scope = scope_of(State(spec=spec), snapshot, now)
    candidates = []
    for member in scope.members:
        sts, change = member.sts, member.sts.change
        outdated = outdated_ordinals(sts, member.pods.values())
        if change and outdated:
            excused = frozenset(each for each in outdated if member.excuses(f"{sts.name}-{each}", each))
            candidates.append(WatchedObject(sts.name, change, sts.version, outdated, excused, sts.template_is_ours))
    unreadable = tuple(Problem(_named_in(each, ours), "UnreadableSetting", each) for each in scope.notes.problems)
    observed = all(map(is_seen, ours))
    return Assessment(
        labelled, tuple(candidates), problems + unreadable, given if observed and not unreadable else None, observed
    )


def assess_worker_deployment(target: Target, resource: WorkerDeployment | None) -> Assessment:
    """Limits are enforced for as long as nobody cancels, so there is always work."""
    if resource is None or (change := resource.change) is None:
        return Assessment()
    candidates = (WatchedObject(resource.name, change, resource.version),)
    try:
        if (
            parse_annotation(
                WorkerDeploymentPolicy, resource.annotations.get(keys.SPEC, "")
            ).max_unavailable_per_version
            is None
        ):
            raise InputError("it gives no maxUnavailablePerVersion")
    except InputError as error:
        message = (
            f"The annotation {keys.SPEC} of {resource.kind} {resource.name} cannot be used ({error}). "
            'Write it like {"maxUnavailablePerVersion": "5%"}.'
        )
        return Assessment((resource,), candidates, (Problem(resource, "UnreadableSetting", message),))
    return Assessment(
        (resource,), candidates, input={"namespace": target.namespace, "name": resource.name, "uid": resource.uid}
    )


def _named_in(message: str, sets: list[StatefulSet]) -> StatefulSet:
    words = re.findall(r"[-\w.]*\w", message)
    return next((sts for sts in sets if sts.name in words), sets[0])


def _too_late(target: Target, sts: StatefulSet) -> Problem:
    return Problem(
        sts,
        "NotOnDelete",
        f"StatefulSet {sts.name} has {keys.AUTO}, but Kubernetes rolls it by itself before steadyroll could. Switch "
        "it to OnDelete, and then put that into its manifest too. "
        f"Run: kubectl patch statefulset {sts.name} -n {target.namespace} "
        f"-p '{_ON_DELETE}'",
    )
