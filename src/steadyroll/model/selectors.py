"""Label selectors: as `kubectl --selector` takes them, and as Kubernetes matches them."""

import re
from collections.abc import Mapping
from functools import lru_cache

from steadyroll.model.base import quoted

# Each is a key, an operator and its values.
Requirements = tuple[tuple[str, str, tuple[str, ...]], ...]

_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_KEY = rf"(?:{_WORD}/)?{_WORD}"
_EXISTS = re.compile(rf"(!?)\s*({_KEY})")
_EQUALS = re.compile(rf"({_KEY})\s*(==?|!=)\s*((?:{_WORD})?)")
_IN = re.compile(rf"({_KEY})\s+(in|notin)\s*\(\s*({_WORD}(?:\s*,\s*{_WORD})*)\s*\)")


@lru_cache(maxsize=256)
def parse_selector(text: str) -> Requirements:
    return tuple(_requirement(part.strip(), text) for part in re.split(r",(?![^(]*\))", text))


def _requirement(part: str, text: str) -> tuple[str, str, tuple[str, ...]]:
    if found := _EXISTS.fullmatch(part):
        return found[2], "DoesNotExist" if found[1] else "Exists", ()
    if found := _EQUALS.fullmatch(part) or _IN.fullmatch(part):
        values = tuple(each.strip() for each in found[3].split(","))
        return found[1], "NotIn" if found[2] in ("!=", "notin") else "In", values
    raise ValueError(f"{quoted(text)} is not a label selector; write it like role=primary")


def matches(requirements: Requirements, labels: Mapping[str, str]) -> bool:
    return all(
        (key in labels if operator in ("Exists", "DoesNotExist") else labels.get(key) in values)
        == (operator in ("In", "Exists"))
        for key, operator, values in requirements
    )
