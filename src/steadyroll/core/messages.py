"""Small pieces of messages."""

from collections.abc import Sequence
from datetime import datetime

from steadyroll.core.steps import Done, Hold, Sleep
from steadyroll.model.reasons import Reason


def hold(reason: Reason, message: str, retry_at: datetime | None = None) -> Hold:
    return Hold(reason=reason, message=message, retry_at=retry_at)


def sleep(reason: Reason, message: str, until: datetime) -> Sleep:
    return Sleep(reason=reason, message=message, until=until)


def done(reason: Reason, message: str) -> Done:
    return Done(reason=reason, message=message)


def listed(names: Sequence[str], most: int = 5) -> str:
    """`a`, `a and b`, or `a, b, c, d, e and 7 more`."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str = "pod") -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
