"""Decodes YAML or JSON that anyone may have written, with the same limits on every version of PyYAML."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml

from steadyroll.model.base import MAX_INPUT_BYTES, InputError, quoted
from steadyroll.model.durations import Base60

_DEEPEST = 32
_LONGEST_KEY = 255
_TOO_DEEP = f"it is nested more than {_DEEPEST} levels deep; write it flatter"
_TAG = "tag:yaml.org,2002:"
_LONGEST_NUMBER = 100
# Not 010, 1_3 or 1:30, which YAML 1.1 reads as 8, 13 and 90.
_CLEAR_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]*|[1-9][0-9]{0,2}(?:_[0-9]{3})+)(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|\.[0-9]+|0x[0-9a-fA-F]+)"
)


class LimitError(InputError):
    """A document that would cost too much. The message quotes none of it."""


def _refuse_repeats(keys: Iterable[str]) -> None:
    """Both parsers would keep the last of two keys, and so drop a pod from `maintenance` in silence."""
    for key, count in Counter(keys).items():
        if count > 1:
            raise InputError(f"{quoted(key)} is given twice; give it once")


class _Loader(yaml.SafeLoader):
    """Measures what each alias stands for before anything is built, since merging and validating both expand it."""

    def __init__(self, text: str | bytes, unique_keys: bool) -> None:
        super().__init__(text)
        self._unique_keys = unique_keys
        self._most = 5 * max(len(text), MAX_INPUT_BYTES)
        self._depth = self._size = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        is_alias, before = self.check_event(yaml.AliasEvent), self._size
        self._depth += 1
        if self._depth > _DEEPEST:
            raise LimitError(_TOO_DEEP)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if is_alias:
            if node not in self._sizes:
                raise LimitError("an alias is used inside its own anchor; write the value out")
            self._size += self._sizes[node]
        else:
            self._size += 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
            self._sizes[node] = self._size - before
            if self._unique_keys and isinstance(node, yaml.MappingNode):
                _refuse_repeats(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if self._size > self._most:
            raise LimitError(f"its aliases and merge keys expand to more than {self._most // 1024} KiB; use fewer")
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.removeprefix(_TAG)
        if kind in ("int", "float", "timestamp"):
            # What is no clear number stays text, and means what it would mean in quotes.
            text = str(self.construct_scalar(node))  # type: ignore[arg-type]
            if kind == "timestamp" or len(text) > _LONGEST_NUMBER or not _CLEAR_NUMBER.fullmatch(text):
                return Base60(text) if Base60.FORM.fullmatch(text) else text
        try:
            return super().construct_object(node, deep)
        except InputError:
            raise
        except (yaml.constructor.ConstructorError, LookupError, ValueError):
            value = quoted(node.value) if isinstance(node, yaml.ScalarNode) else "the value"
            tag = quoted(node.tag.replace(_TAG, "!!"))
            raise InputError(
                f"line {node.start_mark.line + 1}: {value} cannot be read as {tag}; remove the tag, or use quotes"
            ) from None


def _from_yaml(text: str | bytes, unique_keys: bool) -> object:
    loader, found = _Loader(text, unique_keys), []
    while loader.check_data():  # type: ignore[no-untyped-call]
        if (document := loader.get_data()) is not None:
            found.append(document)
    if len(found) > 1:
        raise InputError(f"it holds {len(found)} documents, separated by '---'; give one")
    return found[0] if found else None


def _from_json(text: str | bytes, unique_keys: bool) -> object:
    def fields(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if unique_keys:
            _refuse_repeats(key for key, _ in pairs)
        return dict(pairs)

    def number(digits: str) -> int | str:
        return digits if len(digits) > _LONGEST_NUMBER else int(digits)

    return json.loads(text, object_pairs_hook=fields, parse_int=number)


def _check_shape(value: object, depth: int = 1) -> None:
    """Later code recurses into values, and converts the case of keys in quadratic time."""
    if depth > _DEEPEST:
        raise LimitError(_TOO_DEEP)
    if isinstance(value, dict):
        if any(len(str(key)) > _LONGEST_KEY for key in value):
            raise LimitError(f"a key is longer than {_LONGEST_KEY} characters; correct it")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            _check_shape(each, depth + 1)


def _syntax_problem(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark) and mark.buffer:
        # The text up to the fault is quoted, so that a tab or a no-break space shows.
        near = mark.buffer[max(0, mark.pointer - 40) : mark.pointer + 10].rstrip("\0")
        problem = ", ".join(filter(None, (error.context, error.problem)))
        return f"line {mark.line + 1}, near {quoted(near)}: {problem[:200]}"
    return " ".join(str(error).split())[:300]


def decode(text: str | bytes, *, unique_keys: bool = True) -> object:
    """The document, None if there is none, or `InputError`."""
    try:
        try:
            # JSON may be indented with tabs, which YAML forbids.
            document = _from_json(text, unique_keys)
        except json.JSONDecodeError:
            document = _from_yaml(text, unique_keys) if text.strip() else None
    except InputError:
        raise
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start + 1} is not valid text; save it as UTF-8") from None
    except Exception as error:
        # PyYAML lets built-in errors through, and which ones depends on its version.
        raise InputError(f"it is neither YAML nor JSON: {_syntax_problem(error)}") from None
    _check_shape(document)
    return document
