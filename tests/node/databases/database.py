"""One recipe of examples/ in a namespace, and what a trial needs of each database."""

import asyncio
import itertools
from abc import ABC, abstractmethod

import aiohttp
import yaml

from tests.support.recorder import state_of
from tests.support.waiting import until
from tests.support.worker import ROOT

MEMBERS = 3
PATIENCE = 300


class Refused(Exception):
    """A member did not do what it was asked."""


FAILURES = (Refused, OSError, EOFError, aiohttp.ClientError)


class Database(ABC):
    """Members are named by their pods, and reached at the addresses in the recorder."""

    # Of the StatefulSet, and of the file in examples/.
    name: str

    def __init__(self, cluster, http, leader):
        self.cluster, self.http = cluster, http
        self.members = [f"{self.name}-{ordinal}" for ordinal in range(MEMBERS)]
        self.first_leader = self.members[leader]
        # No number is written twice, or a later trial would hide what an earlier one lost.
        self.numbers = itertools.count()

    @classmethod
    @abstractmethod
    async def download(cls):
        """The options of `Node.make_image`. The first call needs the network."""

    @abstractmethod
    async def leads(self, member):
        """Whether the member itself says that it leads."""

    @abstractmethod
    async def hand_over(self, leader, successor):
        """Ask for a new leader. A database that cannot be told whom to choose may ignore `successor`."""

    @abstractmethod
    async def write(self, member, number):
        """Returns once the write is acknowledged."""

    @abstractmethod
    async def read(self, leader):
        """The set of all numbers that are stored."""

    async def set_up(self):  # noqa: B027
        """What the recipe leaves to its user after the first apply."""

    async def stand_in(self):  # noqa: B027
        """What somebody must do for new pods while Kubernetes rolls them."""

    async def close(self):  # noqa: B027
        """Close the client's connections."""

    def adjust(self, pod):  # noqa: B027
        """Change the pod template for a stated condition of a trial."""

    async def deploy(self, node):
        image = f"localhost/{type(self).__name__.lower()}:recipe"
        await node.make_image(image, **await self.download())
        await node.make_volumes(self.cluster, "data", self.name, MEMBERS)
        documents = list(yaml.safe_load_all((ROOT / "examples" / f"{self.name}.yaml").read_text()))
        [pod] = [each["spec"]["template"]["spec"] for each in documents if each["kind"] == "StatefulSet"]
        for container in (*pod.get("initContainers", ()), *pod["containers"]):
            container["image"] = image
        self.adjust(pod)
        await self.cluster.apply(*documents)
        await self.set_up()
        await self.cluster.wait_ready(self.name, timeout=PATIENCE)
        await self._make_leader(self.first_leader)

    async def settled(self):
        """Whether every member follows the one leader. Ready says so, unless a database knows better."""
        return len(self.ready()) == MEMBERS and await self.leader()

    async def leader(self):
        """None unless exactly one member says that it leads."""
        answers = await asyncio.gather(*(attempt(self.leads(member), 1) for member in self.members))
        leaders = [member for member, leads in zip(self.members, answers, strict=True) if leads]
        return leaders[0] if len(leaders) == 1 else None

    async def _make_leader(self, member):
        async def moved():
            return await self.leader() not in (None, former)

        async def has_it():
            nonlocal former
            if (former := await until(self.settled, PATIENCE)) != member:
                await attempt(self.hand_over(former, member), 30)
                await until(moved, 20)
            return former == member

        former = None
        await until(has_it, PATIENCE)

    def ready(self):
        pods = self.cluster.recorder.pods
        return [member for member in self.members if member in pods and state_of(pods[member]) == "ready"]

    def address(self, member):
        if address := self.cluster.recorder.pods.get(member, {}).get("status", {}).get("podIP"):
            return address
        raise Refused(f"{member} has no address")

    async def request(self, method, member, port, path, **options):
        """The JSON of a 2xx reply."""
        url = f"http://{self.address(member)}:{port}{path}"
        async with self.http.request(method, url, allow_redirects=False, **options) as reply:
            if reply.status >= 300:
                raise Refused(f"{member} answered {path} with {reply.status}: {await reply.text()}")
            return await reply.json() if reply.content_type == "application/json" else None


async def attempt(call, timeout):
    """The result, or None if the member refuses, cannot be reached or is too slow."""
    try:
        async with asyncio.timeout(timeout):
            return await call
    except FAILURES:
        return None
