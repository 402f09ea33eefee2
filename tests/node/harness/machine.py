"""A machine: programs in user, mount, PID, UTS and IPC namespaces of their own, on a file system of their own.

Its root is an ID that nobody on the host has. A kubelet that is the host's root rewrites the host's kernel settings.
"""

import os
import pwd
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from steadyroll.sandbox.process import Child, temporary_folder
from tests.node.harness.commands import run
from tests.node.harness.debian import debian_tar

SYSTEM = ("containerd", "runc", "containernetworking-plugins", "busybox-static", "mount", "buildah")
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/busybox"
IDS = 65536


@dataclass(frozen=True)
class Machine:
    folder: Path
    pid: int
    own_network: bool = True

    @classmethod
    @asynccontextmanager
    async def start(cls, *, own_network=True):
        """Its own network has no interface but loopback. Whatever runs in the machine dies with it."""
        system, first = await debian_tar(*SYSTEM), unused_ids()
        env = {"PATH": PATH}
        with temporary_folder() as folder:
            root, log = folder / "root", folder / "machine.log"
            root.mkdir()
            await run("unpack the machine", "tar", "--extract", "--exclude=./dev", "--file", system, "-C", root)
            await run("hand the machine to its root", "chown", "-hR", f"{first}:{first}", folder)
            with Child("The user namespace", ["unshare", "--user", "sleep", "infinity"], log=log, env=env) as users:

                async def unshared():
                    return os.readlink(f"/proc/{users.pid}/ns/user") != os.readlink("/proc/self/ns/user")

                async def started():
                    return (root / "started").exists()

                await users.wait_until(unshared)
                for name in ("uid_map", "gid_map"):
                    Path(f"/proc/{users.pid}/{name}").write_text(f"0 {first} {IDS}")
                command = [
                    *("nsenter", f"--target={users.pid}", "--user"),
                    *("unshare", "--mount", "--uts", "--ipc", "--pid", "--kill-child", *["--net"] * own_network),
                    *("sh", "-c", Path(__file__).with_suffix(".sh").read_text()),
                    *("machine", "own-network" if own_network else "host-network"),
                ]
                with Child("The machine", command, log=log, env=env, cwd=root) as init:
                    await init.wait_until(started)
                    machine = cls(folder, init.pid, own_network)
                    machine.write("/etc/passwd", "root:x:0:0::/run:/bin/sh\n")
                    machine.write("/etc/group", "root:x:0:\n")
                    yield machine

    def path(self, inside):
        """Where the host sees a file of the machine. Not for /run, /tmp, /opt, /var/lib or /var/log."""
        return self.folder / "root" / str(inside).lstrip("/")

    def write(self, inside, content, mode=0o644):
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        owner = self.folder.stat().st_uid
        for each in (path, *path.parents[: len(Path(inside).parents) - 1]):
            os.chown(each, owner, owner)
        return inside

    async def hand_over(self, inside):
        """Make the machine's root the owner of what the host has copied in."""
        owner = self.folder.stat().st_uid
        await run(f"hand {inside} to the machine", "chown", "-hR", f"{owner}:{owner}", self.path(inside))

    def command(self, *command, env=None):
        """A command for the host that runs this one in the machine, as its root."""
        return [
            *("nsenter", f"--target={self.pid}", "--user", "--mount", "--uts", "--ipc", *["--net"] * self.own_network),
            *(f"--pid=/proc/{self.pid}/ns/pid_for_children", "/bin/busybox", "env", "-i", f"PATH={PATH}", "HOME=/run"),
            *(f"{name}={value}" for name, value in (env or {}).items()),
            *command,
        ]

    def in_network(self, *command):
        """A command for the host that runs one of the host's programs in the machine's network."""
        return ["nsenter", f"--net=/proc/{self.pid}/ns/net", *command]

    async def run(self, purpose, *command, env=None):
        return await run(purpose, *self.command(*command, env=env))

    def serve(self, name, *flags):
        """A context manager that runs a program of the machine."""
        return Child(name, self.command(name, *flags), log=self.folder / f"{name}.log")


def unused_ids():
    """The first of 65,536 IDs that no user has or may map. The search starts above systemd's ranges."""
    taken = [(user.pw_uid, 1) for user in pwd.getpwall()]
    for file in filter(Path.exists, (Path("/etc/subuid"), Path("/etc/subgid"))):
        rows = (line.split(":") for line in file.read_text().splitlines() if not line.startswith("#"))
        taken += [(int(row[1]), int(row[2])) for row in rows if len(row) == 3]
    first = 0x7100_0000
    while any(start < first + IDS and first < start + count for start, count in taken):
        first += IDS
    return first
