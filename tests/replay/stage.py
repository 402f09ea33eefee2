"""What a scenario plays on: a namespace, a client, and a running worker that reaches the cluster through a proxy."""

from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from temporalio.client import Client

from steadyroll.sandbox.temporal import TemporalServer
from tests.support import rollouts
from tests.support.cluster import Cluster
from tests.support.proxy import FaultProxy
from tests.support.worker import WorkerProcess
from tests.support.workflows import Started, terminate_open


@dataclass
class Stage:
    cluster: Cluster
    temporal: Client
    proxy: FaultProxy
    worker: WorkerProcess | None = None

    async def roll(self, **spec):
        """Takes what `rollouts.start` does, and returns a `Run`."""
        return await rollouts.start(self.cluster, self.temporal, self.worker.task_queue, **spec)

    async def start_worker(self, *args):
        """Replaces the worker with one that has these flags."""
        if self.worker:
            self.worker.kill()
        env = self.cluster.env | {"KUBECONFIG": str(self.proxy.kubeconfig)}
        self.worker = WorkerProcess(self.cluster.namespace, *args, env=env, log=self.cluster.folder / "worker.log")
        await self.worker.start()


@asynccontextmanager
async def set_stage(sandbox, *, short_history=False):
    async with AsyncExitStack() as stack:
        address, started = sandbox.temporal_address, Started()
        if short_history:
            server = TemporalServer.start(dynamic_config={"limit.historyCount.suggestContinueAsNew": 20})
            address = (await stack.enter_async_context(server)).address
        cluster = await stack.enter_async_context(Cluster.create(sandbox))
        cluster.env["TEMPORAL_ADDRESS"] = address
        proxy = await stack.enter_async_context(FaultProxy(cluster.kubeconfig))
        stage = Stage(cluster, await Client.connect(address, interceptors=[started]), proxy)
        stack.push_async_callback(terminate_open, stage.temporal, cluster.namespace, started.ids)
        stack.callback(lambda: stage.worker and stage.worker.kill())
        await stage.start_worker()
        yield stage
