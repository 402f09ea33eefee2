"""The form of a time window, such as `Mon-Thu 22:00-04:00 Europe/Berlin`.

Workflows parse it, so nothing here reads a time zone's rules: `core/windows.py` does.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator

from steadyroll.model.base import quoted

EXAMPLE = '"Mon-Thu 22:00-04:00 Europe/Berlin"'
MAX_WINDOWS = 50
DAY = 24 * 60

_LONGEST = 200
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")
_FORM = re.compile(r"([^0-9]*)([0-9]{1,2}:[0-9]{2}) ?- ?([0-9]{1,2}:[0-9]{2})(?: (\S+))?")


@dataclass(frozen=True)
class Window:
    # On which it opens. Monday is 0.
    days: frozenset[int]
    # Minutes after the midnight of such a day. The end may lie in the next one.
    start: int
    end: int
    zone: str

    def __str__(self) -> str:
        runs: list[list[str]] = []
        for day in sorted(self.days):
            name = _DAYS[day][:3].title()
            runs = [*runs[:-1], [runs[-1][0], name]] if day - 1 in self.days else [*runs, [name]]
        end = self.end if self.end == DAY else self.end % DAY
        hours = "-".join(f"{minutes // 60:02}:{minutes % 60:02}" for minutes in (self.start, end))
        return f"{','.join(map('-'.join, runs))} {hours} {self.zone}"


@lru_cache(maxsize=1024)
def parse_window(text: str) -> Window:
    try:
        return _window(text)
    except ValueError as error:
        raise ValueError(f"{quoted(text)} {error}; write it like {EXAMPLE}") from None


def _window(text: str) -> Window:
    if len(text) > _LONGEST or not (found := _FORM.fullmatch(" ".join(text.translate(_DASHES).split()))):
        raise ValueError("is not one window, with days, hours on the 24-hour clock, and a time zone")
    if not found[4]:
        raise ValueError("has no time zone")
    if not re.fullmatch(r"[A-Za-z][-+/_A-Za-z0-9]*", found[4]):
        raise ValueError(f"has the unknown time zone {quoted(found[4])}")
    start, end = _minutes(found[2], latest=DAY - 1), _minutes(found[3], latest=DAY)
    if start == end:
        raise ValueError("has no length (a whole day is 00:00-24:00)")
    return Window(_days(found[1]), start, end if end > start else end + DAY, found[4])


def _minutes(text: str, latest: int) -> int:
    hours, minutes = map(int, text.split(":"))
    if minutes > 59 or hours * 60 + minutes > latest:
        raise ValueError(f"has the impossible time {text}")
    return hours * 60 + minutes


def _days(text: str) -> frozenset[int]:
    if text.strip().lower() in ("", "daily"):
        return frozenset(range(7))
    days: set[int] = set()
    for part in re.split(r" ?, ?| ", re.sub(r" ?- ?", "-", text.strip().removesuffix(","))):
        first, dash, last = part.partition("-")
        begin = _day(first)
        days |= {(begin + each) % 7 for each in range((_day(last) - begin) % 7 + 1 if dash else 1)}
    return frozenset(days)


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 2 and name.startswith(word.lower()):
            return number
    raise ValueError(f"has the unknown day {quoted(word)}")


def _windows(value: object) -> tuple[str, ...]:
    values: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    if len(values) > MAX_WINDOWS:
        raise ValueError(f"more than {MAX_WINDOWS} windows; give a range of days, as in {EXAMPLE}")
    for each in values:
        if not isinstance(each, str):
            raise ValueError(f"{quoted(each)} is not a window; write it like {EXAMPLE}")
    # In YAML's [Sat,Sun 09:00-17:00 UTC] the comma ends an item.
    if days := next((each for each in values[:-1] if re.fullmatch(r"[-A-Za-z]{2,20}", each)), None):
        raise ValueError(f"{quoted(days)} is only part of a window; put each in quotes, as in [{EXAMPLE}]")
    return tuple(dict.fromkeys(str(parse_window(each[: _LONGEST + 1])) for each in values))


Windows = Annotated[Sequence[str], BeforeValidator(_windows)]
