"""Text for people. What comes from the cluster or from a signal must never act on a terminal."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta


def plain(text: str) -> str:
    """Control characters, line breaks among them, are spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shortened(text: str | None, most: int = 40) -> str:
    """For a cell of a table."""
    text = plain(text or "-")
    return text if len(text) <= most else f"{text[: most - 3]}..."


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]


def print_message(message: str) -> None:
    """Messages go to stderr, so that stdout holds data alone."""
    print(plain(message), file=sys.stderr, flush=True)


def when(moment: datetime, now: datetime | None = None) -> str:
    return f"{about((now or datetime.now(UTC)) - moment)} ago, at {moment.astimezone():%Y-%m-%d %H:%M:%S}"


def about(duration: timedelta) -> str:
    """Its two largest units, such as `4m10s`. It rounds up, so that a countdown reaches 0s at its end."""
    seconds = max(0, -int(-duration.total_seconds() // 1))
    for large, size, small, part in (("d", 86400, "h", 3600), ("h", 3600, "m", 60), ("m", 60, "s", 1)):
        if seconds >= size:
            rest = seconds % size // part
            return f"{seconds // size}{large}" + (f"{rest}{small}" if rest else "")
    return f"{seconds}s"
