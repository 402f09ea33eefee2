"""A sandbox that is ready to play with: a memcached-like StatefulSet, and a worker."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from steadyroll.sandbox.api import Json
from steadyroll.sandbox.behaviour import BOOT_SECONDS, STOP_SECONDS
from steadyroll.sandbox.box import Sandbox
from steadyroll.sandbox.process import Child

NAME = "memcached"
REPLICAS = 6
OLD_IMAGE, NEW_IMAGE = "memcached:1.6.38", "memcached:1.6.39"

_SETS = "/apis/apps/v1/namespaces/default/statefulsets"


async def create_set(box: Sandbox, name: str, replicas: int, image: str, labels: Json) -> None:
    spec = {
        "replicas": replicas,
        "serviceName": name,
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "selector": {"matchLabels": {"app": name}},
        "template": {
            "metadata": {"labels": {"app": name}, "annotations": {BOOT_SECONDS: "1", STOP_SECONDS: "0.2"}},
            "spec": {"containers": [{"name": name, "image": image}]},
        },
    }
    await box.api.create(_SETS, {"metadata": {"name": name, "labels": labels}, "spec": spec})


@asynccontextmanager
async def playground(*, ui: bool) -> AsyncIterator[tuple[Sandbox, Child]]:
    """The sandbox and its worker, once the set's pods are Ready and the worker serves."""
    async with Sandbox.start(ui=ui) as box:
        # -P keeps a module in the user's folder from standing in for one of the worker's.
        command = [sys.executable, "-P", "-m", "steadyroll.worker"]
        # It is killed at the end, so its temporary files must go with the sandbox.
        env = box.child_env | {"TMPDIR": str(box.folder)}
        with Child("The worker", command, log=box.folder / "worker.log", env=env) as worker:
            await create_set(box, NAME, REPLICAS, OLD_IMAGE, {"rollout-delay": "2s"})

            async def ready() -> bool:
                await asyncio.sleep(0.1)
                available = (await box.api.get(f"{_SETS}/{NAME}"))["status"].get("availableReplicas")
                return available == REPLICAS and b"Serving task queue" in worker.log.read_bytes()

            await worker.wait_until(ready)
            yield box, worker
