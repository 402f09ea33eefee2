"""Runs a kubeconfig's credential plugin, such as `aws eks get-token`.

The `kubernetes` package's own runner has no time limit, and goes on as nobody when the plugin fails.
"""

import asyncio
import json
import math
import os
import re
import shutil
import signal
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from steadyroll.kube.credentials import Credential
from steadyroll.kube.errors import NoCredential
from steadyroll.model.base import InputError
from steadyroll.model.documents import decode
from steadyroll.network.tls import Tls

API_VERSIONS = tuple(f"client.authentication.k8s.io/{each}" for each in ("v1", "v1beta1", "v1alpha1"))
MODES = ("Never", "IfAvailable", "Always")

_TIMEOUT = 30
# Someone may have to log in with a browser.
_TIMEOUT_AT_A_TERMINAL = 300
_MOST_OUTPUT = 2**20
_SECRET_NAME = r"(?:secret|token|passw(?:or)?d|key)"
_BEFORE_A_SECRET = (
    rf'{_SECRET_NAME}\w*(?:=|"\s*:\s*)',
    r"(?:secret|passw(?:or)?d)\w*:\s*",
    # In "cannot get token: connection refused", what follows is the cause.
    r"(?:token|key)\w*:\s*(?!(?-i:[A-Za-z][a-z]*)\b)",
    r"bearer\s+",
    r"://(?=[^\s/]*@)",
)
# Also any long word with a digit. That hides request IDs too, which would make each failure a new message.
_SECRETS = re.compile(rf"(?i)({'|'.join(_BEFORE_A_SECRET)})\S+|(?<![\w+/=.~-])(?=[\w+/=.~-]*\d)[\w+/=.~-]{{20,}}")
_TIMES = re.compile(r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\b[EWF]\d{4} )?\d\d:\d\d:\d\d[.,\d]*(?:Z|[-+][\d:]+| +\d+(?= ))?")


@dataclass(frozen=True)
class Plugin:
    command: str
    args: tuple[str, ...] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    api_version: str
    mode: str
    cluster: Mapping[str, Any] | None = field(repr=False)
    install_hint: str

    def __str__(self) -> str:
        return f"the credential plugin {self.command}"

    async def fetch(self) -> Credential:
        interactive = self.mode != "Never" and os.isatty(0)
        if self.mode == "Always" and not interactive:
            raise self._failure("needs a terminal (interactiveMode: Always)", "Use a user that logs in without one")
        return self._credential(await self._run(interactive))

    async def _run(self, interactive: bool) -> bytes:
        spec = {"interactive": interactive, **({"cluster": self.cluster} if self.cluster else {})}
        info = json.dumps({"kind": "ExecCredential", "apiVersion": self.api_version, "spec": spec}, default=str)
        # At a terminal it keeps that, to show a login address or to ask for a code.
        at_terminal = interactive or os.isatty(2)
        limit = _TIMEOUT_AT_A_TERMINAL if at_terminal else _TIMEOUT
        try:
            transport, output = await asyncio.get_running_loop().subprocess_exec(
                _Output,
                # As in kubectl, a PATH in its own env is not where it is looked for.
                shutil.which(self.command) or self.command,
                *self.args,
                env={**os.environ, **self.env, "KUBERNETES_EXEC_INFO": info},
                stdin=None if interactive else DEVNULL,
                stdout=PIPE,
                stderr=None if at_terminal else PIPE,
                start_new_session=not at_terminal,
            )
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else "a NUL in its args or env"
            way = self.install_hint[:300].rstrip(".") or "Install it, or correct the kubeconfig"
            raise self._failure(f"cannot be run ({why})", way) from None
        try:
            async with asyncio.timeout(limit):
                await output.ended.wait()
        except TimeoutError:
            raise self._failure(f"did not finish within {limit}s{self._quote(output.stderr)}") from None
        finally:
            if not output.ended.is_set() or transport.get_returncode() is None:
                # With its group, since a wrapper script's child would hang on.
                with suppress(ProcessLookupError, PermissionError):
                    (os.kill if at_terminal else os.killpg)(transport.get_pid(), signal.SIGKILL)
                await output.exited.wait()
            transport.close()
        if len(output.stdout) > _MOST_OUTPUT:
            raise self._failure(f"printed more than {_MOST_OUTPUT // 2**20} MiB")
        if code := transport.get_returncode():
            raise self._failure(f"failed with exit code {code}{self._quote(output.stderr)}")
        if not output.stdout.strip() and (said := self._quote(output.stderr)):
            raise self._failure(f"printed no ExecCredential{said}")
        return bytes(output.stdout)

    def _credential(self, stdout: bytes) -> Credential:
        """No error quotes the output, which may be a token."""
        try:
            answer = decode(stdout, unique_keys=False)
        except InputError:
            answer = None
        if not isinstance(answer, dict) or not isinstance(status := answer.get("status"), dict):
            raise self._failure("printed something other than an ExecCredential")
        if answer.get("apiVersion", self.api_version) != self.api_version:
            raise self._failure(f"does not answer in {self.api_version}", "Correct the apiVersion in the kubeconfig")
        texts = [status.get(name) or "" for name in ("token", "clientCertificateData", "clientKeyData")]
        token, certificate, key = (each.strip() if isinstance(each, str) else "" for each in texts)
        if (
            not (token or certificate)
            or bool(certificate) != bool(key)
            or not (token.isprintable() and (certificate + key).isascii())
        ):
            raise self._failure("printed neither a token of one line, nor a certificate with its key")
        try:
            expiry = status.get("expirationTimestamp")
            expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        except (ValueError, TypeError, OverflowError):
            raise self._failure("printed an expirationTimestamp that is no time") from None
        if certificate:
            try:
                Tls(certificate=certificate.encode(), key=key.encode(), insecure=True).context()
            except InputError as error:
                raise self._failure(f"printed what cannot be used: {error}") from None
        return Credential(f"Bearer {token}" if token else None, expires, certificate.encode(), key.encode())

    def _quote(self, stderr: bytearray) -> str:
        """The end of its complaint. This goes into histories and Events, so what may be a secret is left out."""
        text = stderr.decode(errors="replace")
        flags = [arg.partition("=")[::2] for arg in self.args] + list(zip(self.args, self.args[1:], strict=False))
        for name, value in [*os.environ.items(), *self.env.items(), *(each for each in flags if each[0][:1] == "-")]:
            if len(value) > 3 and re.search(_SECRET_NAME, name, re.IGNORECASE):
                text = text.replace(value, "[hidden]")
        text = _SECRETS.sub(lambda found: f"{found[1] or ''}[hidden]", _TIMES.sub("", text[-4096:]))
        text = " ".join("".join(each if each.isprintable() else " " for each in text).split())
        return f": {text[-400:].rstrip('.')}" if text else ""

    def _failure(self, what: str, way: str = "Make it work for kubectl") -> NoCredential:
        return NoCredential(f"The credential plugin {self.command} {what}. {way}")


class _Output(asyncio.SubprocessProtocol):
    """`ended` does not wait for stderr to close, which a browser or an agent that the plugin started may hold."""

    def __init__(self) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self.exited, self.ended = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            self.stderr = (self.stderr + data)[-(2**16) :]
        elif len(self.stdout) <= _MOST_OUTPUT:
            self.stdout += data
        else:
            self.ended.set()

    def process_exited(self) -> None:
        self.exited.set()
        # Time to read what is left in the pipes, if they stay open.
        asyncio.get_running_loop().call_later(1, self.ended.set)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()
