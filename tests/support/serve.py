"""Keeps a sandbox up for many runs of pytest: `python -m tests.support.serve [LINK]`.

LINK is a path of your choice that will lead to the sandbox's folder.
"""

import asyncio
import shlex
import signal
import sys
from pathlib import Path

from steadyroll.sandbox import SandboxError
from tests.support.shared import ATTACH, start_sandbox


async def serve(link):
    if link and link.exists():
        sys.exit(f"{link} exists. Use the sandbox that runs there, or choose another path.")
    async with start_sandbox(ui=True) as box:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        if link:
            link.unlink(missing_ok=True)  # left dangling by a sandbox that was killed
            link.symlink_to(box.folder)
        print(f"export {ATTACH}={shlex.quote(str(link or box.folder))}")
        print(f"# KUBECONFIG={box.kubeconfig} TEMPORAL_ADDRESS={box.temporal_address}, UI at {box.ui_url}", flush=True)
        await stop.wait()
        if link:
            link.unlink()


if __name__ == "__main__":
    try:
        asyncio.run(serve(Path(sys.argv[1]).absolute() if sys.argv[1:] else None))
    except SandboxError as error:
        sys.exit(str(error))
