"""Temporal's development server, on loopback."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from steadyroll.sandbox.errors import SandboxError
from steadyroll.sandbox.process import LOOPBACK, Child, bare_environment, free_port, port_is_free, temporary_folder
from steadyroll.sandbox.programs import program


@dataclass(frozen=True)
class TemporalServer:
    address: str
    ui_url: str | None
    process: Child
    metrics_url: str = ""

    @classmethod
    @asynccontextmanager
    async def start(
        cls,
        *,
        port: int | None = None,
        database: Path | None = None,
        durable: bool = True,
        ui: bool = False,
        namespace: str | None = None,
        dynamic_config: Mapping[str, object] | None = None,
    ) -> AsyncIterator["TemporalServer"]:
        """Without a `database` file, workflows live in memory and a restart loses them.

        A file that is not `durable` is quicker. It survives a kill, but not a power cut.
        """
        temporal = await program("temporal")
        port = port or free_port()
        if not port_is_free(port):
            raise SandboxError(f"Cannot start Temporal: port {port} is not free. Stop what uses it, or choose another.")
        ui_port, metrics_port = free_port() if ui else None, free_port()
        sync = "FULL" if durable else "OFF"
        command: list[str | Path] = [
            *(temporal, "server", "start-dev", "--disable-config-file", "--disable-config-env"),
            *(f"--ip={LOOPBACK}", f"--port={port}", f"--http-port={free_port()}", f"--metrics-port={metrics_port}"),
            f"--ui-port={ui_port}" if ui else "--headless",
            *(["--sqlite-pragma=journal_mode=WAL", f"--sqlite-pragma=synchronous={sync}"] if database else []),
            *([f"--namespace={namespace}"] if namespace else []),
            *([f"--db-filename={database.absolute()}"] if database else []),
            *(f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in (dynamic_config or {}).items()),
        ]
        with temporary_folder() as folder:
            env = bare_environment(folder) | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
            with Child("Temporal", command, log=folder / "temporal.log", env=env) as process:
                ui_url = f"http://{LOOPBACK}:{ui_port}" if ui else None
                server = cls(f"{LOOPBACK}:{port}", ui_url, process, f"http://{LOOPBACK}:{metrics_port}/metrics")
                await process.wait_until(server._serves)
                yield server

    async def restart(self) -> None:
        """Kill it, if it still runs, and bring it up on the same ports."""
        self.process.start()
        await self.process.wait_until(self._serves)

    async def _serves(self) -> bool:
        try:
            client = await Client.connect(self.address)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
        except (RuntimeError, RPCError):
            return False
        return True
