"""The payload codec of a Temporal namespace that encrypts: the user's own class, or a codec server."""

import os
import pkgutil
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from google.protobuf import json_format
from temporalio.api.common.v1 import Payload, Payloads
from temporalio.client import Client
from temporalio.converter import (
    DataConverter,
    DefaultFailureConverterWithEncodedAttributes,
    PayloadCodec,
    SerializationContext,
    WithSerializationContext,
    WorkflowSerializationContext,
)

from steadyroll.model.base import InputError, quoted

VARIABLE = "STEADYROLL_CODEC"
WAY_OUT = f"Set {VARIABLE}"

_TIMEOUT = 5


class CodecError(Exception):
    """The message holds no payload and no key."""


def with_codec(converter: DataConverter, codec: PayloadCodec | None) -> DataConverter:
    """A failure's message names pods and images, so it is encoded too."""
    if codec is None:
        return converter
    failures = DefaultFailureConverterWithEncodedAttributes
    return replace(converter, payload_codec=_Named(codec), failure_converter_class=failures)


def for_workflow(client: Client, workflow_id: str) -> DataConverter:
    """For payloads that are converted by hand. A codec may have a key for each workflow."""
    context = WorkflowSerializationContext(namespace=client.namespace, workflow_id=workflow_id)
    return client.data_converter.with_context(context)


def configured_codec(namespace: str) -> PayloadCodec | None:
    """Raises `InputError`. The settings of `temporal` alone do not count: they may be there for other workflows."""
    if (name := os.environ.get(VARIABLE)) != "server":
        return _imported(name) if name else None
    profile = _profile_codec()
    endpoint = os.environ.get("TEMPORAL_CODEC_ENDPOINT") or profile.get("endpoint")
    if not endpoint or not endpoint.startswith(("http://", "https://")):
        raise InputError("TEMPORAL_CODEC_ENDPOINT is not a URL such as https://codec.example.com. Correct it.")
    url = endpoint.replace("{namespace}", namespace).rstrip("/")
    return _CodecServer(url, namespace, (os.environ.get("TEMPORAL_CODEC_AUTH") or profile.get("auth", "")).strip())


def _profile_codec() -> dict[str, str]:
    """The SDK drops this part of a profile. It has already refused a file that cannot be parsed."""
    usual = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    folder = os.path.expanduser("~/Library/Application Support" if sys.platform == "darwin" else usual)
    try:
        text = Path(os.environ.get("TEMPORAL_CONFIG_FILE") or f"{folder}/temporalio/temporal.toml").read_text()
        return dict(tomllib.loads(text)["profile"][os.environ.get("TEMPORAL_PROFILE") or "default"]["codec"])
    except (OSError, ValueError, KeyError):
        return {}


def _imported(name: str) -> PayloadCodec:
    way = "Give MODULE:NAME of a PayloadCodec, or of a class or function that makes one without arguments."
    try:
        found = pkgutil.resolve_name(name)
        codec = found if isinstance(found, PayloadCodec) else found()
    except Exception as error:
        # The user's own error may quote a key.
        missing = isinstance(error, ModuleNotFoundError) and f"no module {error.name} on PYTHONPATH"
        why = missing or type(error).__name__
        raise InputError(f"{VARIABLE}: {quoted(name)} cannot be loaded ({why}). {way}") from None
    if not isinstance(codec, PayloadCodec):
        raise InputError(f"{VARIABLE}: {quoted(name)} gives no PayloadCodec. {way}")
    return codec


@dataclass(frozen=True)
class _Named(PayloadCodec, WithSerializationContext):
    """Gives every failure of a codec one type, so that callers can tell it from Temporal's."""

    codec: PayloadCodec

    def with_context(self, context: SerializationContext) -> Self:
        if isinstance(self.codec, WithSerializationContext):
            return replace(self, codec=self.codec.with_context(context))
        return self

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return await self._call("encode", payloads)

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return await self._call("decode", payloads)

    async def _call(self, verb: str, payloads: Sequence[Payload]) -> list[Payload]:
        try:
            return list(await getattr(self.codec, verb)(payloads))
        except CodecError:
            raise
        except Exception as error:
            what = f"The codec {type(self.codec).__name__} cannot {verb} a payload ({type(error).__name__})"
            raise CodecError(f"{what}. Check its key") from None


@dataclass(frozen=True)
class _CodecServer(PayloadCodec):
    """Speaks to it as the `temporal` command does."""

    url: str = field(repr=False)
    namespace: str
    authorization: str = field(repr=False)

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return await self._post("encode", payloads)

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return await self._post("decode", payloads)

    async def _post(self, verb: str, payloads: Sequence[Payload]) -> list[Payload]:
        # Imported late, since most commands need no aiohttp.
        from steadyroll.network.http import HttpError, fetch

        if not payloads:
            return []
        headers = {"Content-Type": "application/json", "X-Namespace": self.namespace}
        if self.authorization:
            headers["Authorization"] = self.authorization
        data = json_format.MessageToJson(Payloads(payloads=payloads), indent=None)
        try:
            status, body = await fetch("POST", f"{self.url}/{verb}", timeout=_TIMEOUT, data=data, headers=headers)
            why = f"answers HTTP {status}"
            if status == 200:
                answer = json_format.Parse(body, Payloads(), ignore_unknown_fields=True).payloads
                if len(answer) == len(payloads):
                    return list(answer)
                why = f"returns {len(answer)} payloads for {len(payloads)}"
        except HttpError as error:
            why = str(error)
        except InputError as error:
            why = f"cannot be reached: {error}"
        except (json_format.ParseError, ValueError):
            why = "does not answer as one would"
        raise CodecError(f"The codec server {why}. Check TEMPORAL_CODEC_ENDPOINT and TEMPORAL_CODEC_AUTH")
