"""Durations as people write them: Go style, ISO 8601, or a number of seconds."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, TypeAdapter

from steadyroll.model.base import quoted

LONGEST = timedelta(days=365)

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})"
_PART = re.compile(rf"({_NUMBER})({'|'.join(_UNITS)})")
_ISO = TypeAdapter(timedelta)


class Base60(str):
    """YAML's unquoted `1:30`. It is 90 seconds as a duration, and no number anywhere else."""

    FORM = re.compile(r"[0-9]{1,9}(?::[0-5]?[0-9]){1,2}(?:\.[0-9]{0,9})?")


def _seconds(value: object) -> float:
    match value:
        case Base60():
            return sum(float(part) * 60.0**place for place, part in enumerate(reversed(value.split(":"))))
        case timedelta():
            return value.total_seconds()
        case int() | float() if not isinstance(value, bool):
            return value
        case str() if re.fullmatch(_NUMBER, value):
            return float(value)
        case str() if re.fullmatch(rf"(?:{_PART.pattern}){{1,7}}", value):
            return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(value))
        case str() if value.startswith("P"):
            return _ISO.validate_python(value).total_seconds()
    raise ValueError


def parse_duration(value: object) -> timedelta:
    try:
        seconds = _seconds(value.strip() if isinstance(value, str) and not isinstance(value, Base60) else value)
    except (ValueError, OverflowError):
        raise ValueError(f"{quoted(value)} is not a duration; write 30s, 1m30s, PT30S or a number of seconds") from None
    if not 0 <= seconds <= LONGEST.total_seconds():
        raise ValueError(f"{quoted(value)} is out of range; a duration is from 0 to {LONGEST.days} days")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """Go style, such as `1m30s`."""
    hours, rest = divmod(duration, timedelta(hours=1))
    minutes, rest = divmod(rest, timedelta(minutes=1))
    seconds = f"{rest.total_seconds():f}".rstrip("0").rstrip(".")
    parts = ((str(hours), "h"), (str(minutes), "m"), (seconds, "s"))
    return "".join(number + unit for number, unit in parts if number != "0") or "0s"


def _positive(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("must be longer than 0s")
    return duration


def within(shortest: timedelta = timedelta(0), longest: timedelta = LONGEST) -> AfterValidator:
    def check(duration: timedelta) -> timedelta:
        if duration < shortest:
            raise ValueError(f"must be at least {format_duration(shortest)}")
        if duration > longest:
            raise ValueError(f"must be at most {format_duration(longest)}")
        return duration

    return AfterValidator(check)


Duration = Annotated[timedelta, BeforeValidator(parse_duration), PlainSerializer(format_duration, when_used="json")]
Timeout = Annotated[Duration, AfterValidator(_positive)]
