"""Other ways to write a value, such as `Rollback` or `2.0`. Models hold the plain form, which every release reads."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, StrictBool

from steadyroll.model.base import quoted, suggestion

_allowed: ContextVar[Callable[[], bool]] = ContextVar("allowed", default=lambda: True)


@contextmanager
def other_forms_if(allowed: Callable[[], bool]) -> Iterator[None]:
    """`allowed` is asked only when a value is not in its plain form. If it says no, the value stays as written."""
    token = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(token)


def _plain(written: object, plain: object) -> object:
    return plain if plain != written and _allowed.get()() else written


def trimmed(value: object) -> object:
    return _plain(value, value.strip() or value) if isinstance(value, str) else value


def word(value: object) -> object:
    return _plain(value, value.strip().lower()) if isinstance(value, str) else value


def number_text(value: object) -> str:
    """`2.0` as "2", and "25.0 %" as "25%". Other texts are only trimmed, and other types give ""."""
    text = str(value).strip() if isinstance(value, int | float | str) else ""
    match = re.fullmatch(r"([0-9]+)(?:\.0+)?\s*(%?)", text)
    return str(_plain(text, match[1] + match[2])) if match else text


def one_of(choices: object, what: str) -> BeforeValidator:
    """For a `Literal` of lower-case words."""
    known = list(get_args(choices))

    def check(value: object) -> object:
        if (plain := word(value)) not in known:
            raise ValueError(f"unknown {what} {quoted(value)}; {suggestion(str(plain), known)}")
        return plain

    return BeforeValidator(check)


def plain_keys(plain: Callable[[object], object]) -> BeforeValidator:
    """For a mapping. Two forms of one key are refused, since one of the values would be lost."""

    def check(value: object) -> object:
        if not isinstance(value, dict):
            return value
        found: dict[object, Any] = {}
        for written, each in value.items():
            if (key := plain(written)) in found:
                raise ValueError(f"{quoted(key)} is given twice; give it once")
            found[key] = each
        return found

    return BeforeValidator(check)


def _switch(value: object) -> object:
    if isinstance(value, str) and (text := value.strip().lower()) in ("true", "false"):
        value = _plain(value, text == "true")
    if not isinstance(value, bool):
        raise ValueError(f"{quoted(value)} is neither true nor false; write one of those")
    return value


Switch = Annotated[StrictBool, BeforeValidator(_switch)]
Trimmed = Annotated[str, BeforeValidator(trimmed)]
