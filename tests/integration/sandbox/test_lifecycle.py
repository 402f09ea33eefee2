"""The sandbox keeps to itself, and leaves nothing behind."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from steadyroll.sandbox import SandboxError
from steadyroll.sandbox.process import LOOPBACK, Child
from steadyroll.sandbox.programs import cache_folder
from steadyroll.sandbox.temporal import TemporalServer
from tests.support.waiting import until
from tests.support.worker import ROOT


def parents():
    """Each live process's parent."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    return {int(pid): int(parent) for pid, parent, state in map(str.split, table.splitlines()) if state[0] != "Z"}


def listening_hosts(pids):
    """The addresses, in the kernel's hexadecimal, on which these processes listen. Linux only."""
    files = set()
    for descriptor in (each for pid in pids for each in Path(f"/proc/{pid}/fd").iterdir()):
        with suppress(FileNotFoundError):
            files.add(os.readlink(descriptor))
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return {row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in files}


async def test_a_sandbox_restarts_its_servers_keeps_to_itself_and_dies_with_its_owner(tmp_path):
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    temporary.mkdir()
    # Any program that read one of these would fail.
    settings = [".kube/config", ".kube/kuberc", ".config/temporalio/temporal.toml", ".config/temporalio/temporal.yaml"]
    for name in settings:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("{unreadable")
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    env = os.environ | {
        "HOME": str(home),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "XDG_CACHE_HOME": str(cache_folder().parent),
        "TMPDIR": str(temporary),
        "KUBECONFIG": str(home / ".kube/config"),
        "TEMPORAL_PROFILE": "absent",
        "TEMPORAL_NAMESPACE": "absent",
    }
    command = [sys.executable, "-m", "tests.integration.sandbox.guest"]

    with Child("The guest", command, log=tmp_path / "log", env=env, cwd=ROOT) as guest:

        async def done():
            return "All is well" in guest.log.read_text()

        await guest.wait_until(done, timeout=600)  # it may have to install the programs
        children = {pid for pid, parent in parents().items() if parent == guest.pid}
        assert len(children) >= 5
        assert list(temporary.iterdir())
        if sys.platform == "linux":
            assert listening_hosts(children) == {"0100007F"}

    await until(lambda: not children & set(parents()), show=lambda: children & set(parents()))
    await until(lambda: not list(temporary.iterdir()), show=lambda: list(temporary.iterdir()))
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before


async def test_a_child_takes_its_own_children_with_it(tmp_path):
    with Child("sh", ["sh", "-c", "sleep 600 & echo $!; wait"], log=tmp_path / "log") as child:
        grandchild = int(await until(child.log.read_text))
        assert grandchild in parents()
    await until(lambda: grandchild not in parents())


async def test_a_program_that_dies_at_start_shows_its_log(tmp_path):
    async def never():
        return False

    with (
        Child("etcd", ["sh", "-c", "echo disk is full; exit 3"], log=tmp_path / "log") as child,
        pytest.raises(SandboxError, match=r"(?s)etcd exited with code 3.*disk is full"),
    ):
        await child.wait_until(never)


async def test_temporal_does_not_mistake_another_server_for_its_own():
    with socket.create_server((LOOPBACK, 0)) as other, pytest.raises(SandboxError, match="is not free"):
        async with TemporalServer.start(port=other.getsockname()[1]):
            pass
