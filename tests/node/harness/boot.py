"""Brings up a node in a machine, and a sandbox for it. `launch` runs this as a process in the machine's network."""

import asyncio
import json
import shlex
import signal
import socket
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from steadyroll.sandbox import Sandbox, SandboxError
from steadyroll.sandbox.api import FAILURES
from steadyroll.sandbox.control_plane import RealNodes
from steadyroll.sandbox.process import Child, bare_environment
from steadyroll.sandbox.programs import PACKAGES, Package, program
from tests.node.harness import settings
from tests.node.harness.node import ATTACH, Node
from tests.node.harness.relay import Relay
from tests.support import shared

KUBERNETES = PACKAGES["kube-apiserver"]
COREDNS = Package("coredns", "1.8.4")


async def download():
    """All that this process needs, since it has no way out."""
    await program("coredns", COREDNS)
    for name in ("temporal", "etcd", "kube-apiserver", "kubectl", "helm"):
        await program(name)


async def serve(node, launcher):
    """Write the script `launcher` once the node is Ready, and run until SIGTERM."""
    async with _start(node) as box:
        stop = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        _write_launcher(launcher, node, box)
        await stop.wait()


@asynccontextmanager
async def _start(node):
    machine = node.machine
    async with AsyncExitStack() as stack:
        await _give_addresses(machine)
        await _start_containerd(stack, node)
        real = RealNodes(settings.API_ADDRESS, 443, settings.CONTROLLER_FLAGS)
        box = await stack.enter_async_context(
            Sandbox.start(max_unavailable_gate=True, api_server_flags=settings.API_SERVER_FLAGS, real_nodes=real)
        )
        await stack.enter_async_context(Relay(settings.ADDRESS, box.temporal_address, settings.TEMPORAL_PORT))

        def run(path, *flags):
            log, env = box.folder / f"{path.name}.log", bare_environment(box.folder)
            return stack.enter_context(Child(path.name, [path, *flags], log=log, env=env))

        flags = (f"--kubeconfig={box.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        scheduler = run(await program("kube-scheduler", KUBERNETES), *flags)
        (box.folder / "Corefile").write_text(settings.corefile(box.kubeconfig))
        dns = run(await program("coredns", COREDNS), f"-conf={box.folder}/Corefile")
        await box.program("helm")
        await _start_kubelet(stack, machine, box)
        await dns.wait_until(_dns_listens)
        await scheduler.wait_until(lambda: _has(box, "/api/v1/namespaces/default/configmaps/kube-root-ca.crt"))
        yield box


def _write_launcher(launcher, node, box):
    env = box.env | {shared.ATTACH: box.folder, ATTACH: node.handle, "NO_PROXY": "*", "no_proxy": "*"}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    # The user's own settings must not lead a client to another server.
    forget = r"unset $(env | sed -En 's/^((TEMPORAL_|KUBE|HELM_)\w*)=.*/\1/p')"
    command = node.machine.in_network("env", *(f"{name}={value}" for name, value in env.items()))
    draft = launcher.with_suffix(".draft")
    draft.write_text(f'#!/bin/sh\n{forget}\nexec {shlex.join(command)} "$@"\n')
    draft.chmod(0o755)
    draft.rename(launcher)


async def _give_addresses(machine):
    await machine.run("bring up the node's network", "ip", "link", "set", "lo", "up")
    for address in (settings.ADDRESS, settings.API_ADDRESS, settings.DNS_ADDRESS):
        await machine.run("give the node its addresses", "ip", "address", "add", f"{address}/32", "dev", "lo")


async def _start_containerd(stack, node):
    machine = node.machine
    await machine.run("name the node", "hostname", settings.NAME)
    machine.write("/etc/hosts", f"127.0.0.1 localhost\n{settings.ADDRESS} {settings.NAME}\n")
    machine.write("/etc/resolv.conf", "")
    machine.write("/etc/machine-id", f"{1:032x}\n")
    machine.write("/etc/cni/net.d/pods.conflist", json.dumps(settings.CNI))
    config = machine.write("/etc/containerd/config.toml", settings.CONTAINERD)
    containerd = stack.enter_context(machine.serve("containerd", f"--config={config}"))

    async def booted():
        return "containerd successfully booted" in node.log("containerd")

    await containerd.wait_until(booted)
    await node.make_image(settings.PAUSE_IMAGE, command=["sleep", "2147483647"])


async def _start_kubelet(stack, machine, box):
    machine.write("/usr/local/bin/kubelet", (await program("kubelet", KUBERNETES)).read_bytes(), mode=0o755)
    flags = (
        f"--config={machine.write('/etc/kubelet/config.json', json.dumps(settings.KUBELET))}",
        f"--kubeconfig={machine.write('/etc/kubelet/kubeconfig', box.kubeconfig.read_text())}",
        f"--node-ip={settings.ADDRESS}",
    )
    kubelet = stack.enter_context(machine.serve("kubelet", *flags))
    path = f"/api/v1/nodes/{settings.NAME}"

    async def ready():
        conditions = (await _has(box, path)).get("status", {}).get("conditions", ())
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    await kubelet.wait_until(ready)
    # No node controller runs that would lift the not-ready taint.
    await box.api.patch(path, {"spec": {"taints": None}})


async def _has(box, path):
    try:
        return await box.api.get(path)
    except FAILURES:
        return {}


async def _dns_listens():
    with socket.socket() as probe:
        return probe.connect_ex((settings.DNS_ADDRESS, 53)) == 0


if __name__ == "__main__":
    try:
        asyncio.run(serve(Node.attach(sys.argv[1]), Path(sys.argv[2])))
    except SandboxError as error:
        sys.exit(str(error))
