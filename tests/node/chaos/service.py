"""Which members serve, by their own answers. It asks neither steadyroll nor a pod's status for more than an address."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp

from tests.node.databases.database import FAILURES

INTERVAL, TIMEOUT = 0.1, 1


@dataclass(frozen=True)
class Sample:
    sent: float
    ended: float
    served: bool
    # Whether a process took the request. One that waits for an election does.
    listened: bool


@dataclass(frozen=True)
class Outage:
    """From the first request that was seen to fail until the last one was sent, so a slow machine only shortens it."""

    member: str
    start: float
    end: float


class Service:
    def __init__(self, members):
        self.samples = {member: [] for member in members}

    def outages(self):
        """In order. Failures of a member that listens throughout, as in an election, are none."""
        found = []
        for member, samples in self.samples.items():
            for _, stretch in itertools.groupby(sorted(samples, key=lambda each: each.sent), lambda each: each.served):
                stretch = list(stretch)
                if not all(each.listened for each in stretch):
                    found.append(Outage(member, min(each.ended for each in stretch), stretch[-1].sent))
        return sorted(found, key=lambda outage: outage.start)

    def serves(self, member, since=0):
        """Whether its latest answer was good, and to a request that was sent after this time."""
        return any(each.served and each.sent > since for each in self.samples[member][-1:])


@asynccontextmanager
async def sampling(etcd):
    """Yields a `Service` that grows. A request does not wait for the one before it, which may hang."""
    service = Service(etcd.members)

    async def ask(member):
        sent, served, listened = time.monotonic(), False, False
        try:
            etcd.address(member)
            listened = True
            async with asyncio.timeout(TIMEOUT):
                served = bool(await etcd.serves(member))
        except aiohttp.ClientConnectorError:
            listened = False
        except FAILURES:
            pass
        service.samples[member].append(Sample(sent, time.monotonic(), served, listened))

    async def keep_asking():
        while True:
            for member in etcd.members:
                group.create_task(ask(member))
            await asyncio.sleep(INTERVAL)

    async with asyncio.TaskGroup() as group:
        asking = group.create_task(keep_asking())
        yield service
        asking.cancel()
