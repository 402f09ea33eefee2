"""What benchmarks share: a namespace with a client and workers, and the cost of a process."""

import asyncio
import sys
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from temporalio.client import Client

from tests.support import rollouts
from tests.support.cluster import Cluster
from tests.support.recorder import image_of, state_of
from tests.support.waiting import until
from tests.support.worker import WorkerProcess
from tests.support.workflows import Started, terminate_open

PATIENCE = 600
STEADYROLL = Path(sys.executable).with_name("steadyroll")


@dataclass
class Rig:
    cluster: Cluster
    temporal: Client
    workers: list[WorkerProcess] = field(default_factory=list)

    @property
    def task_queue(self) -> str:
        return self.cluster.namespace

    async def start_worker(self, *args: str, kubeconfig: Path | None = None) -> WorkerProcess:
        log = self.cluster.folder / f"worker-{len(self.workers)}.log"
        env = self.cluster.env | {"KUBECONFIG": str(kubeconfig or self.cluster.kubeconfig)}
        self.workers.append(WorkerProcess(self.task_queue, *args, env=env, log=log))
        await self.workers[-1].start()
        return self.workers[-1]

    async def roll(self, **spec: object) -> rollouts.Run:
        return await rollouts.start(self.cluster, self.temporal, self.task_queue, **spec)

    def usual_id(self, name: str) -> str:
        """The workflow ID under which the command looks for a set's rollout."""
        return f"{self.task_queue}/{self.cluster.namespace}/statefulset/{name}"

    async def steadyroll(self, *args: str) -> None:
        await self.cluster.run(STEADYROLL, *args, "--task-queue", self.task_queue, timeout=PATIENCE)


@asynccontextmanager
async def rig(sandbox):
    started = Started()
    async with Cluster.create(sandbox) as cluster:
        made = Rig(cluster, await Client.connect(sandbox.temporal_address, interceptors=[started]))
        try:
            yield made
        finally:
            await terminate_open(made.temporal, made.task_queue, started.ids)
            for worker in made.workers:
                worker.kill()


async def change_image(cluster: Cluster, name: str, image: str) -> float:
    """Returns the time just before the request. It does not wait for the controller."""
    began = time.monotonic()
    await cluster.set_image(name, image, wait=False)
    return began


async def last_ready(cluster: Cluster, name: str, image: str, count: int, meanwhile=lambda: None) -> float:
    """When `count` pods of the set were Ready on `image`. It reads the record, so the wait loads no server."""

    def done() -> bool:
        meanwhile()
        pods = [pod for pod in cluster.recorder.pods.values() if pod["metadata"]["labels"]["app"] == name]
        return sum(state_of(pod) == "ready" and image_of(pod) == image for pod in pods) == count

    await until(done, PATIENCE, interval=0.25)
    return max(event.at for event in cluster.recorder.events if event.owner == name and event.state == "ready")


async def removal_of(cluster: Cluster, pod: str) -> float:
    """When the record first shows this pod terminating."""

    def seen():
        return next((e.at for e in cluster.recorder.events if (e.pod, e.state) == (pod, "terminating")), None)

    return await until(seen)


async def emptied(cluster: Cluster) -> None:
    """After the rig has closed. Deleting many pods would slow whatever is timed next."""

    async def gone():
        return not await cluster.list("pods", limit="1")

    await until(gone, PATIENCE, interval=1)


def memory_mib(worker: WorkerProcess) -> float:
    return psutil.Process(worker.process.pid).memory_info().rss / 2**20


def cpu_seconds(worker: WorkerProcess) -> float:
    return sum(psutil.Process(worker.process.pid).cpu_times()[:2])


async def percent_of_a_core(worker: WorkerProcess, seconds: float) -> float:
    cpu, began = cpu_seconds(worker), time.monotonic()
    await asyncio.sleep(seconds)
    return 100 * (cpu_seconds(worker) - cpu) / (time.monotonic() - began)
