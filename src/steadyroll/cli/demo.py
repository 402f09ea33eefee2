"""`demo` and `sandbox`: the real worker on a throwaway Temporal and control plane."""

import asyncio
import json
import shlex
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich.text import Text
from temporalio.client import Client

from steadyroll.cli.failure import ExitCode, Failure
from steadyroll.cli.follow import TICK
from steadyroll.cli.screen import Screen
from steadyroll.cli.text import print_message
from steadyroll.client import Phase, Progress, Rollout, Rollouts, Target
from steadyroll.model.target import DEFAULT_TASK_QUEUE
from steadyroll.sandbox import Sandbox, SandboxError
from steadyroll.sandbox.playground import NAME, NEW_IMAGE, REPLICAS, create_set, playground
from steadyroll.sandbox.process import Child
from steadyroll.sandbox.samples import create_sample

_TARGET = Target(namespace="default", kind="statefulset", name=NAME)
_WORKFLOW = _TARGET.workflow_id(DEFAULT_TASK_QUEUE)
_DATABASE = Target(namespace="default", kind="statefulset", name="postgres")
# Long enough to read what has happened.
_BEAT = 2.5
_LONGEST = 300


@asynccontextmanager
async def _playground(*, ui: bool) -> AsyncIterator[tuple[Sandbox, Child]]:
    print_message("Starting Temporal, Kubernetes (simulated kubelet) and a worker, on loopback.")
    try:
        async with playground(ui=ui) as running:
            yield running
    except SandboxError as error:
        raise Failure(ExitCode.UNREACHABLE, " ".join(str(error).split())) from None


async def sandbox() -> ExitCode:
    async with _playground(ui=True) as (box, worker):
        await create_sample(box.api, "default")
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        print_message("")
        print_message("In another terminal:")
        for name, value in box.env.items():
            if name == "PATH":
                print(f'export PATH={shlex.quote(str(box.folder / "bin"))}:"$PATH"')
            elif not name.startswith("HELM_"):
                print(f"export {name}={shlex.quote(value)}")
        print(f"# Temporal's UI: {box.ui_url}", flush=True)
        for line in (
            "",
            "Then try:",
            f"  steadyroll plan sts/{NAME} --image {NAME}={NEW_IMAGE}",
            f"  steadyroll start sts/{NAME} --image {NAME}={NEW_IMAGE} --maintenance 1",
            "  steadyroll start workerdeployment/orders --max-unavailable-per-version 10%",
            "",
            f"The worker logs to {worker.log}. Ctrl-C stops it all, and leaves nothing behind.",
        ):
            print_message(line)
        await stop.wait()
    return ExitCode.OK


async def demo() -> ExitCode:
    async with _playground(ui=False) as (box, _):
        rollouts = Rollouts(await Client.connect(box.temporal_address), timeout=timedelta(seconds=_LONGEST))
        with Screen() as screen:
            try:
                async with asyncio.timeout(_LONGEST):
                    await _Tour(box, rollouts, screen).give()
            except TimeoutError:
                raise Failure(
                    ExitCode.TIMEOUT, f"The demo has not ended in {_LONGEST} s. Is this machine busy?"
                ) from None
    print_message("")
    print_message("To try it yourself:  steadyroll sandbox")
    print_message("On a real cluster:   steadyroll worker --local")
    return ExitCode.OK


def _expect(last: Progress, phase: Phase) -> None:
    if last.phase is not phase:
        raise Failure(ExitCode.FAILED, f"The demo's rollout ended as {last.phase}: {last.message}")


@dataclass
class _Tour:
    """Every command that it prints is the one that it runs."""

    box: Sandbox
    rollouts: Rollouts
    screen: Screen

    async def give(self) -> None:
        await create_set(self.box, _DATABASE.name, 3, "postgres:17.5", {})
        _expect(await self._roll_a_cache(), Phase.COMPLETED_WITH_SKIPS)
        _expect(await self._roll_a_database(), Phase.COMPLETED)

    async def _roll_a_database(self) -> Progress:
        name = _DATABASE.name
        await self._run(
            f"Now a database of 3 pods. Kubernetes would begin with {name}-2, and that one leads:",
            f"kubectl label pod {name}-2 role=primary",
        )
        spec = {"name": name, "restart": True, "leader": {"selector": "role=primary"}}
        await self._run(
            "Say how to find the leader, and it goes last:",
            f"temporal workflow start --type StatefulSetRollout --task-queue {DEFAULT_TASK_QUEUE} \\\n"
            f"    -w {_DATABASE.workflow_id(DEFAULT_TASK_QUEUE)} \\\n    --input {shlex.quote(json.dumps(spec))}",
        )
        return await self._show(await self.rollouts.find(_DATABASE), lambda now: False)

    async def _roll_a_cache(self) -> Progress:
        await self._run(
            f"{NAME} has {REPLICAS} pods, OnDelete, and the label rollout-delay=2s. Give it a new image:",
            f"kubectl set image statefulset/{NAME} {NAME}={NEW_IMAGE}",
        )
        await self._run(
            "Start the rollout. Each new pod must stay Ready for 2s before the next one goes:",
            f"temporal workflow start --type StatefulSetRollout --task-queue {DEFAULT_TASK_QUEUE} \\\n"
            f"    -w {_WORKFLOW} --input {shlex.quote(json.dumps({'name': NAME}))}",
        )
        rollout = await self.rollouts.find(_TARGET)
        await self._show(rollout, lambda now: now.replaced >= 2)
        await self._signal("Pause it:", "pause", "checking the hit ratio")
        await self._show(rollout, lambda now: now.phase is Phase.PAUSED, linger=_BEAT)
        await self._signal(f"{NAME}-1 is having its disk swapped. Leave it alone:", "add_maintenance", 1)
        await self._show(rollout, lambda now: bool(now.skipped), linger=_BEAT)
        await self._signal("Go on:", "resume")
        return await self._show(rollout, lambda now: False)

    async def _signal(self, caption: str, name: str, *payload: object) -> None:
        flags = "".join(f" --input {shlex.quote(json.dumps(each))}" for each in payload)
        await self._run(caption, f"temporal workflow signal -w {_WORKFLOW} \\\n    --name {name}{flags}")

    async def _run(self, caption: str, command: str) -> None:
        self.screen.print(Text.assemble("\n", (caption, "bold"), "\n", ("$ ", "dim"), (command, "cyan"), "\n"))
        process = await asyncio.create_subprocess_exec(
            *shlex.split(command.replace("\\\n", "")),
            env=self.box.child_env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        _, errors = await process.communicate()
        if process.returncode:
            raise Failure(ExitCode.FAILED, f"That command failed: {errors.decode(errors='replace').strip()}")

    async def _show(self, rollout: Rollout, reached: Callable[[Progress], bool], linger: float = 0) -> Progress:
        loop, until = asyncio.get_running_loop(), None
        while True:
            self.screen.show(rollout.target, progress := await rollout.progress())
            until = until or (loop.time() + linger if reached(progress) else None)
            if progress.phase.closed or (until and loop.time() >= until):
                return progress
            await asyncio.sleep(TICK)
