"""`steadyroll worker --local`: the worker, with a Temporal dev server of its own."""

import asyncio
import fcntl
import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from steadyroll.cli.failure import ExitCode, Failure
from steadyroll.kube.access import load_access
from steadyroll.model.base import InputError, quoted
from steadyroll.sandbox.errors import SandboxError
from steadyroll.sandbox.process import LOOPBACK, port_is_free
from steadyroll.sandbox.temporal import TemporalServer
from steadyroll.temporal_settings import temporal_settings
from steadyroll.worker import Settings, serve

log = logging.getLogger("steadyroll.worker")


async def serve_with_local_temporal(settings: Settings) -> None:
    try:
        temporal = temporal_settings()
    except InputError as error:
        raise Failure(ExitCode.USAGE, str(error)) from None
    port = _loopback_port(temporal["target_host"])
    if temporal.get("tls") or temporal.get("api_key"):
        raise Failure(ExitCode.USAGE, "--local runs a server without TLS or API keys. Unset those TEMPORAL_ settings.")
    cluster = load_access(settings.kubeconfig, settings.context).host
    with _database(cluster) as database:
        if not port_is_free(port):
            message = f"Port {port} is in use. If by Temporal, leave out --local; else choose another TEMPORAL_ADDRESS."
            raise Failure(ExitCode.USAGE, message)
        try:
            async with TemporalServer.start(
                port=port, database=database, ui=True, namespace=temporal.get("namespace")
            ) as server:
                log.info("Temporal runs at %s, on %s. Its UI: %s", server.address, database, server.ui_url)
                serving = asyncio.create_task(serve(settings))
                while not (await asyncio.wait([serving], timeout=1))[0]:
                    if server.process.exit_code is not None:
                        raise Failure(ExitCode.UNREACHABLE, "The local Temporal has stopped. Start this command again.")
                await server.process.terminate(timeout=5)
                serving.result()
        except SandboxError as error:
            raise Failure(ExitCode.UNREACHABLE, " ".join(str(error).split())) from None


def _loopback_port(address: str) -> int:
    host, _, port = address.rpartition(":")
    if host not in ("localhost", LOOPBACK) or not (port.isascii() and port.isdigit() and 0 < int(port) < 2**16):
        raise Failure(
            ExitCode.USAGE,
            f"--local listens on loopback only, and TEMPORAL_ADDRESS is {quoted(address)}. "
            "Unset it, or write it like localhost:7233.",
        )
    return int(port)


@contextmanager
def _database(cluster: str) -> Iterator[Path]:
    """One for each cluster, so that no rollout goes on in another."""
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").absolute() / "steadyroll"
    database = folder / f"temporal-{hashlib.sha256(cluster.encode()).hexdigest()[:16]}.db"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = database.with_suffix(".lock").open("w")
    except OSError as error:
        message = f"Cannot write to {folder}: {error.strerror}. Set XDG_STATE_HOME to a writable folder."
        raise Failure(ExitCode.USAGE, message) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(
                ExitCode.USAGE, f"Another --local worker serves {cluster}. Use that one, or stop it."
            ) from None
        yield database
