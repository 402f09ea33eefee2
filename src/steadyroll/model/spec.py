"""The input of `StatefulSetRollout`."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from steadyroll.model import keys
from steadyroll.model.actions import Actions, Workflow
from steadyroll.model.amounts import Amount, parse_amount
from steadyroll.model.base import Input
from steadyroll.model.durations import Duration, Timeout, within
from steadyroll.model.forms import Switch, one_of, plain_keys, trimmed, word
from steadyroll.model.names import GroupName, Image, LabelKey, Name, Namespace, Pods, Uid, pod_names
from steadyroll.model.signals import Remark
from steadyroll.model.target import Target
from steadyroll.model.windows import Windows

Bound = Annotated[float, Field(allow_inf_nan=False)]
NAMED_CHECKPOINTS = ("set", "zone", "followers")
Checkpoint = Annotated[
    int | str, BeforeValidator(lambda value: word(value) if word(value) in NAMED_CHECKPOINTS else parse_amount(value))
]
Removal = Literal["evict", "delete"]
Order = Literal["descending", "ascending"]
OnStall = Literal["wait", "fail", "rollback"]


class Gate(Input):
    """Every series of a Prometheus query must lie within bounds before a serving pod is removed."""

    prometheus: Annotated[str, Field(pattern=r"\S", max_length=8192)]
    at_least: Bound | None = None
    at_most: Bound | None = None
    interval: Annotated[Duration, within(shortest=timedelta(seconds=1))] = timedelta(seconds=30)
    timeout: Timeout | None = None

    @model_validator(mode="after")
    def _has_bounds(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("a gate needs a bound: give atLeast, atMost or both")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("atLeast is above atMost, so this gate could never pass")
        return self


class Tuning(Input):
    """The settings that the signal `configure` can change."""

    delay: Duration | None = None
    max_unavailable: Amount | None = None
    ready_timeout: Timeout = timedelta(minutes=15)
    removal: Annotated[Removal, one_of(Removal, "way to remove")] = "evict"
    windows: Windows = ()


class Configure(Tuning):
    """The payload of the signal `configure`."""

    reason: Remark = ""


class Policy(Actions, Tuning):
    """How to roll: the settings that the annotation `steadyroll/spec` can give."""

    maintenance: Pods = ()
    paused: Switch = False
    order: Annotated[Order, one_of(Order, "order")] = "descending"
    last: Pods = ()
    on_stall: Annotated[OnStall, one_of(OnStall, "action")] = "wait"
    wait_for_maintenance: Switch | None = None
    maintenance_spends_budget: Switch = False
    create_blocked_pods: Switch = True
    ignore_other_driver: Switch = False
    zone_label: LabelKey | None = None
    set_delay: Duration = timedelta(0)
    pause_after: Annotated[Sequence[Checkpoint], Field(max_length=100)] = ()
    gates: Annotated[Sequence[Gate], Field(max_length=20)] = ()


class RevisionChange(Input):
    """A change of a set's template, from one revision to the next."""

    before: Name
    after: Name | None = None


class StatefulSetSpec(Policy):
    """What to roll, and how. `docs/contract.md` describes every field."""

    namespace: Namespace = "default"
    name: Name | None = None
    group: GroupName | None = None
    uid: Uid | None = None
    only: Pods = ()
    images: Annotated[Mapping[str, Image], plain_keys(trimmed)] = Field(default_factory=dict)
    restart: Switch = False
    undo: Switch = False
    undo_only: Mapping[Name, RevisionChange] = Field(default_factory=dict, min_length=1)
    release: Switch = False
    steal_lease: Switch = False
    auto: Switch = False

    @property
    def target(self) -> Target:
        kind: Literal["group", "statefulset"] = "group" if self.group else "statefulset"
        return Target(namespace=self.namespace, kind=kind, name=self.group or self.name or "")

    @property
    def uses_actions(self) -> bool:
        return bool(Actions.model_fields.keys() & self.model_fields_set) or "followers" in self.pause_after

    @property
    def uses_zones_only_or_windows(self) -> bool:
        return bool({"zone_label", "only", "windows"} & self.model_fields_set) or "zone" in self.pause_after

    @model_validator(mode="before")
    @classmethod
    def _only_names_a_pod(cls, raw: object) -> object:
        """A script that found no pod may write null as well as an empty list."""
        if isinstance(raw, dict) and raw.get("only", True) in (None, [], ()):
            raise ValueError("only: it is empty; name the pods to roll, or leave it out to roll them all")
        return raw

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        return self.consistent()

    def consistent(self) -> Self:
        """Itself, or `ValueError` if its fields do not go together."""
        if (self.name is None) == (self.group is None):
            raise ValueError("give either name, for one StatefulSet, or group")
        if self.group and self.uid:
            raise ValueError("uid is the UID of the StatefulSet given by name; a group has none")
        if self.undo_only and not self.undo:
            raise ValueError("undoOnly limits an undo; give undo too")
        actions = [name for name in ("images", "restart", "undo", "release") if getattr(self, name)]
        if len(actions) > 1 and (self.undo or self.release):
            raise ValueError(f"{' and '.join(actions)} exclude each other; use one rollout for each")
        if self.only and self.release:
            raise ValueError("only and release exclude each other, since a release removes no pod; leave out only")
        for place, action in self.all_actions():
            if not isinstance(action, Workflow):
                raise ValueError(
                    f"{place}: http and exec cannot be given as input, or whoever can start a workflow could run code "
                    f"in any pod; put this into the annotation {keys.SPEC} of the StatefulSet"
                )
        for field in ("maintenance", "last", "only") if self.group else ():
            try:
                pod_names(getattr(self, field), None)
            except ValueError as error:
                raise ValueError(f"{field}: {error}") from None
        return self
