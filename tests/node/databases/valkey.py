"""Valkey with Sentinel."""

import asyncio

from steadyroll.sandbox.programs import Package, program
from tests.node.databases.database import MEMBERS, Database, Refused, attempt
from tests.support.waiting import until

VALKEY = Package("valkey-server", "9.1.0")
SERVER, SENTINEL = 6379, 26379


class Valkey(Database):
    name = "valkey"

    def __init__(self, *args):
        super().__init__(*args)
        self._primary = None

    @classmethod
    async def download(cls):
        return {"programs": [await program(name, VALKEY) for name in ("valkey-server", "valkey-cli")]}

    async def leads(self, member):
        return (await self._call(member, SERVER, "ROLE"))[0] == "master"

    async def settled(self):
        if not (leader := await super().settled()):
            return None
        replicas = await attempt(self._call(leader, SERVER, "INFO", "replication"), 1) or ""
        views = [await attempt(self._call(member, SENTINEL, "INFO", "sentinel"), 1) or "" for member in self.members]
        agreed = f"status=ok,address={leader}.valkey:{SERVER},slaves={MEMBERS - 1},sentinels={MEMBERS}"
        return replicas.count("state=online") == MEMBERS - 1 and all(agreed in view for view in views) and leader

    async def hand_over(self, leader, successor):
        """Sentinel chooses by priority, which it reads from the replicas every 10 s."""

        async def noticed():
            replicas = await self._call(leader, SENTINEL, "SENTINEL", "REPLICAS", "main")
            return any(each[each.index("slave-priority") + 1] == "1" for each in replicas)

        await self._call(successor, SERVER, "CONFIG", "SET", "replica-priority", 1)
        await until(noticed)
        await self._call(leader, SENTINEL, "SENTINEL", "FAILOVER", "main", "COORDINATED")
        await until(lambda: attempt(self.leads(successor), 1))
        await self._call(successor, SERVER, "CONFIG", "SET", "replica-priority", 100)

    async def write(self, member, number):
        """As Sentinel's clients do, it asks for the primary again after a failure. `member` has the Sentinel to ask."""
        primary, self._primary = self._primary, None
        if not primary:
            host, _ = await self._call(member, SENTINEL, "SENTINEL", "GET-PRIMARY-ADDR-BY-NAME", "main")
            primary = host.removesuffix(".valkey")
        await self._call(primary, SERVER, "SADD", "writes", number)
        self._primary = primary

    async def read(self, leader):
        return set(map(int, await self._call(leader, SERVER, "SMEMBERS", "writes")))

    async def _call(self, member, port, *words):
        reader, writer = await asyncio.open_connection(self.address(member), port)
        try:
            writer.write(f"{' '.join(map(str, words))}\r\n".encode())
            return await _reply(reader)
        finally:
            writer.close()


async def _reply(reader):
    line = (await reader.readuntil(b"\r\n")).decode().rstrip()
    kind, rest = line[0], line[1:]
    if kind == "-" or rest == "-1":
        raise Refused(line)
    if kind == "*":
        return [await _reply(reader) for _ in range(int(rest))]
    if kind == "$":
        return (await reader.readexactly(int(rest) + 2))[:-2].decode()
    return rest
