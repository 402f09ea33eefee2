"""What all schedules of a run share: the servers, the proxy and two workers. Their faults are dealt here."""

import asyncio
import random
import re
import secrets
import time
from collections import Counter
from contextlib import asynccontextmanager

from temporalio.client import Client

from steadyroll.sandbox.process import temporary_folder
from tests.faults.chaos.faults import HOOK
from tests.faults.chaos.hooks import hook_worker
from tests.faults.chaos.patience import soon
from tests.faults.chaos.schedule import Blow
from tests.support.proxy import FaultProxy
from tests.support.release import check_out_release, installed
from tests.support.worker import WorkerProcess

# What no fault may cause in a worker.
_BUGS = re.compile(r"^.*(Planning failed|Watching \S+ failed|Failed activation).*(\n.*){0,40}", re.MULTILINE)


class Stage:
    def __init__(self, sandbox, temporal, proxy, folder, release):
        self.sandbox, self.temporal, self.proxy, self._folder = sandbox, temporal, proxy, folder
        self.task_queue = f"chaos-{secrets.token_hex(4)}"
        self.hook_queue = f"{self.task_queue}-hooks"
        self.workers = {name: self._worker(name, release) for name in ("first", "second")}
        self.is_upgraded = asyncio.Event()
        self.databases = {}  # by namespace
        self.hits = Counter()
        self.notes = []  # (time, text)

    @classmethod
    @asynccontextmanager
    async def create(cls, sandbox, release=None):
        with temporary_folder() as folder:
            async with FaultProxy(sandbox.kubeconfig) as proxy:
                stage = cls(sandbox, await Client.connect(sandbox.temporal_address), proxy, folder, release)
                try:
                    await asyncio.gather(*(worker.start() for worker in stage.workers.values()))
                    async with hook_worker(stage.temporal, stage.hook_queue, stage.databases):
                        yield stage
                finally:
                    for worker in stage.workers.values():
                        worker.kill()

    @asynccontextmanager
    async def of_the_release(self):
        """Another stage on the same servers, whose workers are the last release until `upgrade`."""
        with temporary_folder() as folder:
            async with Stage.create(self.sandbox, await asyncio.to_thread(check_out_release, folder)) as other:
                other.hits, other.notes = self.hits, self.notes
                yield other

    async def upgrade(self):
        """One after the other, so that both versions work for a moment. One is killed in mid-step, and one stops."""
        killed = await self._in_mid_step(Blow(0, "upgrade", len(self.notes)), WorkerProcess.kill)
        for name, worker in sorted(self.workers.items(), key=lambda each: each[1] is not killed):
            if worker is not killed:
                await worker.terminate()
            self.workers[name] = self._worker(name)
            await self.workers[name].start()
            self._note(f"the {name} worker is today's")
        self.is_upgraded.set()

    def logged_bugs(self):
        logged = (_BUGS.search(worker.log) for worker in self.workers.values())
        return [f"A worker logged:\n{found[0]}" for found in logged if found]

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

    def _worker(self, name, release=None):
        env = self.sandbox.child_env | {"KUBECONFIG": str(self.proxy.kubeconfig_for(name))}
        if release:
            log = self._folder / f"{name}-released.log"
            return WorkerProcess(self.task_queue, env=env | installed(release), log=log, root=release)
        hooks = f"--hook-task-queues={self.hook_queue}"
        return WorkerProcess(self.task_queue, hooks, env=env, log=self._folder / f"{name}.log")

    async def _in_mid_step(self, blow, strike):
        """Strikes a worker while its read or write of a Lease, its removal or its hook is on the way."""
        dice = random.Random(str(blow))
        steps = (("GET", "/leases/"), ("PUT", "/leases/"), ("POST|DELETE", "/pods/"), ("GET", HOOK))
        rule = self.proxy.hold(*dice.choice(steps))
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
