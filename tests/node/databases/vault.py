"""Vault with Raft storage."""

from pathlib import Path

from steadyroll.sandbox.programs import Package, program
from tests.node.databases.database import MEMBERS, PATIENCE, Database, attempt
from tests.support.waiting import until

VAULT = Package("vault", "2.0.1")
LOADER = "/lib64/ld-linux-x86-64.so.2"


class Vault(Database):
    name = "vault"
    _key = _token = ""

    @classmethod
    async def download(cls):
        # ldd calls this build static, but it asks for the loader.
        return {"programs": [await program("vault", VAULT)], "files": {LOADER: Path(LOADER)}}

    async def set_up(self):
        # A step-down cannot name a successor, but the member that is initialised leads first.
        first = self.first_leader
        await until(lambda: attempt(self._call("GET", first, "sys/seal-status"), 5), PATIENCE)
        made = await self._call("PUT", first, "sys/init", secret_shares=1, secret_threshold=1)
        [self._key], self._token = made["keys"], made["root_token"]
        await self.cluster.kubectl("create", "secret", "generic", "vault-unseal", f"--from-literal=key={self._key}")
        for member in dict.fromkeys([first, *self.members]):
            await self._unseal(member)
        await self._call("POST", await until(self.settled, PATIENCE), "sys/mounts/writes", type="kv")

    async def stand_in(self):
        """RollingUpdate would wait for ever at the first sealed pod, so each is unsealed as soon as it listens."""
        for member in reversed(self.members):
            await self._wait_until_sealed(member)
            await self._unseal(member)

    async def leads(self, member):
        return not (await self._call("GET", member, "sys/health?standbyok=true"))["standby"]

    async def settled(self):
        if not (leader := await super().settled()):
            return None
        found = await attempt(self._call("GET", leader, "sys/storage/raft/configuration"), 1)
        return found and sum(each["voter"] for each in found["data"]["config"]["servers"]) == MEMBERS and leader

    async def hand_over(self, leader, successor):
        await self._call("PUT", leader, "sys/step-down")

    async def write(self, member, number):
        await self._call("PUT", member, f"writes/{number}", number=number)

    async def read(self, leader):
        return set(map(int, (await self._call("GET", leader, "writes?list=true"))["data"]["keys"]))

    async def _wait_until_sealed(self, member):
        async def sealed():
            return (await attempt(self._call("GET", member, "sys/seal-status"), 1) or {}).get("sealed")

        await until(sealed, PATIENCE)

    async def _unseal(self, member):
        async def unsealed():
            status = await attempt(self._call("PUT", member, "sys/unseal", key=self._key), 30)
            return status and not status["sealed"]

        await until(unsealed, PATIENCE)

    async def _call(self, method, member, path, **body):
        headers = {"X-Vault-Token": self._token}
        return await self.request(method, member, 8200, f"/v1/{path}", headers=headers, json=body or None)
