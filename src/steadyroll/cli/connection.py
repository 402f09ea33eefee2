"""From the flags and the kubeconfig to a target and a client."""

import shlex
from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter, ValidationError
from temporalio.runtime import Runtime, TelemetryConfig

from steadyroll.cli.options import CallerOptions, ConnectionOptions
from steadyroll.client import Rollouts
from steadyroll.kube.kubeconfig import UnusableFile, default_namespace
from steadyroll.model.base import InputError, quoted, suggestion
from steadyroll.model.durations import parse_duration
from steadyroll.model.names import GroupName, Name, Namespace
from steadyroll.model.origin import MAX_BY, checked
from steadyroll.model.target import Kind, Target

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("statefulset", "statefulsets", "statefulset.apps", "sts"), "statefulset"),
    "group": "group",
    "waves": "waves",
    **dict.fromkeys(("workerdeployment", "workerdeployments", "workerdeployment.temporal.io"), "workerdeployment"),
}


def target_of(text: str, connection: ConnectionOptions) -> Target:
    kind, name = split_target(text)
    return Target(namespace="" if kind == "waves" else namespace_of(connection), kind=kind, name=name)


def split_target(text: str) -> tuple[Kind, str]:
    word, _, name = text.partition("/")
    if not name:
        raise InputError(
            f"{quoted(text)} is not a target; write statefulset/NAME, group/NAME, workerdeployment/NAME or waves/NAME"
        )
    if (kind := _KINDS.get(word.lower())) is None:
        way = suggestion(word.lower(), ["statefulset", "group", "workerdeployment", "waves"])
        raise InputError(f"{quoted(word)} is not a kind of target; {way}")
    return kind, _checked(GroupName if kind == "group" else Name, name)


def namespace_of(connection: ConnectionOptions) -> str:
    return _checked(Namespace, _context_namespace(connection) if connection.namespace is None else connection.namespace)


def duration_of(flag: str, text: str) -> timedelta:
    try:
        if duration := parse_duration(text):
            return duration
        raise ValueError("must be longer than 0s")
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


async def connect(connection: ConnectionOptions) -> Rollouts:
    if not connection.task_queue.strip():
        raise InputError("--task-queue: it is empty; give the worker's task queue")
    by = checked("--by", connection.by or "", MAX_BY) if isinstance(connection, CallerOptions) else ""
    # The SDK would print each retry of an outage to the terminal, and a command reports the cause itself.
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)), error_if_already_set=False)
    return await Rollouts.connect(
        connection.task_queue, timeout=duration_of("--request-timeout", connection.request_timeout), by=by
    )


def command_for(verb: str, target: Target, connection: ConnectionOptions, *more: str) -> str:
    """A command to copy, which leads to the same rollout."""
    if target.kind == "waves":
        return f"steadyroll {verb} {shlex.join([str(target), *more])}"
    queue = [] if connection.task_queue == ConnectionOptions.task_queue else ["--task-queue", connection.task_queue]
    words = [str(target), *more, "-n", target.namespace, *queue, *cluster_flags(connection)]
    return f"steadyroll {verb} {shlex.join(words)}"


def cluster_flags(connection: ConnectionOptions) -> list[str]:
    """kubectl takes the same."""
    flags = {"--context": connection.context, "--kubeconfig": connection.kubeconfig}
    return [word for flag, value in flags.items() if value for word in (flag, value)]


def _checked(kind: Any, text: str) -> str:
    try:
        return str(TypeAdapter(kind).validate_python(text))
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _context_namespace(connection: ConnectionOptions) -> str:
    try:
        return default_namespace(connection.kubeconfig, connection.context)
    except UnusableFile as error:
        raise InputError(f"Cannot use {error.path}: {error}. Correct it, or give -n.") from None
    except InputError as error:
        raise InputError(f"Cannot use the kubeconfig: {error}") from None
