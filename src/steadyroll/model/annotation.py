"""Specs written as YAML or JSON: the annotation `steadyroll/spec`, or a file."""

from functools import lru_cache
from typing import TypeVar

import yaml
from pydantic.alias_generators import to_camel

from steadyroll.model.base import MAX_INPUT_BYTES, Input, InputError

InputT = TypeVar("InputT", bound=Input)

# An annotation is read by every rollout, so it cannot hold a one-off action or point elsewhere.
_INPUT_ONLY = {"namespace", "name", "group", "uid", "images", "restart", "undo", "release", "stealLease", "auto"}


@lru_cache(maxsize=256)
def load_document(text: str | bytes) -> object:
    """The decoded document, which callers share and must not change. An empty one is an empty object."""
    if len(text) > MAX_INPUT_BYTES:
        raise InputError(f"it is larger than {MAX_INPUT_BYTES // 1024} KiB")
    try:
        document = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"it is neither YAML nor JSON: {' '.join(str(error).split())[:300]}") from None
    return {} if document is None else document


def parse_annotation(model: type[InputT], text: str) -> InputT:
    document = load_document(text)
    if isinstance(document, dict) and (found := sorted(_INPUT_ONLY & {to_camel(str(key)) for key in document})):
        raise InputError(f"{found[0]} can only be given as a rollout's input")
    return model.parse(document)
