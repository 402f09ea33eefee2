"""A steadyroll worker as a process of its own, which a test can kill and freeze."""

import signal
import sys
from pathlib import Path

from steadyroll.sandbox.process import Child

ROOT = Path(__file__).parents[2]
POLLING = "Serving task queue"


class WorkerProcess:
    def __init__(self, task_queue, *args, env, log, root=ROOT):
        self.task_queue = task_queue
        command = [sys.executable, "worker.py", "--task-queue", task_queue, *args]
        self.process = Child("The worker", command, log=log, env=env | {"PYTHONUNBUFFERED": "1"}, cwd=root)
        log.touch()

    @property
    def log(self):
        """All that it has printed, across restarts."""
        return self.process.log.read_text(errors="replace")

    async def start(self, *, wait=True):
        before = len(self.log)

        async def polls():
            return POLLING in self.log[before:]

        self.process.start()
        if wait:
            await self.process.wait_until(polls)

    async def restart(self):
        """SIGKILL it, if it still runs, and start it again."""
        self.kill()
        await self.start()

    def kill(self):
        self.process.kill()

    def freeze(self):
        self.process.send(signal.SIGSTOP)

    def thaw(self):
        self.process.send(signal.SIGCONT)

    async def terminate(self):
        """SIGTERM it, and return its exit code."""
        return await self.process.terminate()
