"""Runs a program in a network namespace of its own, from which it reaches one loopback port of the host and no more.

This is for a program that listens on every interface, and cannot be told otherwise.
"""

import asyncio
import fcntl
import os
import socket
import struct
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from steadyroll.sandbox.process import LOOPBACK, Child, bare_environment

_SET_FLAGS, _UP = 0x8914, 1


@asynccontextmanager
async def isolated(command: list[str], port: int, folder: Path):
    """Yields the `Child`. A socket stays in the namespace that made it, so the child hands its listener over."""
    name, meeting = Path(command[0]).name, folder / "isolated.sock"
    wrapped = ["unshare", "--user", "--map-root-user", "--net", sys.executable, "-P", __file__, meeting, str(port)]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
        inbox.bind(str(meeting))
        inbox.setblocking(False)
        handed = []

        async def has_handed_over():
            with suppress(BlockingIOError):
                handed.extend(socket.recv_fds(inbox, 1, 1)[1])
            return bool(handed)

        async def forward(reader, writer):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

        with Child(name, [*wrapped, *command], log=folder / f"{name}.log", env=bare_environment(folder)) as child:
            await child.wait_until(has_handed_over)
            server = await asyncio.start_server(forward, sock=socket.socket(fileno=handed[0]))
            try:
                yield child
            finally:
                server.close()


async def _copy(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()


def _inside(meeting, port, *command):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as outbox:
        fcntl.ioctl(outbox, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        outbox.connect(meeting)
        with socket.create_server((LOOPBACK, int(port))) as listener:
            socket.send_fds(outbox, [b"."], [listener.fileno()])
    os.execv(command[0], command)


if __name__ == "__main__":
    _inside(*sys.argv[1:])
