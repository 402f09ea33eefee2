"""Instant queries against the one Prometheus that the worker's own settings name."""

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import aiohttp
from pydantic_core import from_json

from steadyroll.model.base import InputError
from steadyroll.network.http import why_failed
from steadyroll.network.tls import Tls, read_pem
from steadyroll.statefulset.lookups import Reading

# A removal reads its gates again, within its deadline.
_TIMEOUT = 5
# These are about the query. Any other warning is about storage: a Thanos store or a remote read that did not answer.
_HARMLESS = re.compile(r"PromQL (info|warning): |\d+ more info annotations omitted")
# VictoriaMetrics puts the query and the time before each error. Its older releases answer 422 to any, so only the
# words tell a query that can never work from one that fails on today's data.
_PREAMBLE = re.compile(r'^error when executing query=".*?" for \(time=\d+, step=\d+\): ', re.DOTALL)
_NEVER_WORKS = re.compile(
    r'unparsed data( left)?: "|unknown func "|cannot expand WITH expressions: '
    r"|unexpected number of args|expecting at least \d+ args"
)


_context = lru_cache(maxsize=1)(Tls.context)


@dataclass(frozen=True)
class TlsFiles:
    authority: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    server_name: str | None = None

    def context(self) -> ssl.SSLContext:
        """Reads the files every time, so that a renewed certificate is picked up. Raises `InputError`."""
        return _context(Tls(read_pem(self.authority), read_pem(self.certificate), read_pem(self.key), self.server_name))


@dataclass(frozen=True)
class Prometheus:
    url: str = field(repr=False)
    token_file: Path | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    tls: TlsFiles | None = None

    async def read(self, query: str) -> Reading:
        """Never raises. No error quotes the URL or a header, which may hold a credential."""
        headers = dict(self.headers)
        try:
            # Read every time, so that a rotated token is picked up.
            if self.token_file:
                headers["Authorization"] = f"Bearer {self.token_file.read_text('utf-8-sig').strip()}"
        except (OSError, ValueError):
            return Reading("error", error=f"the token file {self.token_file} cannot be read")
        try:
            async with aiohttp.request(
                "POST",
                f"{self.url.rstrip('/')}/api/v1/query",
                data={"query": query, "partial_response": "false"},
                headers=headers,
                ssl=self.tls.context() if self.tls else True,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=_TIMEOUT),
            ) as response:
                return _reading(response.status, await response.read())
        except TimeoutError:
            return Reading("error", error=f"Prometheus did not answer within {_TIMEOUT}s")
        except InputError as error:
            return Reading("error", error=f"Prometheus's TLS files cannot be used: {error}")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Reading("error", error=f"Prometheus cannot be reached ({why_failed(error)})")


def _reading(status: int, body: bytes) -> Reading:
    try:
        answer = from_json(body)
        if answer["status"] != "success":
            error = _PREAMBLE.sub("", str(answer["error"]))
            rejected = status == 400 or (answer.get("errorType") == "422" and _NEVER_WORKS.search(error))
            return Reading("rejected" if rejected else "error", error=error[:300])
        # VictoriaMetrics answers with what it has while a storage node is down, as one is during a rollout.
        if answer.get("isPartial"):
            return Reading("error", error="the answer is partial")
        if missing := [each for each in answer.get("warnings") or () if not _HARMLESS.match(each)]:
            return Reading("error", error=f"the answer may be partial ({missing[0][:300]})")
        kind, result = answer["data"]["resultType"], answer["data"]["result"]
        if kind == "scalar":
            return Reading("ok", (("", float(result[1])),))
        if kind == "vector":
            return Reading("ok", tuple(sorted((_labels(each["metric"]), float(each["value"][1])) for each in result)))
        return Reading("rejected", error=f"it gives a {kind}, not an instant vector or a scalar")
    except (ValueError, LookupError, TypeError, AttributeError):
        return Reading("error", error=f"Prometheus answers HTTP {status}, with no result")


def _labels(metric: Mapping[str, Any]) -> str:
    pairs = ",".join(f'{key}="{value}"' for key, value in sorted(metric.items()) if key != "__name__")
    return f"{{{pairs[:200]}}}" if pairs else ""
