"""The real etcd, kube-apiserver and kube-controller-manager on loopback, and the simulated kubelet."""

import asyncio
import secrets
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from steadyroll.sandbox.api import FAILURES, Access
from steadyroll.sandbox.behaviour import NODE
from steadyroll.sandbox.process import LOOPBACK, Child, bare_environment, free_port
from steadyroll.sandbox.programs import program

CONTROLLERS = (
    "statefulset",
    "deployment",
    "replicaset",
    "disruption",
    "garbagecollector",
    "serviceaccount",
    "namespace",
    "resourcequota",
    "pvc-protection",
)


@dataclass(frozen=True)
class RealNodes:
    """For a caller that runs real kubelets: where their pods reach the API server, and what else they need."""

    address: str
    port: int
    controller_flags: Sequence[str]


@dataclass(frozen=True)
class ControlPlane:
    api_server: Child
    access: Access

    @classmethod
    @asynccontextmanager
    async def start(
        cls,
        kubeconfig: Path,
        *,
        max_unavailable_gate: bool = False,
        api_server_flags: Sequence[str] = (),
        real_nodes: RealNodes | None = None,
    ) -> AsyncIterator["ControlPlane"]:
        """Write an administrator's `kubeconfig`, and keep data and logs in its folder."""
        folder = kubeconfig.parent
        env = bare_environment(folder)
        # etcd 3.4 cannot serve streaming lists.
        gates = f"--feature-gates=WatchList=false,MaxUnavailableStatefulSet={str(max_unavailable_gate).lower()}"
        etcd_port, token = free_port(), secrets.token_hex()
        address, port = (real_nodes.address, real_nodes.port) if real_nodes else (LOOPBACK, free_port())
        if not real_nodes:
            api_server_flags = ["--disable-admission-plugins=ServiceAccount", *api_server_flags]
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")

        with ExitStack() as running:

            async def run(name: str, *flags: str) -> Child:
                command: list[str | Path] = [await program(name), *flags]
                return running.enter_context(Child(name, command, log=folder / f"{name}.log", env=env, cwd=folder))

            etcd = await run("etcd", *_etcd_flags(etcd_port))
            await etcd.wait_until(lambda: _listens(LOOPBACK, etcd_port))

            flags = _api_server_flags(address, port, etcd_port)
            api_server = await run("kube-apiserver", *flags, gates, *api_server_flags)
            await api_server.wait_until(lambda: _listens(address, port))  # by then it has written its certificate
            access = Access(f"https://{address}:{port}", token, (folder / "certs/apiserver.crt").read_text())
            access.write(kubeconfig)
            plane = cls(api_server, access)
            await api_server.wait_until(plane._serves)

            flags = [*_controller_flags(kubeconfig), *(real_nodes.controller_flags if real_nodes else ())]
            controllers = await run("kube-controller-manager", *flags, gates)
            if not real_nodes:
                simulator = [sys.executable, "-P", "-m", "steadyroll.sandbox.kubelet", str(kubeconfig)]
                kubelet = running.enter_context(Child("The kubelet", simulator, log=folder / "kubelet.log"))
                await kubelet.wait_until(lambda: plane._has(f"/api/v1/nodes/{NODE}"))
            await controllers.wait_until(lambda: plane._has("/api/v1/namespaces/default/serviceaccounts/default"))
            yield plane

    async def restart_api_server(self) -> None:
        """Kill it, if it still runs, and bring it up on the same port with the same data."""
        self.api_server.start()
        await self.api_server.wait_until(self._serves)

    async def _serves(self) -> bool:
        return await self._has("/readyz")

    async def _has(self, path: str) -> bool:
        try:
            async with self.access.session() as session, session.get(path) as reply:
                return reply.ok
        except FAILURES:
            return False


async def _listens(address: str, port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(address, port)
    except OSError:
        return False
    writer.close()
    return True


def _etcd_flags(port: int) -> list[str]:
    clients, peers = f"http://{LOOPBACK}:{port}", f"http://{LOOPBACK}:{free_port()}"
    return [
        "--data-dir=etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
        "--unsafe-no-fsync",  # the data goes with the sandbox
    ]


def _api_server_flags(address: str, port: int, etcd_port: int) -> list[str]:
    return [
        f"--etcd-servers=http://{LOOPBACK}:{etcd_port}",
        f"--bind-address={address}",
        f"--advertise-address={address}",
        f"--secure-port={port}",
        "--cert-dir=certs",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=certs/apiserver.key",
        "--service-account-signing-key-file=certs/apiserver.key",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--endpoint-reconciler-type=none",
    ]


def _controller_flags(kubeconfig: Path) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        f"--controllers={','.join(CONTROLLERS)}",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
    ]
