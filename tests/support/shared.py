"""The one sandbox of a pytest run. The main process starts it when any test process first asks for it."""

import asyncio
import os
import threading
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

from steadyroll.sandbox import Sandbox, SandboxError
from steadyroll.sandbox.process import temporary_folder

ATTACH = "STEADYROLL_TEST_SANDBOX"


def start_sandbox(**options):
    return Sandbox.start(max_unavailable_gate=True, **options)


def attach_or_start_sandbox():
    """For a script: the sandbox that `tests.support.serve` keeps up, or else one of its own."""
    folder = os.environ.get(ATTACH)
    return Sandbox.attach(Path(folder)) if folder else start_sandbox()


@contextmanager
def offer_sandbox():
    """Yields the folder through which `request_sandbox` asks, from any process."""
    with temporary_folder() as desk:
        loop = asyncio.new_event_loop()
        task = loop.create_task(_serve(desk))
        thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])], daemon=True)
        thread.start()
        try:
            yield desk
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join()
            loop.close()


def request_sandbox(desk: Path) -> Path:
    """The folder of the running sandbox."""
    (desk / "wanted").touch()
    while not (desk / "ready").exists():
        if (desk / "failed").exists():
            raise SandboxError((desk / "failed").read_text())
        time.sleep(0.05)
    return (desk / "ready").resolve()


async def _serve(desk):
    while not (desk / "wanted").exists():
        await asyncio.sleep(0.1)
    try:
        async with start_sandbox() as box:
            (desk / "ready").symlink_to(box.folder)
            await asyncio.Event().wait()
    except Exception:
        (desk / "failed").write_text(traceback.format_exc())
