"""The input of `WaveRollout`, and the payloads of its signals."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator
from pydantic_core import to_json

from steadyroll.model.base import Input, InputError, quoted, suggestion, to_camel
from steadyroll.model.durations import Duration
from steadyroll.model.forms import Switch, Trimmed, number_text, one_of
from steadyroll.model.names import Name
from steadyroll.model.signals import Note
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.target import Target

MAX_TARGETS = 1000
# Each target's input is in the history, and may be there again for its undo.
_MAX_EXPANDED_BYTES = 4 * 1024 * 1024
_NAMES = ("name", "group")

OnFailure = Literal["stop", "rollback"]


def _task_queue(text: str) -> str:
    if not (text.strip() and text.isprintable() and len(text.encode()) <= 255):
        raise ValueError(f"{quoted(text)} is not a task queue: use 1 to 255 printable characters")
    if text.startswith("/_sys/"):
        raise ValueError(f"{quoted(text)} is reserved by Temporal; give the task queue of the cluster's worker")
    return text


def _a_list(raw: object) -> object:
    if not isinstance(raw, list | tuple):
        raise ValueError(f"expected a list, not {quoted(raw)}; begin each item with a dash, or put them in brackets")
    return raw


class _Queue(Input):
    task_queue: Annotated[Trimmed, AfterValidator(_task_queue)]


class Wave(Input):
    """Targets that roll together. Each is `taskQueue`, and any fields of a `StatefulSetSpec`."""

    targets: Annotated[Sequence[Any], BeforeValidator(_a_list)] = ()
    soak: Duration = timedelta(0)
    approve: Switch = False

    @model_validator(mode="before")
    @classmethod
    def _has_no_blank(cls, raw: object) -> object:
        """A variable that was not set must not let the next wave start."""
        for field, example in (("approve", "true or false"), ("soak", "a duration")):
            if isinstance(raw, dict) and raw.get(field, True) is None:
                raise ValueError(f"{field}: it has no value; write {example}, or leave it out")
        return raw

    @model_validator(mode="after")
    def _has_targets(self) -> Self:
        if not self.targets:
            raise ValueError("it has no target; give one, as in targets: [{taskQueue: staging}]")
        return self


class WaveSpec(Input):
    """One rollout across clusters. `docs/waves.md` describes every field."""

    name: Name
    template: Mapping[str, Any] = Field(default_factory=dict)
    waves: Annotated[Sequence[Wave], BeforeValidator(_a_list)] = ()
    on_failure: Annotated[OnFailure, one_of(OnFailure, "action")] = "stop"
    allow_skips: Switch = False
    # The template's lists and mappings, parsed. Parsing them for each target could outlast a workflow task.
    _collections: dict[str, object] = PrivateAttr(default_factory=dict)

    @classmethod
    def parse(cls, raw: object) -> Self:
        try:
            return super().parse(raw)
        except InputError as error:
            # People count waves from 1, as an approval does.
            message = re.sub(r"(^|; )waves\.(\d+)[.:] ?", lambda at: f"{at[1]}wave {int(at[2]) + 1}: ", str(error))
            raise InputError(message) from None

    @property
    def target(self) -> Target:
        return Target(namespace="", kind="waves", name=self.name)

    @property
    def change(self) -> str | None:
        """For people. What each cluster had before is in its own rollout."""
        shared = _fields(self.template)
        images = shared.get("images")
        changes = [f"{name}: {image}" for name, image in images.items()] if isinstance(images, Mapping) else []
        return ", ".join([*changes, *(each for each in ("restart", "undo") if shared.get(each) is True)])[:300] or None

    def rollout(self, wave: int, place: int) -> tuple[str, StatefulSetSpec]:
        """The task queue and the input of one target. Both arguments count from 0."""
        own = _fields(self.waves[wave].targets[place], "taskQueue")
        if "taskQueue" not in own:
            raise InputError("give taskQueue, the task queue of the cluster's worker")
        queue = _Queue.parse({"taskQueue": own.pop("taskQueue")}).task_queue
        parsed = {name: value for name, value in self._collections.items() if to_camel(name) not in own}
        left_out = {*map(to_camel, parsed), *(_NAMES if own.keys() & _NAMES else ())}
        shared = {key: value for key, value in _fields(self.template).items() if key not in left_out}
        # A child that waits for maintenance to end would hold its wave for that long.
        spec = StatefulSetSpec.parse({"waitForMaintenance": False, **shared, **own})
        try:
            return queue, spec.but(**parsed).consistent()
        except ValueError as error:
            raise InputError(str(error)) from None

    def rollouts(self) -> list[list[tuple[str, StatefulSetSpec]]]:
        """By wave."""
        return [[self.rollout(at, n) for n in range(len(wave.targets))] for at, wave in enumerate(self.waves)]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.waves:
            raise ValueError("waves: there is none; give one, as in waves: [{targets: [{taskQueue: staging}]}]")
        if (count := sum(len(wave.targets) for wave in self.waves)) > MAX_TARGETS:
            raise ValueError(f"waves: they have {count} targets, and a rollout takes at most {MAX_TARGETS}; split it")
        try:
            shared = _fields(self.template)
            # The template need not name a set, if each target does.
            given = StatefulSetSpec.parse(shared if shared.keys() & _NAMES else {**shared, "name": "any"}).given()
        except InputError as error:
            raise ValueError(f"template: {error}") from None
        self._collections = {
            name: value for name, value in given.items() if isinstance(shared.get(to_camel(name)), list | tuple | dict)
        }
        if count * len(to_json(shared)) > _MAX_EXPANDED_BYTES:
            raise ValueError(f"template: {count} copies of it are larger than 4 MiB; shorten it, or split the rollout")
        seen: dict[str, str] = {}
        for at, wave in enumerate(self.waves):
            for n in range(len(wave.targets)):
                place = f"wave {at + 1}, target {n + 1}"
                try:
                    self._check(*self.rollout(at, n), place, seen)
                except InputError as error:
                    raise ValueError(f"{place}: {error}") from None
        return self

    def _check(self, queue: str, spec: StatefulSetSpec, place: str, seen: dict[str, str]) -> None:
        if (first := seen.setdefault(spec.target.workflow_id(queue), place)) != place:
            raise InputError(f"{spec.target} on task queue {quoted(queue)} is given in {first} too; give it once")
        if self.on_failure == "rollback" and not spec.images:
            raise InputError(
                "onFailure: rollback needs images, or there is no change to undo; give images, or use stop"
            )
        if spec.steal_lease:
            raise InputError("stealLease: waves displace no rollout; start that one by its own target")


def _fields(raw: object, *more: str) -> dict[str, object]:
    """In camelCase and without nulls, so that a target's field replaces the template's in either spelling."""
    if not isinstance(raw, Mapping):
        raise InputError(f"expected fields such as {{taskQueue: staging}}, not {quoted(raw)}")
    known, found = [*more, *map(to_camel, StatefulSetSpec.model_fields)], dict[str, object]()
    for key, value in raw.items():
        if (name := to_camel(str(key)[:100])) not in known:
            raise InputError(f"unknown field {quoted(key)}; {suggestion(name, known)}")
        if name in found:
            raise InputError(f"{name} is given twice; give it once")
        found[name] = value
    # An empty `only` is refused, however it is written.
    return {name: value for name, value in found.items() if value is not None or name == "only"}


class WaveNote(Note):
    """For `pause`. A workflow cannot see who signals it, so `by` is what the children are told."""

    by: Annotated[str, Field(max_length=200)] = ""


class WaveResume(WaveNote):
    """With `wave` it is an approval, and lifts no pause."""

    wave: Annotated[int, Field(ge=1, le=MAX_TARGETS)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _wave_is_a_number(cls, raw: object) -> object:
        if isinstance(raw, dict) and (wave := raw.get("wave")) is not None and not number_text(wave).isdecimal():
            raise ValueError(f"wave: {quoted(wave)} is not a wave's number, such as 2")
        return raw
