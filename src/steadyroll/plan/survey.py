"""What the watcher makes of a target's objects: which have work for a rollout, and what people must put right."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from steadyroll.model import keys
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.base import InputError
from steadyroll.model.fleet_snapshot import Fleet
from steadyroll.model.fleet_spec import FleetPolicy
from steadyroll.model.names import split_pod_name
from steadyroll.model.snapshot import Pod, Snapshot, StatefulSet, Workload
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.state import State
from steadyroll.model.target import Target
from steadyroll.plan.auto import Candidate
from steadyroll.plan.change import change_of
from steadyroll.plan.scope import scope_of

_ON_DELETE = json.dumps(
    {"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}}, separators=(",", ":")
)


@dataclass(frozen=True)
class Complaint:
    about: Workload
    reason: str
    message: str


@dataclass(frozen=True)
class Survey:
    labelled: tuple[Workload, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    complaints: tuple[Complaint, ...] = ()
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


def survey_sets(target: Target, snapshot: Snapshot, now: datetime) -> Survey:
    """`snapshot` holds the target's sets, labelled or not. Raises `Unanswered`."""
    labelled = tuple(sts for sts in snapshot.sets if sts.auto)
    complaints = tuple(_too_late(target, sts) for sts in labelled if sts.strategy.type != "OnDelete")
    if not (ours := [sts for sts in labelled if change_of(sts)]):
        return Survey(labelled, complaints=complaints)

    named = {"group": target.name} if target.kind == "group" else {"name": target.name, "uid": ours[0].uid}
    given = {"namespace": target.namespace, **named, "auto": True}
    try:
        spec = StatefulSetSpec.parse(given)
    except InputError as error:
        message = f"StatefulSet {ours[0].name} is not rolled, since its {keys.GROUP} cannot be used ({error})."
        return Survey(labelled, complaints=(*complaints, Complaint(ours[0], "UnreadableSetting", message)))

    # The rollout's own reading of the settings, so that the two cannot disagree on a pod.
    scope = scope_of(State(spec=spec), snapshot, now)
    candidates = []
    for member in scope.members:
        sts, change = member.sts, change_of(member.sts)
        outdated = outdated_ordinals(sts, member.pods.values())
        if change and outdated:
            excused = frozenset(each for each in outdated if member.excuses(f"{sts.name}-{each}", each))
            candidates.append(Candidate(sts.name, change, sts.version, outdated, excused, sts.template_is_ours))
    problems = tuple(Complaint(_named_in(each, ours), "UnreadableSetting", each) for each in scope.remarks.problems)
    observed = all(map(is_seen, ours))
    return Survey(
        labelled, tuple(candidates), complaints + problems, given if observed and not problems else None, observed
    )


def survey_fleet(target: Target, fleet: Fleet | None) -> Survey:
    """Limits are enforced for as long as nobody cancels, so there is always work."""
    if fleet is None or (change := change_of(fleet)) is None:
        return Survey()
    candidates = (Candidate(fleet.name, change, fleet.version),)
    try:
        if parse_annotation(FleetPolicy, fleet.annotations.get(keys.SPEC, "")).max_unavailable_per_version is None:
            raise InputError("it gives no maxUnavailablePerVersion")
    except InputError as error:
        message = (
            f"The annotation {keys.SPEC} of {fleet.kind} {fleet.name} cannot be used ({error}). "
            'Write it like {"maxUnavailablePerVersion": "5%"}.'
        )
        return Survey((fleet,), candidates, (Complaint(fleet, "UnreadableSetting", message),))
    return Survey((fleet,), candidates, input={"namespace": target.namespace, "name": fleet.name, "uid": fleet.uid})


def _named_in(message: str, sets: list[StatefulSet]) -> StatefulSet:
    words = re.findall(r"[-\w.]*\w", message)
    return next((sts for sts in sets if sts.name in words), sets[0])


def _too_late(target: Target, sts: StatefulSet) -> Complaint:
    return Complaint(
        sts,
        "NotOnDelete",
        f"StatefulSet {sts.name} has {keys.AUTO}, but Kubernetes rolls it by itself before steadyroll could. Switch "
        "it to OnDelete, and then put that into its manifest too. "
        f"Run: kubectl patch statefulset {sts.name} -n {target.namespace} "
        f"-p '{_ON_DELETE}'",
    )
