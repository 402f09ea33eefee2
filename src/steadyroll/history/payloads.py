"""Reads payloads that a codec has decoded already. People can send anything, so theirs are never refused."""

import json
from collections.abc import Iterable, Mapping
from typing import TypeVar

from pydantic import JsonValue
from pydantic_core import from_json
from temporalio.api.common.v1 import Payload, Payloads
from temporalio.api.history.v1 import WorkflowExecutionStartedEventAttributes

from steadyroll.model.base import Frozen
from steadyroll.model.origin import BY_MEMO, REASON_MEMO, text_of

M = TypeVar("M", bound=Frozen)

_JSON = b"json/plain"


class StillEncodedError(Exception):
    """The worker wrote a payload through a codec that the reader does not have."""


def recorded(model: type[M], payloads: Payloads) -> M:
    """What a worker wrote. The models name only what is needed, so that any release's history can be read."""
    payload = payloads.payloads[0]
    if payload.metadata.get("encoding") != _JSON:
        raise StillEncodedError
    return model.model_validate_json(payload.data)


def sent(payloads: Iterable[Payload]) -> list[JsonValue]:
    return [_value(each) for each in payloads]


def origin_of(started: WorkflowExecutionStartedEventAttributes) -> tuple[str | None, str | None]:
    """Who started it, and why."""
    memo = started.memo.fields
    return _memo_text(memo, BY_MEMO) or text_of(started.identity), _memo_text(memo, REASON_MEMO)


def _memo_text(memo: Mapping[str, Payload], key: str) -> str | None:
    return text_of(_value(memo[key], None)) if key in memo else None


def _value(payload: Payload, otherwise: str | None = "(not JSON)") -> JsonValue:
    if payload.metadata.get("encoding") == b"binary/null":
        return None
    try:
        value: JsonValue = from_json(payload.data, allow_inf_nan=False)
    except ValueError:
        return otherwise
    return value if payload.metadata.get("encoding") == _JSON else otherwise


def in_words(value: JsonValue, most: int = 300) -> str:
    """Such as `delay 30s, images {"main": "app:v2"}`."""
    if isinstance(value, dict):
        text = ", ".join(key if each is True else f"{key} {in_words(each)}" for key, each in _flat(value).items())
    elif isinstance(value, list):
        text = " ".join(in_words(each) for each in value[:most])
    else:
        text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= most else f"{text[:most]}..."


def _is_nested(value: JsonValue) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(each, dict | list) for each in value))


def _flat(fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
    return {
        key: json.dumps(each, ensure_ascii=False) if _is_nested(each) else each
        for key, each in fields.items()
        if each not in (None, "", [], {})
    }
