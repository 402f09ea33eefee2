"""What all schedules of a run share: the servers, the proxy and two workers. Their faults are dealt here."""

import asyncio
import random
import secrets
import time
from collections import Counter
from contextlib import asynccontextmanager

from temporalio.client import Client

from steadyroll.sandbox.process import temporary_folder
from tests.faults.chaos.patience import soon
from tests.support.proxy import FaultProxy
from tests.support.worker import WorkerProcess


class Stage:
    def __init__(self, sandbox, temporal, proxy, folder):
        self.sandbox, self.temporal, self.proxy = sandbox, temporal, proxy
        self.task_queue = f"chaos-{secrets.token_hex(4)}"
        self.workers = {
            name: WorkerProcess(
                self.task_queue,
                env=sandbox.child_env | {"KUBECONFIG": str(proxy.kubeconfig_for(name))},
                log=folder / f"{name}.log",
            )
            for name in ("first", "second")
        }
        self.hits = Counter()
        self.notes = []  # (time, text)

    @classmethod
    @asynccontextmanager
    async def create(cls, sandbox):
        with temporary_folder() as folder:
            async with FaultProxy(sandbox.kubeconfig) as proxy:
                stage = cls(sandbox, await Client.connect(sandbox.temporal_address), proxy, folder)
                try:
                    await asyncio.gather(*(worker.start() for worker in stage.workers.values()))
                    yield stage
                finally:
                    for worker in stage.workers.values():
                        worker.kill()

    async def deal(self, blow, is_open):
        """It counts as a hit only if `is_open()`, that is, if a schedule is there to feel it."""
        await asyncio.sleep(blow.wait)
        if not is_open():
            return
        self.hits[blow.fault] += 1
        match blow.fault:
            case "killed worker":
                worker = await self._in_mid_step(blow, WorkerProcess.kill)
                await asyncio.sleep(blow.seconds)
                await worker.start()
            case "frozen worker":
                worker = await self._in_mid_step(blow, WorkerProcess.freeze)
                await asyncio.sleep(blow.seconds)
                worker.thaw()
            case "Temporal restart":
                await self._restart(blow, self.sandbox.temporal.process, self.sandbox.temporal.restart)
            case "API server restart":
                plane = self.sandbox.control_plane
                await self._restart(blow, plane.api_server, plane.restart_api_server)
        self._note(f"{blow.fault} is over")

    async def revive(self):
        """Between blows both workers must be running. Starts any that is not, and says what happened to it."""
        problems = []
        for name, worker in self.workers.items():
            if (code := worker.process.exit_code) is not None:
                problems.append(f"The {name} worker exited by itself with code {code}:\n{worker.log[-3000:]}")
                await worker.start()
        return problems

    async def _in_mid_step(self, blow, strike):
        """Strikes a worker while its read or write of a Lease, or its removal, is on the way."""
        dice = random.Random(str(blow))
        method, path = dice.choice((("GET", "/leases/"), ("PUT", "/leases/"), ("POST|DELETE", "/pods/")))
        rule = self.proxy.hold(method, path)
        name = rule.hits[0].sender if await soon(lambda: rule.hits, 3) else dice.choice(list(self.workers))
        strike(self.workers[name])
        rule.lift()
        self._note(f"{blow.fault}: the {name}" + "".join(f", at {hit.method} {hit.path}" for hit in rule.hits))
        return self.workers[name]

    async def _restart(self, blow, process, start):
        self._note(blow.fault)
        process.kill()
        await asyncio.sleep(blow.seconds)
        await start()

    def _note(self, text):
        self.notes.append((time.monotonic(), text))
