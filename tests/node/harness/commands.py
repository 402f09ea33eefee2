"""Runs a program to its end, such that Ctrl-C leaves nothing of it behind."""

import asyncio

from steadyroll.sandbox import SandboxError
from steadyroll.sandbox.process import Child, temporary_folder


async def run(purpose, *command, env=None, cwd=None):
    """Returns what it printed. `purpose` completes "Cannot ..." if it fails."""
    with temporary_folder() as folder, Child(command[0], command, log=folder / "log", env=env, cwd=cwd) as child:
        while child.exit_code is None:
            await asyncio.sleep(0.05)
        output = child.log.read_text(errors="replace")
        if child.exit_code:
            tail = "\n".join(output.splitlines()[-30:])
            raise SandboxError(f"Cannot {purpose}: {command[0]} exited with code {child.exit_code}.\n{tail}")
        return output
