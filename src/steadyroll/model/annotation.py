"""Specs written as YAML or JSON: the annotation `steadyroll/spec`, or a file."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

import yaml
from pydantic.alias_generators import to_camel

from steadyroll.model.base import MAX_INPUT_BYTES, Input, InputError, quoted

InputT = TypeVar("InputT", bound=Input)

# An annotation is read by every rollout, so it cannot hold a one-off action or point elsewhere.
_INPUT_ONLY = {"namespace", "name", "group", "uid", "images", "restart", "undo", "release", "stealLease", "auto"}


def _unique(pairs: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    """Both parsers would keep the last of two keys, and so drop a pod from `maintenance` in silence."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"{quoted(key)} is given twice; give it once")
    return dict(pairs)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _unique([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return super().construct_mapping(node, deep)


def _decode(text: str | bytes) -> object:
    try:
        # JSON may be indented with tabs, which YAML forbids.
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError:
        return yaml.load(text, _Loader)


@lru_cache(maxsize=256)
def load_document(text: str | bytes) -> object:
    """The decoded document, which callers share and must not change. An empty one is an empty object."""
    if len(text) > MAX_INPUT_BYTES:
        raise InputError(f"it is larger than {MAX_INPUT_BYTES // 1024} KiB")
    try:
        document = _decode(text)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"it is neither YAML nor JSON: {' '.join(str(error).split())[:300]}") from None
    return {} if document is None else document


def parse_annotation(model: type[InputT], text: str) -> InputT:
    document = load_document(text)
    if isinstance(document, dict) and (found := sorted(_INPUT_ONLY & {to_camel(str(key)) for key in document})):
        raise InputError(f"{found[0]} can only be given as a rollout's input")
    return model.parse(document)
