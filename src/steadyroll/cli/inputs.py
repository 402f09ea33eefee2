"""Turns flags and a spec file into the input of a workflow or a signal."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic.alias_generators import to_camel

from steadyroll.cli.connection import namespace_of, split_target
from steadyroll.cli.options import ConnectionOptions, PolicyFlags, TuningFlags
from steadyroll.client import Spec, StatefulSetSpec, WaveSpec, WorkerDeploymentSpec
from steadyroll.client._waves import check_time_zones
from steadyroll.core.windows import unknown_zone
from steadyroll.model.annotation import load_document
from steadyroll.model.base import MAX_INPUT_BYTES, Input, InputError, quoted

InputT = TypeVar("InputT", bound=Input)

_FLAGS = {
    "images": "--image",
    "roles": "--role",
    "build_ids": "--build-id",
    "gates": "--gate",
    "leader": "--leader-selector",
    "windows": "--window",
}


def spec_of(
    target: str | None,
    connection: ConnectionOptions,
    policy: PolicyFlags,
    images: Sequence[str] | None = None,
    **actions: bool,
) -> Spec:
    """The target and the flags, over the file."""
    document = _read(policy.file) if policy.file else {}
    if _is_waves(target, document):
        way = "Name one cluster's target, or use start with --restart or --undo."
        raise InputError(f"This command does not take waves. {way}")
    return _spec_of(target, connection, _flags(policy, images, actions), document, policy.file)


def spec_or_waves_of(
    target: str | None,
    connection: ConnectionOptions,
    policy: PolicyFlags,
    images: Sequence[str] | None = None,
    **actions: bool,
) -> Spec | WaveSpec:
    document = _read(policy.file) if policy.file else {}
    parse = _waves_of if _is_waves(target, document) else _spec_of
    return parse(target, connection, _flags(policy, images, actions), document, policy.file)


def _is_waves(target: str | None, document: Mapping[object, object]) -> bool:
    return bool(document.keys() & {"waves", "template"}) if target is None else split_target(target)[0] == "waves"


def _flags(policy: PolicyFlags, images: Sequence[str] | None, actions: Mapping[str, bool]) -> dict[str, object]:
    flags = fields_of(policy) | {name: value for name, value in actions.items() if value}
    return flags | ({"images": pairs("images", images, "main=app:v2")} if images else {})


def _spec_of(
    target: str | None,
    connection: ConnectionOptions,
    flags: Mapping[str, object],
    document: dict[object, object],
    file: Path | None,
) -> Spec:
    if target is not None:
        kind, name = split_target(target)
        document = {key: value for key, value in document.items() if key not in ("name", "group")}
        document["group" if kind == "group" else "name"] = name
        resource = kind == "workerdeployment"
    elif file:
        resource = "maxUnavailablePerVersion" in {to_camel(str(key)) for key in (*document, *flags)}
    else:
        raise InputError("Name a target, such as statefulset/cache, or give -f FILE.")
    if connection.namespace is not None or document.get("namespace") is None:
        document["namespace"] = namespace_of(connection)
    if resource:
        return parse_flags(WorkerDeploymentSpec, "a WorkerDeployment", flags, document, file)
    return parse_flags(StatefulSetSpec, "a StatefulSet", flags, document, file)


def _waves_of(
    target: str | None,
    connection: ConnectionOptions,
    flags: Mapping[str, object],
    document: dict[object, object],
    file: Path | None,
) -> WaveSpec:
    """The flags go over the template. A target's own fields still replace both."""
    if file is None:
        raise InputError(f"{target} needs its waves: give -f FILE.")
    if foreign := [name for name in flags if name not in StatefulSetSpec.model_fields or name == "uid"]:
        raise InputError(f"{flag_for(foreign[0])} does not apply to waves.")
    flags = {**flags, **({} if connection.namespace is None else {"namespace": connection.namespace})}
    if flags and isinstance(template := document.get("template") or {}, dict):
        document = document | {"template": _over(template, flags)}
    try:
        spec = WaveSpec.parse(document | ({} if target is None else {"name": split_target(target)[1]}))
        check_time_zones(spec)
    except InputError as error:
        message = str(error)
        for name in flags:
            message = re.sub(rf"^template: {to_camel(name)}(\.[^:\s]*)?:", f"{flag_for(name)}:", message)
        raise InputError(message if message.startswith("--") else f"{file}: {message}") from None
    return spec


def _over(document: Mapping[object, object], flags: Mapping[str, object]) -> dict[object, object]:
    merged = dict(document)
    for name, value in flags.items():
        under = [merged.pop(key) for key in (name, to_camel(name)) if key in merged]
        both_map = under and isinstance(under[0], dict) and isinstance(value, dict)
        merged[to_camel(name)] = under[0] | value if both_map else value  # type: ignore[operator]
    return merged


def parse_flags(
    model: type[InputT],
    what: str,
    flags: Mapping[str, object],
    document: Mapping[object, object] | None = None,
    file: Path | None = None,
) -> InputT:
    """An error names the flag or the file that it is about."""
    if foreign := [name for name in flags if name not in model.model_fields]:
        raise InputError(f"{flag_for(foreign[0])} does not apply to {what}.")
    try:
        parsed = model.parse(_over(document or {}, flags))
        # The worker would say so too, but only after a signal has blocked its rollout.
        if problem := unknown_zone(getattr(parsed, "windows", ())):
            raise InputError(f"windows: {problem}")
        return parsed
    except InputError as error:
        message = str(error)
        named = flags if file else model.model_fields
        for name in named:
            message = re.sub(rf"(^|; ){to_camel(name)}(\.[^:\s]*)?:", rf"\g<1>{flag_for(name)}:", message)
        raise InputError(f"{file}: {message}" if file and not message.startswith("--") else message) from None


def fields_of(flags: TuningFlags) -> dict[str, object]:
    """The flags that were given, in the shape of the input's fields."""
    fields: dict[str, Any] = {
        name: value for name, value in vars(flags).items() if value is not None and name != "file"
    }
    for name in fields.keys() & {"only", "maintenance", "last", "pause_after"}:
        fields[name] = words(fields[name])
    for name in fields.keys() & {"roles", "build_ids"}:
        fields[name] = {key: _limits(value) for key, value in pairs(name, fields[name], "current=1,25%").items()}
    if fields.pop("no_windows", False) and fields.setdefault("windows", []):
        raise InputError("--window and --no-windows exclude each other. Give one.")
    if "leader_selector" in fields:
        fields["leader"] = {"selector": fields.pop("leader_selector")}
    gate = {to_camel(name.removeprefix("gate_")): fields.pop(name) for name in list(fields) if name.startswith("gate_")}
    queries = fields.pop("gate", ())
    if gate or queries:
        if len(queries) != 1:
            raise InputError("Give --gate QUERY once, with its bounds. For several gates, use -f FILE.")
        if not gate.keys() & {"atLeast", "atMost"}:
            raise InputError("--gate needs a bound: give --gate-at-least, --gate-at-most or both.")
        fields["gates"] = [{"prometheus": queries[0], **gate}]
    return fields


def words(values: Sequence[str]) -> list[str]:
    """An empty one is kept, to be refused: it may be an unset variable that was meant to protect a pod."""
    return [word.strip() for value in values for word in value.split(",")]


def pairs(field: str, values: Sequence[str] | None, example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in values or ():
        key, _, value = text.partition("=")
        if not key or not value:
            raise InputError(f"{flag_for(field)}: {quoted(text)} is not like {example}")
        if found.setdefault(key, value) != value:
            raise InputError(f"{flag_for(field)}: {quoted(key)} is given twice; give one value")
    return found


def flag_for(field: str) -> str:
    return _FLAGS.get(field) or "--" + field.replace("_", "-")


def _limits(text: str) -> dict[str, str]:
    down, _, surge = text.partition(",")
    return {field: value for field, value in (("maxUnavailable", down), ("maxSurge", surge)) if value}


def _read(file: Path) -> dict[object, object]:
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            document = load_document(stream.read(MAX_INPUT_BYTES + 1))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{file}: expected fields such as 'delay: 30s', not {quoted(document)}")
    if not document:
        raise InputError(f"{file}: it holds no field; write some, such as 'delay: 30s', or leave out -f")
    if "apiVersion" in document:
        raise InputError(f"{file}: this is a Kubernetes manifest; -f takes a rollout's input, such as 'delay: 30s'")
    return dict(document)
