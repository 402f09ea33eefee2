"""Decodes what people send without ever raising: an exception would drop a signal, or fail a task for ever."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from pydantic_core import to_json
from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.contrib.pydantic import PydanticPayloadConverter
from temporalio.converter import DataConverter

from steadyroll.core.stored import refusing_later_releases
from steadyroll.model.base import MAX_INPUT_BYTES, Input, InputError, quoted
from steadyroll.model.forms import other_forms_if


class _Forgiving(PydanticPayloadConverter):
    def from_payloads(self, payloads: Sequence[Payload], type_hints: list[type] | None = None) -> list[Any]:
        hints: list[Any] = type_hints or []
        if any(hint not in (None, Any, object) for hint in hints):
            with refusing_later_releases():
                return super().from_payloads(payloads, type_hints)
        return [self._untyped(payload) for payload in payloads]

    def _untyped(self, payload: Payload) -> Any:
        try:
            if payload.metadata.get("encoding") in (b"json/plain", b"binary/null"):
                return super().from_payloads([payload])[0]
        except Exception:
            pass
        return RawValue(payload)


DATA_CONVERTER = DataConverter(payload_converter_class=_Forgiving)


def as_recorded() -> AbstractContextManager[None]:
    """For parsing a payload in a workflow. 0.1.0 refused `Rollback` and `3.0`, so a replay of its runs must too."""
    return other_forms_if(lambda: workflow.patched("other-forms"))


def settings_in(payload: Input) -> dict[str, object]:
    """What a signal gives beside its `reason`. 0.1.0 refused that and `windows`, so a replay of its runs must too."""
    given = payload.given()
    if given.keys() & {"reason", "windows"} and not workflow.patched("signal-fields"):
        raise InputError("the worker was too old for windows and reason; send it again")
    return {name: value for name, value in given.items() if name != "reason"}


def the_payload(args: Sequence[object]) -> object:
    """The one JSON value of an input or a signal, or None."""
    if len(args) > 1:
        raise InputError(f"got {len(args)} payloads; send one JSON value")
    if args and isinstance(args[0], RawValue):
        encoding = args[0].payload.metadata.get("encoding", b"").decode(errors="replace")
        if encoding and not encoding.startswith(("json/", "text/", "binary/plain", "binary/protobuf")):
            raise InputError(f"the payload is not JSON but {quoted(encoding)}; give the worker the sender's codec")
        raise InputError("the payload is not JSON; a text needs its quotes, as in '\"cache-3\"'")
    if args and len(to_json(args[0])) > MAX_INPUT_BYTES:
        raise InputError(f"the payload is larger than {MAX_INPUT_BYTES // 1024} KiB")
    return args[0] if args else None
