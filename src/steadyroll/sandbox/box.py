"""The whole sandbox: Temporal, the control plane, and the environment that leads to both."""

import json
import os
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from steadyroll.sandbox.api import SandboxApi
from steadyroll.sandbox.control_plane import ControlPlane, RealNodes
from steadyroll.sandbox.errors import SandboxError
from steadyroll.sandbox.process import temporary_folder
from steadyroll.sandbox.programs import program
from steadyroll.sandbox.temporal import TemporalServer

_DESCRIPTION = "sandbox.json"


@dataclass(frozen=True)
class Sandbox:
    folder: Path
    temporal_address: str
    ui_url: str | None
    api: SandboxApi
    _servers: tuple[TemporalServer, ControlPlane] | None = None

    @classmethod
    @asynccontextmanager
    async def start(
        cls,
        *,
        ui: bool = False,
        temporal_on_disk: bool = False,
        max_unavailable_gate: bool = False,
        api_server_flags: Sequence[str] = (),
        real_nodes: RealNodes | None = None,
    ) -> AsyncIterator["Sandbox"]:
        """Run a new sandbox. With `temporal_on_disk`, workflows survive `temporal.restart()`."""
        for name in ("temporal", "etcd", "kube-apiserver", "kube-controller-manager", "kubectl"):
            await program(name)  # so that a missing one shows before anything runs
        async with AsyncExitStack() as stack:
            folder = stack.enter_context(temporary_folder())
            database = folder / "temporal.db" if temporal_on_disk else None
            temporal = await stack.enter_async_context(TemporalServer.start(database=database, durable=False, ui=ui))
            plane = await stack.enter_async_context(
                ControlPlane.start(
                    folder / "kubeconfig",
                    max_unavailable_gate=max_unavailable_gate,
                    api_server_flags=api_server_flags,
                    real_nodes=real_nodes,
                )
            )
            (folder / "bin").mkdir()
            (folder / "temporal.toml").write_text("[profile.default]\n")
            (folder / _DESCRIPTION).write_text(json.dumps({"temporal": temporal.address, "ui": temporal.ui_url}))
            box = await stack.enter_async_context(cls.attach(folder))
            _write_temporal_launcher(folder, await program("temporal"))
            await box.program("kubectl")
            yield replace(box, _servers=(temporal, plane))

    @classmethod
    @asynccontextmanager
    async def attach(cls, folder: Path) -> AsyncIterator["Sandbox"]:
        """Use the sandbox that another process runs in `folder`."""
        try:
            description = json.loads((folder / _DESCRIPTION).read_text())
        except OSError as error:
            raise SandboxError(f"No sandbox runs in {folder}. Start one, and use its folder.") from error
        async with SandboxApi(folder / "kubeconfig") as api:
            yield cls(folder.resolve(), description["temporal"], description["ui"], api)

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def env(self) -> dict[str, str]:
        """The variables that lead clients here, and keep them from the user's own settings and caches."""
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "TEMPORAL_ADDRESS": self.temporal_address,
            "PATH": os.pathsep.join([str(self.folder / "bin"), *os.get_exec_path()]),
            "KUBECACHEDIR": str(self.folder / "kubectl"),
            "KUBERC": "off",
            "TEMPORAL_CONFIG_FILE": str(self.folder / "temporal.toml"),
            **{f"HELM_{kind}_HOME": str(self.folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
        }

    @property
    def child_env(self) -> dict[str, str]:
        """A whole environment for a child: this process's, less what could lead to another server, plus `env`."""
        theirs = ("TEMPORAL_", "KUBE", "HELM_", "STEADYROLL_CODEC")
        return {key: value for key, value in os.environ.items() if not key.startswith(theirs)} | self.env

    @property
    def temporal(self) -> TemporalServer:
        return self._own_servers()[0]

    @property
    def control_plane(self) -> ControlPlane:
        return self._own_servers()[1]

    async def program(self, name: str) -> Path:
        """Install a program if need be, and put it on the sandbox's PATH."""
        path = await program(name)
        with suppress(FileExistsError):
            (self.folder / "bin" / name).symlink_to(path)
        return path

    def _own_servers(self) -> tuple[TemporalServer, ControlPlane]:
        if self._servers is None:
            raise SandboxError("Others share this sandbox. To stop or restart a server, use Sandbox.start().")
        return self._servers


def _write_temporal_launcher(folder: Path, temporal: Path) -> None:
    """The CLI reads temporal.yaml in the user's home even when given --env-file, so it gets a home of its own."""
    command = shlex.join(["env", f"HOME={folder}", f"XDG_CONFIG_HOME={folder}", str(temporal)])
    launcher = folder / "bin/temporal"
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    launcher.chmod(0o755)
