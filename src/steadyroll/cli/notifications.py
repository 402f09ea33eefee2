"""Reads the worker's `--notify-on`, and gives each notification the commands to type."""

import re
from collections.abc import Iterator
from datetime import timedelta

from steadyroll.cli.connection import command_for
from steadyroll.cli.options import ConnectionOptions
from steadyroll.cli.wording import reworded
from steadyroll.core.notification import BLOCKED_FOR, Notification, Topic
from steadyroll.core.status import RolloutStatus
from steadyroll.model.base import InputError, quoted, suggestion
from steadyroll.model.durations import parse_duration
from steadyroll.model.progress import Progress

_NAMES = {str(each): {each} for each in Topic} | {"closed": {Topic.FAILED, Topic.CANCELLED, Topic.COMPLETED}}


def chosen_topics(given: list[str]) -> tuple[set[Topic], timedelta]:
    """The topics, and how long a rollout must be blocked. Raises `InputError`."""
    topics, blocked_for = set[Topic](), BLOCKED_FOR
    for word in (word for each in given for word in each.split(",")):
        name, has_time, time = (part.strip() for part in word.lower().partition("="))
        if name not in _NAMES:
            raise InputError(f"{quoted(name)} is not known; {suggestion(name, list(_NAMES))}")
        if has_time and name != Topic.BLOCKED:
            raise InputError("only blocked takes a duration, as in blocked=10m")
        try:
            blocked_for = parse_duration(time) if has_time else blocked_for
        except ValueError as error:
            raise InputError(f"blocked: {error}") from None
        topics |= _NAMES[name]
    return topics or set(Topic), blocked_for


def describe(task_queue: str, key: str, status: RolloutStatus) -> Notification:
    connection = ConnectionOptions(task_queue=task_queue)
    progress = Progress(phase=status.phase, reason=status.reason, message=status.message, warnings=status.warnings)
    progress = reworded(progress, status.target, connection)
    return Notification(
        key=key,
        target=str(status.target),
        namespace=status.target.namespace,
        phase=status.phase,
        reason=status.reason,
        # The undo gets a line of its own, which is never cut.
        message=re.sub(r"(; t| T)o go back: steadyroll undo [^;]*$", "", progress.message),
        warnings=progress.warnings,
        since=status.since,
        commands=tuple(f"{purpose}: {command}" for purpose, command in _commands(status, connection)),
    )


def _commands(status: RolloutStatus, connection: ConnectionOptions) -> Iterator[tuple[str, str]]:
    target = status.target
    if status.may_be_a_bad_release:
        yield "If the release is bad", f"{command_for('undo', target, connection)} --cancel-open"
    if status.phase.closed:
        yield "To see what happened", command_for("history", target, connection)
    else:
        yield "To see where it stands", command_for("status", target, connection)
