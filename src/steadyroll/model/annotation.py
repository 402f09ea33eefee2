"""Specs written as YAML or JSON: the annotation `steadyroll/spec`, or a file."""

from functools import lru_cache
from typing import TypeVar, cast

from pydantic.alias_generators import to_camel

from steadyroll.model.base import MAX_INPUT_BYTES, Input, InputError
from steadyroll.model.documents import decode

InputT = TypeVar("InputT", bound=Input)

# An annotation is read by every rollout, so it cannot hold a one-off action or point elsewhere.
_TARGET = {"namespace", "name", "group", "uid"}
_INPUT_ONLY = {*_TARGET, "only", "images", "restart", "undo", "undoOnly", "release", "stealLease", "auto"}


def load_document(text: str | bytes) -> object:
    """The decoded document. An empty one is an empty object."""
    if len(text) > MAX_INPUT_BYTES:
        raise InputError(f"it is larger than {MAX_INPUT_BYTES // 1024} KiB")
    document = decode(text)
    return {} if document is None else document


@lru_cache(maxsize=1024)
def _outcome(model: type[Input], text: str) -> Input | str:
    """The settings or the error message. Every plan asks again, and a bad annotation costs as much as a good one."""
    try:
        document = load_document(text)
        if isinstance(document, dict) and (found := sorted(_INPUT_ONLY & {to_camel(str(key)) for key in document})):
            return f"{found[0]} can only be given as a rollout's input"
        return model.parse(document)
    except InputError as error:
        return str(error)


def parse_annotation(model: type[InputT], text: str) -> InputT:
    """The settings, which callers share and must not change, or `InputError`."""
    outcome = _outcome(model, text[: MAX_INPUT_BYTES + 1])
    if isinstance(outcome, str):
        raise InputError(outcome)
    return cast(InputT, outcome)
