"""Which sets a rollout concerns, and the settings that apply to each. Read anew for every plan."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic.alias_generators import to_camel

from steadyroll.model import keys
from steadyroll.model.amounts import in_pods, parse_amount
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.base import quoted
from steadyroll.model.durations import parse_duration
from steadyroll.model.names import parse_pod, pod_names, split_pod_name
from steadyroll.model.progress import MaintenanceProgress
from steadyroll.model.snapshot import Pod, Snapshot, StatefulSet
from steadyroll.model.spec import Policy, StatefulSetSpec
from steadyroll.model.state import State
from steadyroll.model.target import Target
from steadyroll.plan import victoria_metrics
from steadyroll.plan.change import change_of
from steadyroll.plan.say import listed

_NO_POLICY = Policy()


@dataclass(frozen=True)
class Member:
    sts: StatefulSet
    pods: Mapping[str, Pod]
    # False for a set of the same group that this rollout only looks at.
    targeted: bool
    delay: timedelta
    delay_from: str
    budget: int
    budget_from: str
    maintenance: frozenset[str]
    # The watcher started the rollout, and this set is not one that it looks after.
    exempt: bool

    @property
    def name(self) -> str:
        return self.sts.name

    @property
    def rolled(self) -> bool:
        return self.targeted and not self.exempt and self.sts.annotations.get(keys.SET_PAUSED) != "true"

    @property
    def soak(self) -> timedelta:
        """How long a replacement must be Ready to give up its slot."""
        return max(self.delay, self.sts.min_ready)

    def has(self, pod: str) -> bool:
        set_name, ordinal = split_pod_name(pod)
        return set_name == self.name and (ordinal in self.sts.ordinals or pod in self.pods)

    def below_partition(self, ordinal: int) -> bool:
        return ordinal < self.sts.first_ordinal + self.sts.own_strategy.partition

    def excuses(self, pod: str, ordinal: int) -> bool:
        """Such a pod is neither removed nor waited for."""
        return pod in self.maintenance or self.below_partition(ordinal) or (self.targeted and not self.rolled)


@dataclass
class Remarks:
    warnings: list[str] = field(default_factory=list)
    # Settings that cannot be read, and without which no pod may be removed.
    problems: list[str] = field(default_factory=list)
    maintenance: list[MaintenanceProgress] = field(default_factory=list)


@dataclass(frozen=True)
class Scope:
    # The input over `steadyroll/spec`.
    spec: StatefulSetSpec
    # By field, which of those two gave it.
    origins: Mapping[str, str]
    members: tuple[Member, ...]
    lease_name: str
    remarks: Remarks


def is_targeted(spec: StatefulSetSpec, sts: StatefulSet) -> bool:
    return not sts.terminating and (sts.group == spec.group if spec.group else sts.name == spec.name)


def sets_in_scope(state: State, sets: Iterable[StatefulSet]) -> tuple[StatefulSet, ...]:
    """The targeted sets, the rest of their group, and any that left it while one of its pods held a slot."""
    alive = sorted((sts for sts in sets if not sts.terminating), key=lambda sts: sts.name)
    groups = {sts.group for sts in alive if is_targeted(state.spec, sts)} - {None}
    owing = {each.set_name for each in (*state.ledger.attempts, *state.ledger.entries)}
    return tuple(sts for sts in alive if is_targeted(state.spec, sts) or sts.group in groups or sts.name in owing)


def scope_of(state: State, snapshot: Snapshot, now: datetime) -> Scope:
    remarks = Remarks()
    sets = sets_in_scope(state, snapshot.sets)
    targeted = [sts for sts in sets if is_targeted(state.spec, sts)]
    defaults = _annotated_defaults(state.spec, targeted, remarks)
    spec = state.spec.but(**{**defaults.given(), **state.spec.given()})
    origins = dict.fromkeys(defaults.given(), keys.SPEC) | dict.fromkeys(state.spec.given(), "input")

    remarks.maintenance += [
        MaintenanceProgress(pods=mark.pods, source="rollout", reason=mark.reason, until=mark.until)
        for mark in state.marks
        if mark.until is None or now < mark.until
    ]
    _mark(remarks, keys.SPEC, pod_names(defaults.maintenance, spec.name))
    for sts in targeted:
        _mark(remarks, keys.MAINTENANCE, _annotated_maintenance(sts, remarks))
        _mark(remarks, *victoria_metrics.maintenance(sts, snapshot))
    for sts in sets:
        if spec.name not in (None, sts.name):
            _mark(remarks, keys.SPEC, _protected_by_sibling(sts, spec))
    marked = frozenset(pod for each in remarks.maintenance for pod in each.pods)

    members = tuple(
        Member(
            sts,
            snapshot.pods.get(sts.uid, {}),
            is_targeted(spec, sts),
            *_delay(spec, origins, sts, remarks),
            *_budget(spec, origins, sts, remarks),
            maintenance=marked,
            exempt=spec.auto and change_of(sts) is None,
        )
        for sts in sets
    )
    for each in remarks.maintenance:
        strangers = [pod for pod in each.pods if not any(member.has(pod) for member in members)]
        if strangers and each.source != "rollout":
            remarks.warnings.append(f"{each.source} puts {listed(strangers)} in maintenance, but there is no such pod.")

    group = targeted[0].group if targeted else None
    leased = Target(namespace=spec.namespace, kind="group", name=group) if group else spec.target
    return Scope(spec, origins, members, leased.lease_name, remarks)


def _mark(remarks: Remarks, source: str, pods: tuple[str, ...]) -> None:
    if pods:
        remarks.maintenance.append(MaintenanceProgress(pods=pods, source=source))


def _annotated_defaults(spec: StatefulSetSpec, sets: list[StatefulSet], remarks: Remarks) -> Policy:
    merged: dict[str, tuple[object, str]] = {}
    for sts in (each for each in sets if keys.SPEC in each.annotations):
        try:
            policy = parse_annotation(Policy, sts.annotations[keys.SPEC])
            pod_names([*policy.maintenance, *policy.last], spec.name)
        except ValueError as error:
            remarks.problems.append(
                f"The annotation {keys.SPEC} of StatefulSet {sts.name} cannot be used ({error}). Correct or remove it."
            )
            continue
        for name, value in policy.given().items():
            first, giver = merged.setdefault(name, (value, sts.name))
            if first != value:
                remarks.problems.append(
                    f"StatefulSets {giver} and {sts.name} disagree on {to_camel(name)} in {keys.SPEC}. "
                    f"Make them agree; for one set, use {keys.DELAY}, {keys.MAX_UNAVAILABLE} or {keys.MAINTENANCE}."
                )
    return _NO_POLICY.but(**{name: value for name, (value, _) in merged.items()})


def _protected_by_sibling(sibling: StatefulSet, spec: StatefulSetSpec) -> tuple[str, ...]:
    """A group's maintenance may stand on any of its sets, and holds for a rollout of one set too."""
    try:
        pods = parse_annotation(Policy, sibling.annotations.get(keys.SPEC, "")).maintenance
    except ValueError:
        return ()
    return tuple(pod for pod in pods if isinstance(pod, str) and split_pod_name(pod)[0] == spec.name)


def _annotated_maintenance(sts: StatefulSet, remarks: Remarks) -> tuple[str, ...]:
    text = f"{sts.labels.get(keys.MAINTENANCE, '')} {sts.annotations.get(keys.MAINTENANCE, '')}".strip()
    try:
        pods = pod_names([parse_pod(word) for word in re.findall(r"[^,\s]+", text)], sts.name)
        # A range such as 1-3 has the form of a pod's name.
        if all(split_pod_name(pod)[0] == sts.name for pod in pods):
            return pods
    except ValueError:
        pass
    remarks.problems.append(
        f"{keys.MAINTENANCE} of StatefulSet {sts.name} is {quoted(text)}, which is not a list of ordinals. "
        "Write it like 1,3, or remove it."
    )
    return ()


def _delay(
    spec: StatefulSetSpec, origins: Mapping[str, str], sts: StatefulSet, remarks: Remarks
) -> tuple[timedelta, str]:
    if spec.delay is not None:
        return spec.delay, origins["delay"]
    if (text := sts.setting(keys.DELAY)) is not None:
        try:
            return parse_duration(text), keys.DELAY
        except ValueError as error:
            remarks.warnings.append(f"{keys.DELAY} of {sts.name} is ignored, so there is no delay: {error}.")
    return timedelta(0), "default"


def _budget(spec: StatefulSetSpec, origins: Mapping[str, str], sts: StatefulSet, remarks: Remarks) -> tuple[int, str]:
    amount: int | str = 1
    origin = "default"
    if spec.max_unavailable is not None:
        amount, origin = spec.max_unavailable, origins["max_unavailable"]
    elif (text := sts.setting(keys.MAX_UNAVAILABLE)) is not None:
        try:
            amount, origin = parse_amount(text), keys.MAX_UNAVAILABLE
        except ValueError as error:
            remarks.warnings.append(f"{keys.MAX_UNAVAILABLE} of {sts.name} is ignored, so the budget is 1: {error}.")
    elif sts.own_strategy.max_unavailable is not None:
        amount, origin = sts.own_strategy.max_unavailable, "updateStrategy"
    return max(1, in_pods(amount, sts.replicas)), origin
