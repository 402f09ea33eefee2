"""Processes and folders that never outlive this process, even when it is killed.

Each has a guard: a shell that reads from a pipe which only this process holds. However this process ends, the kernel
closes the pipe, and the guard cleans up. Nothing here is tied to an event loop.
"""

import asyncio
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from steadyroll.sandbox.errors import SandboxError

LOOPBACK = "127.0.0.1"

_ports_given: set[int] = set()


def port_is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def free_port() -> int:
    """A loopback port below the ephemeral range, so that no outgoing connection takes it while a server restarts."""
    while True:
        port = 12_000 + secrets.randbelow(20_000)
        if port not in _ports_given and port_is_free(port):
            _ports_given.add(port)
            return port


def _guard(clean_up: str, *args: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' HUP INT TERM; read -r _; {clean_up}", "steadyroll-guard", *args],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        process_group=0,
    )


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A private folder."""
    folder = Path(tempfile.mkdtemp(prefix="steadyroll-"))
    guard = _guard('sleep 1; rm -rf -- "$1"', str(folder))  # the pause lets the folder's writers die first
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        guard.kill()
        guard.communicate()


def bare_environment(home: Path) -> dict[str, str]:
    """For a server. Little is inherited: etcd, for one, takes settings from the environment."""
    return {"HOME": str(home), **{name: os.environ[name] for name in ("PATH", "GOGC") if name in os.environ}}


class Child:
    """A program, with whatever it starts. As a context manager it starts on entry and is killed on exit."""

    _process: subprocess.Popen[bytes]

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.name = name
        self.log = log
        self._command = command
        self._env = env
        self._cwd = cwd
        self._guard: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def start(self) -> None:
        """Start it, killing an earlier run first. The log grows across runs."""
        self.kill()
        guard = _guard("kill -s KILL 0")  # the guard's own process group, which the program joins
        try:
            with self.log.open("ab") as log:
                self._process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._env,
                    cwd=self._cwd,
                    process_group=guard.pid,
                )
        except OSError as error:
            guard.communicate()
            raise SandboxError(f"Cannot start {self.name}: {error}") from error
        self._guard = guard

    def kill(self) -> None:
        """SIGKILL it and its descendants."""
        if self._guard:
            self._process.kill()
            self._guard.communicate()
            self._process.wait()
            self._guard = None

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    async def terminate(self, timeout: float = 30) -> int:
        """SIGTERM it, SIGKILL it after the timeout, and return its exit code."""
        self.send(signal.SIGTERM)
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self.exit_code is None:
                    await asyncio.sleep(0.02)
        self.kill()
        return self._process.returncode

    async def wait_until(self, ready: Callable[[], Awaitable[bool]], timeout: float = 120) -> None:
        """Wait for it to come up. If it dies or takes too long, raise with the end of its log."""
        deadline = time.monotonic() + timeout
        while self.exit_code is None:
            with suppress(TimeoutError):
                if await asyncio.wait_for(ready(), 10):
                    return
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {timeout:g} s")
            await asyncio.sleep(0.05)
        raise self._failure(f"exited with code {self.exit_code} while starting")

    def _failure(self, what: str) -> SandboxError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
        return SandboxError(f"{self.name} {what}. Its log ends:\n{tail}")
