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
)


def as_text(notification: Notification, task_queue: str, limit: int) -> str:
    """The message is cut in its middle to fit `limit`, since its end says what to do. No command is cut."""
    place = f" in namespace {notification.namespace}" if notification.namespace else ""
    headline = (
        f"{notification.target}{place}, on task queue {task_queue}: {notification.phase} ({notification.reason}) "
        f"{'at' if notification.phase.closed else 'since'} {notification.since.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    )
    headline, message, *commands = map(_without_markup, (headline, notification.message, *notification.commands))
    room = max(limit - sum(len(each) + 1 for each in (headline, *commands)), _SHORTEST_MESSAGE)
    if len(message) > room:
        half = (room - 5) // 2
        message = f"{message[:half].rstrip('*<')} ... {message[-half:].lstrip('*_@')}"
    return "\n".join([headline, message, *commands])


def _without_markup(text: str) -> str:
    """Control characters, line breaks among them, are spelt out."""
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    for pattern, harmless in _MARKUP:
        text = re.sub(pattern, harmless, text)
    return text
