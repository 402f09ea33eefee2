"""Which sets a rollout concerns, and the settings that apply to each. Read anew for every plan."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache

from pydantic.alias_generators import to_camel

from steadyroll.core.lease import Removal
from steadyroll.core.windows import LIFTED, unknown_zone
from steadyroll.model import keys
from steadyroll.model.actions import Action, Actions, Workflow
from steadyroll.model.amounts import parse_amount
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.base import MAX_PODS, quoted
from steadyroll.model.durations import parse_duration
from steadyroll.model.names import parse_pod_reference, pod_names, split_pod_name
from steadyroll.model.progress import MaintenanceProgress
from steadyroll.model.spec import Policy, StatefulSetSpec
from steadyroll.model.target import Target
from steadyroll.statefulset.plan.observe import set_actions, victoria_metrics
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet
from steadyroll.statefulset.state import State

_NO_POLICY = Policy()


@dataclass(frozen=True)
class Member:
    sts: StatefulSet
    pods: Mapping[str, Pod]
    # False for a set of the same group that this rollout only looks at.
    targeted: bool
    delay: timedelta
    delay_from: str
    # For each zone, as a count or a percent.
    max_unavailable: int | str
    max_unavailable_from: str
    maintenance: frozenset[str]
    # The watcher started the rollout, and this set is not one that it manages.
    exempt: bool
    actions: Actions = set_actions.NONE
    # Empty means every pod.
    only: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return self.sts.name

    @property
    def rolled(self) -> bool:
        return self.targeted and not self.exempt and _set_paused(self.sts) != "true"

    @property
    def soak(self) -> timedelta:
        """How long a replacement must be Ready to give up its slot."""
        return max(self.delay, self.sts.min_ready)

    def after_for(self, removal: Removal) -> Action | None:
        """The present one wins, so that a hook can be corrected."""
        recorded = Action(workflow=removal.after) if isinstance(removal.after, Workflow) else None
        return self.actions.hooks.after or recorded

    def has_after(self, removal: Removal) -> bool:
        """Taking the hook out of the annotation ends what is owed. An annotation that cannot be read does not."""
        return bool(self.after_for(removal) or (removal.after and self.actions is set_actions.UNREADABLE))

    def has(self, pod: str) -> bool:
        set_name, ordinal = split_pod_name(pod)
        return set_name == self.name and (ordinal in self.sts.ordinals or pod in self.pods)

    def below_partition(self, ordinal: int) -> bool:
        return ordinal < self.sts.first_ordinal + self.sts.own_strategy.partition

    def leaves_alone(self, pod: str) -> bool:
        """Such a pod is neither removed nor waited for, whatever it runs."""
        return pod in self.maintenance or (self.targeted and not self.rolled)

    def chooses(self, pod: str) -> bool:
        return not self.only or pod in self.only

    def excuses(self, pod: str, ordinal: int) -> bool:
        """Whether a rollout that begins now would leave this pod as it is, if it is outdated."""
        return self.leaves_alone(pod) or self.below_partition(ordinal) or not self.chooses(pod)


@dataclass
class SettingNotes:
    warnings: list[str] = field(default_factory=list)
    # Settings that cannot be read, and without which no pod may be removed.
    problems: list[str] = field(default_factory=list)
    maintenance: list[MaintenanceProgress] = field(default_factory=list)
    # The pods that the cluster's settings name, each with the setting that does.
    named: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Scope:
    # The input over `steadyroll/spec`.
    spec: StatefulSetSpec
    # By field, which of those two gave it.
    origins: Mapping[str, str]
    members: tuple[Member, ...]
    group: str | None
    lease_name: str
    notes: SettingNotes

    @property
    def has_actions(self) -> bool:
        return any(member.actions is not set_actions.NONE for member in self.members)


def is_targeted(spec: StatefulSetSpec, sts: StatefulSet) -> bool:
    return not sts.terminating and (sts.group == spec.group if spec.group else sts.name == spec.name)


def sets_in_scope(state: State, sets: Iterable[StatefulSet]) -> tuple[StatefulSet, ...]:
    """The targeted sets, the rest of their group, and any that left it while one of its pods held a slot."""
    alive = sorted((sts for sts in sets if not sts.terminating), key=lambda sts: sts.name)
    groups = {sts.group for sts in alive if is_targeted(state.spec, sts)} - {None}
    owing = {each.set_name for each in (*state.ledger.attempts, *state.ledger.drains)}
    owing |= {each.set_name for each in state.ledger.entries if not (each.external or each.scaled_away_at)}
    return tuple(sts for sts in alive if is_targeted(state.spec, sts) or sts.group in groups or sts.name in owing)


def scope_of(state: State, snapshot: Snapshot, now: datetime) -> Scope:
    notes = SettingNotes()
    sets = sets_in_scope(state, snapshot.sets)
    targeted = [sts for sts in sets if is_targeted(state.spec, sts)]
    defaults = _annotated_defaults(state.spec, targeted, notes)
    spec = state.spec.but(**{**defaults.given(), **state.spec.given()})
    origins = dict.fromkeys(defaults.given(), keys.SPEC) | dict.fromkeys(state.spec.given(), "input")

    notes.maintenance += [
        MaintenanceProgress(pods=entry.pods, source="rollout", reason=entry.reason, until=entry.until)
        for entry in state.maintenance
        if entry.until is None or now < entry.until
    ]
    _add_maintenance(notes, keys.SPEC, pod_names(defaults.maintenance, spec.name))
    for sts in targeted:
        _add_maintenance(notes, keys.MAINTENANCE, _annotated_maintenance(sts, notes))
        _add_maintenance(notes, *victoria_metrics.maintenance(sts, snapshot))
    if origins.get("last") == keys.SPEC:
        notes.named += [(pod, f"last in {keys.SPEC}") for pod in pod_names(spec.last, spec.name)]
    for sts in sets:
        notes.problems += _unreadable_keys(sts)
        if spec.name not in (None, sts.name):
            _read_sibling(sts, spec, notes)
    in_maintenance = frozenset(pod for each in notes.maintenance for pod in each.pods)
    actions = [(sts, set_actions.actions_of(sts, state.spec)) for sts in sets]
    notes.problems += set_actions.without_leader(spec, actions)
    # One of three members down in maintenance leaves none to spare.
    if "maintenance_spends_budget" not in origins and any(each.leader for _, each in actions):
        spec = spec.but(maintenance_spends_budget=True)

    if problem := unknown_zone(spec.windows):
        where = f"{keys.SPEC} of {spec.target}" if origins["windows"] == keys.SPEC else "the rollout"
        notes.problems.append(f"The windows of {where} cannot be used: {problem}. Correct them.")
    notes.warnings += [LIFTED] * bool(defaults.windows and not spec.windows)
    if "zone" in spec.pause_after and not (spec.zone_label or spec.group or any(sts.group for sts in targeted)):
        notes.problems.append(f"pauseAfter has zone, but {spec.target} has no zones. Give zoneLabel, or take that out.")

    only = frozenset(pod_names(spec.only, spec.name))
    members = tuple(
        Member(
            sts,
            snapshot.pods.get(sts.uid, {}),
            is_targeted(spec, sts),
            *_delay(spec, origins, sts, notes),
            *_max_unavailable(spec, origins, sts, notes),
            maintenance=in_maintenance,
            exempt=spec.auto and sts.change is None,
            actions=own_actions,
            only=only,
        )
        for sts, own_actions in actions
    )
    group = targeted[0].group if targeted else None
    leased = Target(namespace=spec.namespace, kind="group", name=group) if group else spec.target
    return Scope(spec, origins, members, group, leased.lease_name, notes)


def _add_maintenance(notes: SettingNotes, source: str, pods: tuple[str, ...]) -> None:
    if pods:
        notes.maintenance.append(MaintenanceProgress(pods=pods, source=source))
        setting = source if source == keys.MAINTENANCE else f"the maintenance in {source}"
        notes.named += [(pod, setting) for pod in pods]


def _set_paused(sts: StatefulSet) -> str:
    """As a label or an annotation. Where the two differ, `false` loses."""
    values = (where.get(keys.SET_PAUSED, "").strip().lower() for where in (sts.annotations, sts.labels))
    return next((value for value in values if value not in ("", "false")), "")


def _unreadable_keys(sts: StatefulSet) -> Iterator[str]:
    if _set_paused(sts) not in ("", "true"):
        value = quoted(_set_paused(sts))
        yield f"{keys.SET_PAUSED} of StatefulSet {sts.name} is {value}. Write true or false, or remove it."
    yield from sts.misspelt_keys("StatefulSet")


def _unusable_spec(sts: StatefulSet, error: ValueError) -> str:
    return f"The annotation {keys.SPEC} of StatefulSet {sts.name} cannot be used ({error}). Correct or remove it."


def _annotated_defaults(spec: StatefulSetSpec, sets: list[StatefulSet], notes: SettingNotes) -> Policy:
    merged: dict[str, tuple[object, str]] = {}
    for sts in (each for each in sets if keys.SPEC in each.annotations):
        try:
            policy = parse_annotation(Policy, sts.annotations[keys.SPEC])
            pod_names([*policy.maintenance, *policy.last], spec.name)
        except ValueError as error:
            notes.problems.append(_unusable_spec(sts, error))
            continue
        for name, value in policy.given().items():
            if name in set_actions.FIELDS:
                continue
            first, giver = merged.setdefault(name, (value, sts.name))
            if first != value:
                notes.problems.append(
                    f"StatefulSets {giver} and {sts.name} disagree on {to_camel(name)} in {keys.SPEC}. "
                    f"Make them agree; for one set, use {keys.DELAY}, {keys.MAX_UNAVAILABLE} or {keys.MAINTENANCE}."
                )
    return _NO_POLICY.but(**{name: value for name, (value, _) in merged.items()})


def _read_sibling(sibling: StatefulSet, spec: StatefulSetSpec, notes: SettingNotes) -> None:
    """A group's maintenance may stand on any of its sets, and holds for a rollout of one set too."""
    _annotated_maintenance(sibling, notes)
    try:
        policy = parse_annotation(Policy, sibling.annotations.get(keys.SPEC, ""))
    except ValueError as error:
        notes.problems.append(_unusable_spec(sibling, error))
        return
    # An ordinal is one of the sibling's own.
    pods = [pod for pod in policy.maintenance if isinstance(pod, str)]
    _add_maintenance(notes, keys.SPEC, tuple(pod for pod in pods if split_pod_name(pod)[0] == spec.name))
    notes.named += [(pod, f"the maintenance in {keys.SPEC} of {sibling.name}") for pod in pods]


def _annotated_maintenance(sts: StatefulSet, notes: SettingNotes) -> tuple[str, ...]:
    text = f"{sts.labels.get(keys.MAINTENANCE, '')} {sts.annotations.get(keys.MAINTENANCE, '')}".strip()
    if (pods := _listed_pods(text, sts.name)) is not None:
        return pods
    notes.problems.append(
        f"{keys.MAINTENANCE} of StatefulSet {sts.name} is {quoted(text)}, which is not a list of ordinals. "
        "Write it like 1,3, or remove it."
    )
    return ()


@lru_cache(maxsize=256)
def _listed_pods(text: str, set_name: str) -> tuple[str, ...] | None:
    words = re.findall(r"[^,\s]+", text)
    try:
        pods = pod_names([parse_pod_reference(word) for word in words[: MAX_PODS + 1]], set_name)
    except ValueError:
        return None
    # A range such as 1-3 has the form of a pod's name.
    return pods if len(words) <= MAX_PODS and all(split_pod_name(pod)[0] == set_name for pod in pods) else None


def _delay(
    spec: StatefulSetSpec, origins: Mapping[str, str], sts: StatefulSet, notes: SettingNotes
) -> tuple[timedelta, str]:
    if spec.delay is not None:
        return spec.delay, origins["delay"]
    if (text := sts.setting(keys.DELAY)) is not None:
        try:
            return parse_duration(text), keys.DELAY
        except ValueError as error:
            notes.warnings.append(f"{keys.DELAY} of {sts.name} is ignored, so there is no delay: {error}.")
    return timedelta(0), "default"


def _max_unavailable(
    spec: StatefulSetSpec, origins: Mapping[str, str], sts: StatefulSet, notes: SettingNotes
) -> tuple[int | str, str]:
    amount: int | str = 1
    origin = "default"
    if spec.max_unavailable is not None:
        amount, origin = spec.max_unavailable, origins["max_unavailable"]
    elif (text := sts.setting(keys.MAX_UNAVAILABLE)) is not None:
        try:
            amount, origin = parse_amount(text), keys.MAX_UNAVAILABLE
        except ValueError as error:
            notes.warnings.append(f"{keys.MAX_UNAVAILABLE} of {sts.name} is ignored, so maxUnavailable is 1: {error}.")
    elif sts.own_strategy.max_unavailable is not None:
        amount, origin = sts.own_strategy.max_unavailable, "updateStrategy"
    return amount, origin
