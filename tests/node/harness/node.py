"""The running node, as a test sees it."""

import asyncio
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from tests.node.harness import settings
from tests.node.harness.commands import run
from tests.node.harness.images import write_image, write_layer
from tests.node.harness.machine import Machine

ATTACH = "STEADYROLL_TEST_NODE"


@dataclass(frozen=True)
class Node:
    machine: Machine
    # Pods reach a test's own servers, and Temporal, here.
    address = settings.ADDRESS
    temporal_address = f"{address}:{settings.TEMPORAL_PORT}"

    @classmethod
    def attach(cls, handle=None):
        """By default, the node in whose network this process was launched."""
        pid, _, folder = (handle or os.environ[ATTACH]).partition(":")
        return cls(Machine(Path(folder), int(pid)))

    @property
    def handle(self):
        return f"{self.machine.pid}:{self.machine.folder}"

    async def make_image(self, *names, programs=(), files=None, command=(), env=None, base=None, shell=True):
        """Make an image of local files, and import it under each name.

        `programs` go into /usr/local/bin, with their shared libraries. `files` maps paths in the image to texts, or to
        local files and folders. `base` is a tar to lay them over, such as one from `debian_tar`. Without a base, the
        image has busybox in /bin, unless `shell` is false.
        """
        scratch = f"/image-{secrets.token_hex(4)}"
        layer, archive = self.machine.path(f"{scratch}.layer"), self.machine.path(scratch)
        busybox = self.machine.path("/bin/busybox") if shell and not base else None
        try:
            await asyncio.to_thread(write_layer, layer, programs=programs, files=files, busybox=busybox)
            for name in names:
                layers = [base, layer] if base else [layer]
                await asyncio.to_thread(write_image, archive, name, layers, command=command, env=env)
                await self.import_image(archive)
        finally:
            layer.unlink(missing_ok=True)
            archive.unlink(missing_ok=True)

    async def import_image(self, archive):
        """From a local archive, such as `docker save` writes."""
        command = self.machine.command("ctr", "--namespace=k8s.io", "images", "import", "-")
        await run(f"import {archive}", "sh", "-c", 'exec "$@" <"$0"', archive, *command)

    async def make_volumes(self, cluster, claim, set_name, replicas):
        """A volume for each claim that a set's template `claim` will make. Any user may write to it."""
        for ordinal in range(replicas):
            wanted = f"{claim}-{set_name}-{ordinal}"
            name = f"{cluster.namespace}-{wanted}"
            await self.machine.run(f"make the volume {name}", "mkdir", "-p", "-m", "777", f"/var/lib/volumes/{name}")
            spec = {
                "capacity": {"storage": "1Ti"},
                "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": f"/var/lib/volumes/{name}"},
                "claimRef": {"namespace": cluster.namespace, "name": wanted},
            }
            await cluster.api.create("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": spec})

    def log(self, program):
        """Of `kubelet` or `containerd`."""
        return (self.machine.folder / f"{program}.log").read_text(errors="replace")
