import asyncio
import json
import signal
import sys
from pathlib import Path

import pytest

from steadyroll.sandbox.process import Child
from tests.support.waiting import until

STEADYROLL = str(Path(sys.executable).with_name("steadyroll"))


class Background:
    """A command that runs beside the test. Its log holds both stdout and stderr."""

    def __init__(self, child):
        self.child = child

    @property
    def log(self):
        return self.child.log.read_text()

    async def says(self, text, timeout=120):
        await until(lambda: self.child.exit_code is not None or text in self.log, timeout, show=lambda: self.log)
        assert text in self.log

    async def exits(self, code):
        await until(lambda: self.child.exit_code is not None, 120, show=lambda: self.log)
        assert self.child.exit_code == code, self.log
        assert "Traceback" not in self.log

    async def interrupt(self, code=130):
        self.child.send(signal.SIGINT)
        await self.exits(code)


class Cli:
    """Runs `steadyroll` as a process. The namespace comes from the kubeconfig's context."""

    def __init__(self, cluster, task_queue):
        self.cluster, self.task_queue, self._children = cluster, task_queue, []

    def _command(self, args):
        patient = [] if "--request-timeout" in args or args[0] == "worker" else ["--request-timeout", "60s"]
        return [STEADYROLL, *args, "--task-queue", self.task_queue, *patient]

    async def __call__(self, *args, exits=0, **options):
        done = await self.cluster.run(*self._command(args), check=False, **options)
        assert done.returncode == exits, f"{args} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr
        return done

    async def json(self, *args, **options):
        return json.loads((await self(*args, "-o", "json", **options)).stdout)

    async def refuses(self, *args, exits=2, saying, **options):
        """One line on stderr, and no data. A command that takes long may say first what it waits for."""
        done = await self(*args, exits=exits, **options)
        errors = [line for line in done.stderr.splitlines() if not line.startswith("Waiting until ")]
        assert (done.stdout, len(errors)) == ("", 1), done
        assert saying in errors[0]

    def background(self, *args, env=None):
        log = self.cluster.folder / f"cli-{len(self._children)}.log"
        # Under a shell's `&` a process inherits an ignored SIGINT, unless its parent handles that signal.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self._children.append(Child("steadyroll", self._command(args), log=log, env=self.cluster.env | (env or {})))
        self._children[-1].start()
        return Background(self._children[-1])

    def close(self):
        for child in self._children:
            child.kill()


@pytest.fixture
def cli(cluster, worker):
    made = Cli(cluster, worker.task_queue)
    yield made
    made.close()


@pytest.fixture
def lone_cli(cluster, task_queue, temporal):
    """On a task queue that has no worker until the test starts one."""
    made = Cli(cluster, task_queue)
    yield made
    made.close()


async def together(*commands):
    """Two at a time, since each is mostly Python starting up."""
    limit = asyncio.Semaphore(2)

    async def limited(command):
        async with limit:
            return await command

    return await asyncio.gather(*map(limited, commands))
