"""etcd, through its JSON gateway."""

import asyncio
from base64 import b64decode, b64encode

from steadyroll.sandbox.programs import program
from tests.node.databases.database import Database, attempt

EARLY_SECONDS = 6


class Etcd(Database):
    name = "etcd"

    @classmethod
    async def download(cls):
        etcd = await program("etcd")
        return {"programs": [etcd, etcd.with_name("etcdctl")], "shell": False}

    async def status(self, member):
        return await self._call(member, "maintenance/status")

    async def leads(self, member):
        status = await self.status(member)
        return status.get("leader") == status["header"]["member_id"]

    async def serves(self, member):
        """A read through Raft, which only a member of a quorum answers, and only once it has caught up."""
        return await self._call(member, "kv/range", key=_encode("-"))

    async def settled(self):
        reads = (attempt(self.serves(member), 1) for member in self.members)
        return all(await asyncio.gather(*reads)) and await super().settled()

    async def hand_over(self, leader, successor):
        target = (await self.status(successor))["header"]["member_id"]
        await self._call(leader, "maintenance/transfer-leadership", targetID=target)

    async def write(self, member, number):
        await self._call(member, "kv/put", key=_encode(f"write/{number}"))

    async def read(self, member):
        """Any member answers from its own store."""
        found = await self._call(member, "kv/range", key=_encode("write/"), range_end=_encode("write0"))
        return {int(b64decode(each["key"]).removeprefix(b"write/")) for each in found.get("kvs", ())}

    async def _call(self, member, path, **body):
        return await self.request("POST", member, 2379, f"/v3/{path}", json=body)


class EtcdReadyEarly(Etcd):
    """Its pods are Ready before they serve: they have no probe, and etcd starts late."""

    @classmethod
    async def download(cls):
        return await super().download() | {"shell": True}

    def adjust(self, pod):
        [container] = pod["containers"]
        del container["readinessProbe"]
        container["command"] = ["sh", "-c", f'sleep {EARLY_SECONDS}; exec "$@"', "sh", *container["command"]]


def _encode(key):
    return b64encode(key.encode()).decode()
