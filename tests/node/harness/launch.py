"""Starts a node, and runs commands in its network. The calling process stays in the host's."""

import asyncio
import os
import signal
import sys
import time
from contextlib import asynccontextmanager, suppress

from steadyroll.sandbox import SandboxError
from steadyroll.sandbox.process import Child, temporary_folder
from tests.node.harness import boot, requirements
from tests.node.harness.machine import Machine
from tests.node.harness.node import Node
from tests.support.worker import ROOT


@asynccontextmanager
async def start():
    """Yields a script that runs its arguments in the node's network, with the variables that lead to the sandbox."""
    requirements.check()
    await boot.download()
    async with Machine.start() as machine:
        began = time.monotonic()
        with temporary_folder() as folder:
            launcher = folder / "on-node"
            command = machine.in_network(sys.executable, "-m", boot.__name__, Node(machine).handle, launcher)
            with Child("The node", command, log=folder / "node.log", cwd=ROOT) as servers:

                async def ready():
                    return launcher.exists()

                try:
                    await servers.wait_until(ready, timeout=600)
                    print(f"The node is Ready after {time.monotonic() - began:.0f} s.", flush=True)
                    yield launcher
                finally:
                    await servers.terminate()


async def run(*command):
    """Run a command on a new node, with this process's terminal, and return its exit code."""
    async with start() as launcher:
        # It is in the terminal's process group, unlike the servers, so it needs another way to end with this process.
        child = await asyncio.create_subprocess_exec("setpriv", "--pdeathsig=KILL", launcher, *command)
        try:
            return await child.wait()
        finally:
            # After Ctrl-C, which it has got too, it may still print what it has found.
            with suppress(TimeoutError):
                await asyncio.wait_for(child.wait(), 5)
            if child.returncode is None:
                child.kill()
                await child.wait()


def main(work):
    """Run the coroutine function `work` as the whole program, and exit with its result."""
    # Users inside the node read some of the files that the host writes.
    os.umask(0o022)
    # A shell starts its background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        requirements.check()
        sys.exit(asyncio.run(work()))
    except SandboxError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("Interrupted. The node is gone.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
