"""A notification as plain text. Many chat services read any text as markup, so users' words must hold none."""

import re
from datetime import UTC

from steadyroll.core.notification import Notification

_SHORTEST_MESSAGE = 100
# Each is replaced only where it could act, so that `a * b`, `a < b`, `up_total` and `app@sha256` stay as they are.
_MARKUP = (
    (r"(?<![A-Za-z0-9])@|@(?=(?i:everyone|here|channel|all|room))", "\N{FULLWIDTH COMMERCIAL AT}"),
    (r"<(?![ =])", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}"),
    (r"(?<! )\*|\*(?! )", "\N{ASTERISK OPERATOR}"),
    (r"(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", "\N{FULLWIDTH LOW LINE}"),
    (r"~", "\N{TILDE OPERATOR}"),
    (r"`", "'"),
    (r"\](?=\()", "] "),
    (r"\|(?=\|)", "| "),
    # A heading, a quotation, a list or a link's definition.
    (r"^\s*(?=[-+*#>\[]|\d+[.)] )", "\N{MIDDLE DOT} "),
)


def as_text(notification: Notification, task_queue: str, limit: int) -> str:
    """To fit `limit`, warnings are left out, and then the middle of the message: its end says what to do."""
    headline, message = _without_markup(_headline(notification, task_queue)), _without_markup(notification.message)
    commands = [_without_markup(each) for each in notification.commands]
    # Two characters for each line break, since Markdown needs an empty line.
    room = max(limit - sum(len(each) + 2 for each in (headline, *commands)), _SHORTEST_MESSAGE)
    if len(message) > room:
        half = (room - 5) // 2
        message = _without_markup(f"{message[:half]} ... {message[-half:]}")
    lines = [message]
    for warning in map(_without_markup, notification.warnings):
        if sum(len(each) + 2 for each in lines) + len(warning) <= room:
            lines.append(warning)
    return "\n".join([headline, *lines, *commands])


def _headline(notification: Notification, task_queue: str) -> str:
    phase, reason = notification.phase, notification.reason
    place = f" in namespace {notification.namespace}" if notification.namespace else ""
    state = phase if reason == phase else f"{phase} ({reason})"
    when = f"{'at' if phase.closed else 'since'} {notification.since.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return f"{notification.target}{place}, on task queue {task_queue}: {state} {when}"


def _without_markup(text: str) -> str:
    """Control characters, line breaks among them, are spelt out."""
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    for pattern, harmless in _MARKUP:
        text = re.sub(pattern, harmless, text)
    return text
