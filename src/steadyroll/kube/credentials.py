"""What proves who we are, and when it is renewed."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from steadyroll.kube.errors import NoCredential

# The kubelet replaces a token minutes before it expires.
_FILE_KEPT = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 10.0


@dataclass(frozen=True, eq=False, repr=False)
class Credential:
    authorization: str | None
    # By the wall clock, which also runs while a laptop sleeps.
    expires: float = math.inf
    certificate: bytes = b""
    key: bytes = b""


class Source(Protocol):
    """Its `str` names it in a message."""

    async def fetch(self) -> Credential:
        """Raises `NoCredential`."""


@dataclass(frozen=True)
class Fixed:
    authorization: str | None = field(repr=False)

    def __str__(self) -> str:
        return "the kubeconfig"

    async def fetch(self) -> Credential:
        return Credential(self.authorization)


@dataclass
class TokenFile:
    path: Path
    # The kubeconfig's own token, and then the last one read. As in kubectl, it serves while the file does not.
    fallback: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        return f"the token file {self.path}"

    async def fetch(self) -> Credential:
        why = "is not one line of text"
        try:
            token = (await asyncio.to_thread(self.path.read_text, "utf-8-sig", "replace")).strip()
            if token and token.isascii() and token.isprintable():
                self.fallback = token
        except OSError as error:
            why = f"cannot be read ({error.strerror})"
        if not self.fallback:
            raise NoCredential(f"The token file {self.path} {why}. Put a token there")
        return Credential(f"Bearer {self.fallback}", time.time() + _FILE_KEPT)


class Credentials:
    """One source's latest credential. However many requests need a new one, the source runs once at a time."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._latest: Credential | NoCredential = NoCredential(f"Nothing has come from {source}")
        self._good_until = self._not_before = -math.inf
        self._pause = 0.0
        self._run: asyncio.Task[None] | None = None

    async def get(self, patience: float | None) -> Credential:
        """A run that outlasts `patience`, or its caller, goes on for the next request."""
        if time.time() >= self._good_until and not self._run and time.monotonic() >= self._not_before:
            self._run = asyncio.create_task(self._renew())
        if run := self._run:
            if not (await asyncio.wait([run], timeout=patience))[0]:
                raise NoCredential(f"No answer yet from {self.source}. See whether it hangs, or waits for a login")
            if not run.cancelled():
                run.result()
        if isinstance(self._latest, NoCredential):
            raise NoCredential(str(self._latest))
        return self._latest

    def refused(self, credential: Credential) -> None:
        if credential is self._latest and self._good_until > -math.inf:
            self._good_until = -math.inf
            self._slow_down()

    def accepted(self, credential: Credential) -> None:
        if credential is self._latest and time.time() < self._good_until:
            self._pause = 0

    async def close(self) -> None:
        if run := self._run:
            run.cancel()
            await asyncio.wait([run])

    async def _renew(self) -> None:
        try:
            self._latest = await self.source.fetch()
            self._good_until = self._latest.expires
        except NoCredential as error:
            self._latest, self._good_until = error, -math.inf
        finally:
            self._run = None
        if self._good_until <= time.time():
            self._good_until, self._pause = -math.inf, max(self._pause, _FIRST_PAUSE)
            self._slow_down()

    def _slow_down(self) -> None:
        """The first refusal is no reason to wait, since a token may be replaced before it is due."""
        self._not_before = time.monotonic() + self._pause
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
