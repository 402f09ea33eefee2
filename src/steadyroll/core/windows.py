"""When time windows are open. A window is open whenever the clock on the wall in its time zone reads a time within it.

So an hour that daylight saving time skips does not happen, and one that it repeats is open twice.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from zoneinfo import ZoneInfo

from steadyroll.core.messages import listed, sleep
from steadyroll.core.steps import Sleep
from steadyroll.model.base import quoted
from steadyroll.model.reasons import Reason
from steadyroll.model.windows import EXAMPLE, Window, parse_window

Span = tuple[datetime, datetime]

LIFTED = "No window applies for as long as this rollout is open, whatever steadyroll/spec says."
_SECOND = timedelta(seconds=1)
# A weekly window may fall into a skipped hour once.
_DAYS_TO_NEXT = 16
_DAYS_TO_END = 92


def unknown_zone(windows: Sequence[str]) -> str | None:
    """The complaint about the first window whose time zone does not exist. Ask this before anything else here."""
    for text in windows:
        if (name := parse_window(text).zone).lower() not in _zone_names():
            by_city = {each.rpartition("/")[2]: each for each in _zone_names() if "/" in each}
            close = get_close_matches(name.rpartition("/")[2].lower(), by_city, n=1, cutoff=0.8)
            meant = f"did you mean {_zone_names()[by_city[close[0]]]}? Give" if close else "give"
            return f"{quoted(text)} has the unknown time zone {name}; {meant} an IANA name, as in {EXAMPLE}"
    return None


def wait_for_window(windows: Sequence[str], now: datetime, held: str) -> Sleep | None:
    """None while one is open, or if there are none. `held` says what waits."""
    if not windows or (opens := next_open(windows, now)) <= now:
        return None
    return sleep(
        Reason.OUTSIDE_WINDOW,
        f"{held} until {opening(windows, opens)} (windows: {listed(windows, 3)}). "
        "In an emergency, send configure with an empty list of windows.",
        opens,
    )


def opening(windows: Sequence[str], opens: datetime) -> str:
    zone = _zone(parse_window(windows[0]).zone)
    return f"a window opens, on {opens.astimezone(zone):%a %d %b at %H:%M} {zone.key}"


def next_open(windows: Sequence[str], now: datetime) -> datetime:
    """`now` itself, if a window is open."""
    return next(_open_spans(windows, now, _DAYS_TO_NEXT))[0]


def end_of(work: timedelta, windows: Sequence[str], start: datetime) -> datetime | None:
    """When work ends that goes on only while a window is open. None if that is months away."""
    if not windows:
        return start + work
    for opens, closes in _open_spans(windows, start, _DAYS_TO_END):
        if work < closes - opens:
            return opens + work
        work -= closes - opens
    return None


def _open_spans(windows: Sequence[str], start: datetime, days: int) -> Iterator[Span]:
    """In order, and without overlap."""
    # Yesterday's window may still be open, and it may be yesterday in its zone.
    dates = [start.astimezone(UTC).date() + timedelta(days=each) for each in range(-2, days)]
    for opens, closes in sorted(span for text in windows for day in dates for span in _spans(parse_window(text), day)):
        if closes > start:
            yield max(opens, start), closes
            start = closes


@lru_cache(maxsize=8192)
def _spans(window: Window, day: date) -> tuple[Span, ...]:
    """Of the window that opens on this day."""
    if day.weekday() not in window.days:
        return ()
    zone = _zone(window.zone)
    start, end = (datetime.combine(day, time()) + timedelta(minutes=each) for each in (window.start, window.end))
    edges = sorted({*_instants(start, zone), *_instants(end, zone)})
    return tuple(span for span in pairwise(edges) if start <= span[0].astimezone(zone).replace(tzinfo=None) < end)


def _instants(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """When the clock may pass this time. One that is skipped or repeated has two, and the change lies between them."""
    early, late = instants = sorted(wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    offset = late.astimezone(zone).utcoffset()
    while late - early > _SECOND:
        middle = early + (late - early) // _SECOND // 2 * _SECOND
        early, late = (early, middle) if middle.astimezone(zone).utcoffset() == offset else (middle, late)
    return [*instants, late]


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in files("tzdata").joinpath("zones").read_text().split()}


@cache
def _zone(name: str) -> ZoneInfo:
    """From the package rather than the machine, so that the same release has the same rules everywhere."""
    key = _zone_names()[name.lower()]
    with files("tzdata.zoneinfo").joinpath(key).open("rb") as rules:
        return ZoneInfo.from_file(rules, key)
