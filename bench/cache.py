"""A StatefulSet whose pods are backed by real memcached processes, and a client that reads through them."""

import asyncio
import getpass
import random
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from steadyroll.sandbox.process import LOOPBACK, Child, free_port
from tests.support.recorder import state_of

PODS = 6
KEYS = 15_000
SKEW = 0.8
SEED = 1
TICKS_PER_SECOND = 20

_WEIGHTS = list(accumulate(rank**-SKEW for rank in range(1, KEYS + 1)))


class Memcached:
    """The process of one pod."""

    def __init__(self, uid, log):
        self.uid, self._port, self._streams = uid, free_port(), None
        flags = f"--listen={LOOPBACK} --port={self._port} --udp-port=0 --threads=1 --memory-limit=16"
        self._process = Child("memcached", ["memcached", *flags.split(), f"--user={getpass.getuser()}"], log=log)
        self._process.start()

    async def read_through(self, keys):
        """Returns how many were hits, and stores the rest."""
        if self._streams is None:
            await self._process.wait_until(self._connect)
        reader, writer = self._streams
        writer.write(b"get %s\r\n" % b" ".join(b"%d" % key for key in keys))
        lines = (await reader.readuntil(b"END\r\n")).splitlines()
        found = {int(line.split()[1]) for line in lines if line.startswith(b"VALUE")}
        writer.write(b"".join(b"set %d 0 0 1 noreply\r\nx\r\n" % key for key in set(keys) - found))
        return sum(key in found for key in keys)

    def stop(self):
        if self._streams:
            self._streams[1].close()
        self._process.kill()

    async def _connect(self):
        with suppress(ConnectionRefusedError):
            self._streams = await asyncio.open_connection(LOOPBACK, self._port, limit=2**20)
        return self._streams is not None


@dataclass(frozen=True)
class Batch:
    at: float
    reads: int
    hits: int


class Cache:
    """Key K lives on ordinal K mod `PODS`. A read of a pod that is not Ready is a miss."""

    def __init__(self, cluster, name):
        self._cluster, self.name = cluster, name
        self._servers = {}
        self.batches = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers.values():
            server.stop()

    async def fill(self):
        await self._read(range(KEYS))

    async def serve(self, rate, count):
        """Reads `rate` keys a second until cancelled, and calls `count` with each batch."""
        draw, due = random.Random(SEED), time.monotonic()
        while True:
            keys = draw.choices(range(KEYS), cum_weights=_WEIGHTS, k=rate // TICKS_PER_SECOND)
            self.batches.append(Batch(time.monotonic(), len(keys), await self._read(keys)))
            count(self.batches[-1])
            # It catches up by half a second at most, so a slow machine shows as a lower rate, not as a burst.
            due = max(due + 1 / TICKS_PER_SECOND, time.monotonic() - 0.5)
            await asyncio.sleep(due - time.monotonic())

    async def _read(self, keys):
        reads = [
            server.read_through(own)
            for ordinal in range(PODS)
            if (server := self._serving(ordinal)) and (own := [key for key in keys if key % PODS == ordinal])
        ]
        return sum(await asyncio.gather(*reads))

    def _serving(self, ordinal):
        """Starts and stops the ordinal's process with its pod, and returns it if the pod is Ready."""
        pod = self._cluster.recorder.pods.get(f"{self.name}-{ordinal}")
        uid = pod["metadata"]["uid"] if pod and state_of(pod) != "terminating" else None
        if ordinal in self._servers and self._servers[ordinal].uid != uid:
            self._servers.pop(ordinal).stop()
        if uid and ordinal not in self._servers:
            self._servers[ordinal] = Memcached(uid, self._cluster.folder / "memcached.log")
        return self._servers[ordinal] if uid and state_of(pod) == "ready" else None
