"""PostgreSQL with Patroni."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pg8000.exceptions
import pg8000.native

from tests.node.databases.database import MEMBERS, PATIENCE, Database, Refused, attempt
from tests.node.harness.debian import debian_tar
from tests.support.waiting import until

ACCOUNTS = {"/etc/passwd": "postgres:x:999:999::/tmp:/bin/sh\n", "/etc/group": "postgres:x:999:\n"}
ERRORS = (pg8000.exceptions.Error, OSError)


class Patroni(Database):
    name = "patroni"

    def __init__(self, *args):
        super().__init__(*args)
        self._password = secrets.token_hex()
        self._connections = {}
        # The driver blocks. A thread for each member lets the client move on from one that hangs.
        self._threads = {member: ThreadPoolExecutor(1) for member in self.members}

    @classmethod
    async def download(cls):
        base = await debian_tar("patroni", "python3-kubernetes", "postgresql-15", "dash", "coreutils")
        return {"base": base, "files": ACCOUNTS}

    async def set_up(self):
        passwords = (f"--from-literal={key}={self._password}" for key in ("superuser", "replication"))
        await self.cluster.kubectl("create", "secret", "generic", "patroni", *passwords)
        leader = await until(self.leader, PATIENCE)
        await until(lambda: attempt(self._run(leader, "CREATE TABLE IF NOT EXISTS writes (n int); SELECT 1"), 10))

    async def leads(self, member):
        await self.request("GET", member, 8008, "/primary")
        return True

    async def settled(self):
        if not (leader := await super().settled()):
            return None
        status = await attempt(self.request("GET", leader, 8008, "/patroni"), 1) or {}
        streaming = [each["sync_state"] for each in status.get("replication", ()) if each["state"] == "streaming"]
        return len(streaming) == MEMBERS - 1 and "sync" in streaming and leader

    async def hand_over(self, leader, successor):
        """Only the synchronous standby may take over, so the member that is not wanted is restarted until it is not."""
        if not await attempt(self.request("GET", successor, 8008, "/sync"), 5):
            [other] = set(self.members) - {leader, successor}
            await self.request("POST", other, 8008, "/restart", json={})
            await until(lambda: attempt(self.request("GET", successor, 8008, "/sync"), 5))
        await self.request("POST", leader, 8008, "/switchover", json={"leader": leader, "candidate": successor})

    async def write(self, member, number):
        await self._run(member, f"INSERT INTO writes VALUES ({number})")

    async def read(self, leader):
        return {number for [number] in await self._run(leader, "SELECT n FROM writes")}

    async def close(self):
        for member, thread in self._threads.items():
            thread.submit(self._disconnect, member)
            thread.shutdown(wait=False)

    async def _run(self, member, sql):
        address = self.address(member)

        def run():
            try:
                if self._connections.get(member, (None,))[0] != address:
                    self._disconnect(member)
                    made = pg8000.native.Connection("postgres", address, password=self._password, timeout=2)
                    self._connections[member] = address, made
                return self._connections[member][1].run(sql)
            except ERRORS as error:
                if not isinstance(error, pg8000.exceptions.DatabaseError):
                    self._disconnect(member)
                raise Refused(f"{member}: {error}") from error

        return await asyncio.wrap_future(self._threads[member].submit(run))

    def _disconnect(self, member):
        if member in self._connections:
            with suppress(*ERRORS):
                self._connections.pop(member)[1].close()
