"""Actions, which ask a pod something or tell it, and the settings that use them: `checks`, `leader` and `hooks`."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from steadyroll.model.base import Frozen, Input, quoted
from steadyroll.model.durations import Duration, Timeout, within
from steadyroll.model.forms import Trimmed, number_text, one_of
from steadyroll.model.selectors import parse_selector

Hook = Literal["before", "after", "stepDown"]
Method = Literal["get", "head", "post", "put", "patch", "delete"]
Scheme = Literal["http", "https"]
Asked = Literal["all", "followers", "next"]

_VARIABLE = re.compile(r"\$\((POD_NAME|POD_NAMESPACE|POD_ORDINAL|POD_IP|CANDIDATE)\)")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Any other `$(...)` stays as it is, since it may be a shell's."""
    return _VARIABLE.sub(lambda found: variables.get(found[1], found[0]), text)


def _port(value: object) -> int | str:
    text = number_text(value)
    if re.fullmatch(r"[0-9]{1,5}", text) and 0 < int(text) < 2**16:
        return int(text)
    if re.fullmatch(r"(?=.*[a-z])[-a-z0-9]{1,15}", text) and isinstance(value, str):
        return text
    raise ValueError(f"{quoted(value)} is not a port; give a number from 1 to 65535, or the name of a container's port")


def _path(text: str) -> str:
    if re.match(r"https?://", text):
        raise ValueError("it is a URL; give only its path, since the request always goes to the pod")
    # The path is appended to one of the API server's, and must not lead out of that.
    if {".", ".."} & set(re.split(r"[/\\]", unquote(text.partition("?")[0]))):
        raise ValueError(f"{quoted(text)} has a . or .. segment; write the path without it")
    return text if text.startswith("/") else f"/{text}"


def _body(value: object) -> str:
    try:
        text = value if isinstance(value, str) else json.dumps(value, allow_nan=False)
        json.loads(_VARIABLE.sub("0", text))
    except (ValueError, TypeError, RecursionError):
        raise ValueError("it is not JSON; write a mapping, or JSON in single quotes") from None
    return text


def _command(value: object) -> object:
    if not (isinstance(value, list | tuple) and value and value[0] != ""):
        raise ValueError("write the program and its arguments as a list, such as [etcdctl, endpoint, health]")
    return value


def _checks(value: object) -> object:
    if not isinstance(value, list | tuple):
        raise ValueError("write a list, such as [{http: {port: 8008, path: /health}}]")
    return value


def _selector(text: str) -> str:
    parse_selector(text)
    return text


class _Complete(Input):
    """Names a missing field together with an example."""

    example: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _has_required_fields(cls, raw: object) -> object:
        required = {name: field.alias for name, field in cls.model_fields.items() if field.is_required()}
        for name, alias in required.items():
            if isinstance(raw, dict) and raw.get(name) is None and raw.get(alias) is None:
                # A misspelt field explains more than the missing one does.
                cls._known_fields(raw)  # type: ignore[operator]
                raise ValueError(f"{alias} is missing; write it like {cls.example}")
        return raw


class _InPod(_Complete):
    contains: Annotated[str, Field(min_length=1, max_length=1024)] | None = None
    timeout: Annotated[Timeout, within(longest=timedelta(days=1))] = timedelta(seconds=10)


class Http(_InPod):
    """A request through the API server's pod proxy. It passes on a 2xx reply."""

    example = "{port: 8008, path: /health}"

    port: Annotated[int | str, BeforeValidator(_port)]
    path: Annotated[Trimmed, Field(max_length=2048), AfterValidator(_path)] = "/"
    method: Annotated[Method, one_of(Method, "method")] = "get"
    scheme: Annotated[Scheme, one_of(Scheme, "scheme")] = "http"
    body: Annotated[str, BeforeValidator(_body)] | None = None

    @model_validator(mode="after")
    def _can_carry_its_body(self) -> Self:
        if self.body is not None and self.method in ("get", "head"):
            raise ValueError("a body needs a method such as POST; give one")
        return self


class Exec(_InPod):
    """A command in one of the pod's containers. It passes on exit code 0."""

    example = "{command: [etcdctl, endpoint, health]}"

    command: Annotated[tuple[str, ...], BeforeValidator(_command)]
    container: Annotated[Trimmed, Field(pattern=r"^[-a-z0-9]{1,63}$")] | None = None

    @property
    def program(self) -> str:
        """Without arguments, even where someone has written the whole command as one item."""
        return self.command[0].strip().partition(" ")[0]


class Workflow(_Complete):
    """A child workflow of the user's own. It passes when it completes."""

    example = "{type: DrainNode, taskQueue: storage}"

    type: Annotated[Trimmed, Field(pattern=r"\S", max_length=200)]
    task_queue: Annotated[Trimmed, Field(pattern=r"\S", max_length=200)]


class HookInput(Frozen):
    """What a `workflow` action is started with."""

    namespace: str
    set: str
    pod: str
    hook: Hook
    # Only for `stepDown`.
    candidate: str | None = None


class _OneWay(Input):
    ways: ClassVar[tuple[str, ...]] = ("http", "exec")

    http: Http | None = None
    exec: Exec | None = None

    @property
    def in_pod(self) -> Http | Exec | None:
        return self.http or self.exec

    @model_validator(mode="before")
    @classmethod
    def _only_asks(cls, raw: object) -> object:
        if isinstance(raw, dict) and raw.get("workflow") and "workflow" not in cls.ways:
            raise ValueError("a workflow can run only as a hook or as stepDown; use http or exec here")
        return raw

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if sum(getattr(self, way) is not None for way in self.ways) != 1:
            raise ValueError(f"give exactly one of {', '.join(self.ways[:-1])} and {self.ways[-1]}")
        return self


class Action(_OneWay):
    ways = ("http", "exec", "workflow")

    workflow: Workflow | None = None

    @property
    def is_told_the_candidate(self) -> bool:
        return self.workflow is not None or "$(CANDIDATE)" in self.model_dump_json()


class Check(_OneWay):
    """Must pass before a serving pod is removed."""

    pods: Annotated[Asked, one_of(Asked, "choice of pods")] = "all"
    interval: Annotated[Duration, within(shortest=timedelta(milliseconds=100))] = timedelta(seconds=2)
    timeout: Timeout | None = None


class Leader(_OneWay):
    """How to find the leader, and how to make it hand over."""

    ways = ("http", "exec", "selector")

    selector: Annotated[str, Field(max_length=1024), AfterValidator(_selector)] | None = None
    step_down: Action | None = None


class Hooks(Input):
    before: Action | None = None
    after: Action | None = None


class Actions(Input):
    """The settings that belong to one set, also in a group."""

    checks: Annotated[tuple[Check, ...], Field(max_length=20), BeforeValidator(_checks)] = ()
    leader: Leader | None = None
    hooks: Hooks = Hooks()

    def action(self, hook: Hook) -> Action | None:
        if hook == "stepDown":
            return self.leader.step_down if self.leader else None
        return self.hooks.before if hook == "before" else self.hooks.after

    def all_actions(self) -> Iterator[tuple[str, Http | Exec | Workflow]]:
        """Each with its place in the settings."""
        places: dict[str, _OneWay | None] = {f"checks.{place}": each for place, each in enumerate(self.checks)}
        places |= {"leader": self.leader, "leader.stepDown": self.action("stepDown")}
        places |= {"hooks.before": self.hooks.before, "hooks.after": self.hooks.after}
        for place, each in places.items():
            if each and (action := each.in_pod or getattr(each, "workflow", None)):
                yield place, action

    @model_validator(mode="after")
    def _names_a_candidate_only_in_step_down(self) -> Self:
        for place, action in self.all_actions():
            if place != "leader.stepDown" and "$(CANDIDATE)" in action.model_dump_json():
                raise ValueError(f"{place}: $(CANDIDATE) is known only in leader.stepDown; take it out")
        return self


def describe(action: Http | Exec | Workflow) -> str:
    """For messages. It leaves out a query, a body and arguments, where people may have put a password."""
    match action:
        case Http():
            return f"{action.method.upper()} {quoted(action.path.partition('?')[0])} on port {action.port}"
        case Exec():
            return f"exec {quoted(action.program)}"
        case _:
            return f"workflow {quoted(action.type)} on task queue {quoted(action.task_queue)}"
