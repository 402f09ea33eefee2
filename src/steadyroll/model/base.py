"""The two kinds of model: what steadyroll passes to itself, and what people type."""

import difflib
import reprlib
from functools import lru_cache
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    ValidationError,
    alias_generators,
    model_serializer,
    model_validator,
)
from pydantic_core import ErrorDetails

MAX_INPUT_BYTES = 64 * 1024
MAX_PODS = 10_000

# Every plan parses settings, and this is a third of that.
to_camel = lru_cache(maxsize=256)(alias_generators.to_camel)

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlevel = 2


def quoted(value: object) -> str:
    """A user's value for a message: short, and with control characters escaped."""
    return _short.repr(value)


def suggestion(word: str, known: list[str]) -> str:
    """The way out of a misspelt name."""
    if close := difflib.get_close_matches(word[:100], known, n=1):
        return f"did you mean {close[0]}?"
    return f"use one of {', '.join(known)}"


class InputError(ValueError):
    """Input that cannot be used. The message names the field and the way out."""


# In place of pydantic's own words, which speak of Python's types and do not quote the value.
_COMPLAINTS = {
    "missing": "it is missing; give it",
    "string_type": "{value} is not a text; write one, in quotes",
    "string_unicode": "{value} is not valid Unicode; remove the broken character",
    "string_too_long": "{value} is longer than {max_length} characters; shorten it",
    "string_pattern_mismatch": "{value} does not match {pattern}",
    "too_short": "it is empty; give an item",
    "too_long": "it has more than {max_length} items; give fewer",
    "dict_type": "{value} is not a mapping; write it like {{key: value}}",
    "greater_than_equal": "{value} is too small; give at least {ge}",
    "less_than_equal": "{value} is too large; give at most {le}",
    **dict.fromkeys(
        ("is_instance_of", "sequence_str", "tuple_type"),
        "{value} is not a list; begin each item with a dash, or put them in brackets",
    ),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "{value} is not a number such as 0.5"),
    **dict.fromkeys(("int_type", "int_parsing", "int_parsing_size"), "{value} is not a whole number such as 2"),
}


def _problem(error: ErrorDetails) -> str:
    at = ".".join(repr(str(part)[:80])[1:-1] for part in error["loc"])
    if error["type"] in ("string_too_short", "string_pattern_mismatch") and not error["input"].strip():
        what = "it is blank; give a text"
    elif complaint := _COMPLAINTS.get(error["type"]):
        what = complaint.format(value=quoted(error["input"]), **error.get("ctx", {}))
    else:
        what = error["msg"].removeprefix("Value error, ")
    return f"{at}: {what}" if at else what


class Frozen(BaseModel):
    """camelCase on the wire. Unknown fields are dropped, so workers of two releases can share a queue."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)

    def but(self, **changes: object) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class Input(Frozen):
    """Refuses unknown fields, and remembers which were given, since those beat an object's annotations."""

    # Any limit on texts makes pydantic refuse a lone surrogate, which could not be serialised later.
    model_config = ConfigDict(extra="forbid", str_min_length=0)

    @classmethod
    def parse(cls, raw: object) -> Self:
        """Validate decoded JSON or YAML, or raise `InputError`."""
        try:
            return cls.model_validate(raw)
        except ValidationError as error:
            raise InputError("; ".join(map(_problem, error.errors()[:3]))) from None

    def given(self) -> dict[str, object]:
        """The fields that were spelt out."""
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, raw: object) -> object:
        if isinstance(raw, cls):
            return raw
        if not isinstance(raw, dict):
            raise ValueError(f"expected a JSON object, not {quoted(raw)}")
        known = [to_camel(name) for name in cls.model_fields]
        for key in raw:
            if key not in known and key not in cls.model_fields:
                raise ValueError(f"unknown field {quoted(key)}; {suggestion(to_camel(str(key)[:100]), known)}")
            if key not in known and to_camel(key) in raw:
                raise ValueError(f"{key} and {to_camel(key)} are the same field; give one")
        # Other SDKs write null for a field that was left out.
        return {key: value for key, value in raw.items() if value is not None}

    @model_serializer(mode="wrap")
    def _only_given(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        given = self.model_fields_set | {to_camel(name) for name in self.model_fields_set}
        return {key: value for key, value in serialize(self).items() if key in given}
