"""Wires the workflows and activities into a Temporal worker. `python worker.py` is `steadyroll worker`."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module

from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import Worker

from steadyroll.activities.catalog import ACTIVITIES
from steadyroll.activities.wait_loop import MAX_WAITS
from steadyroll.backends.clients import Clients
from steadyroll.backends.prometheus import Prometheus
from steadyroll.kube.api import Api
from steadyroll.kube.informer import SharedInformers
from steadyroll.model.target import DEFAULT_TASK_QUEUE
from steadyroll.telemetry.endpoints import listening
from steadyroll.telemetry.events import EventReporter
from steadyroll.telemetry.health import Health, check_kubernetes
from steadyroll.telemetry.logs import core_logs
from steadyroll.telemetry.metrics import Metrics
from steadyroll.telemetry.notifications import MAX_SENDS, Notifier, NotifySettings
from steadyroll.telemetry.taken_over import TakenOverSets
from steadyroll.temporal_connection import TemporalConnection
from steadyroll.temporal_eviction import EvictingRunner
from steadyroll.watcher import watch
from steadyroll.workflows.catalog import RUNNER, WORKFLOWS
from steadyroll.workflows.notification import NotificationWorkflow
from steadyroll.workflows.telemetry import StatusHeader

log = logging.getLogger("steadyroll.worker")


@dataclass(frozen=True)
class Settings:
    task_queue: str = DEFAULT_TASK_QUEUE
    namespaces: Sequence[str] = ()
    watch: Sequence[str] = ()
    kubeconfig: str | None = None
    context: str | None = None
    prometheus: Prometheus | None = None
    listen: tuple[str, int] | None = None
    survey: Sequence[str] = ()
    hook_task_queues: Sequence[str] = ()
    notify: NotifySettings | None = None


async def serve(settings: Settings) -> None:
    """Runs until SIGTERM or SIGINT."""
    # Quotas need this slow import, which in the middle of a rollout would hold up heartbeats.
    import_module("kubernetes.utils")
    # A list of pods is a heap of short-lived dicts. By default, looking among them for cycles costs more than parsing.
    gc.freeze()
    gc.set_threshold(100_000)
    health = Health()
    task = asyncio.create_task(_work(settings, health))

    def stop() -> None:
        if not health.stopping:
            health.stopping = True
            task.cancel()

    for signum in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signum, stop)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    log.info("Stopped. Open rollouts go on with the next worker.")


async def _work(settings: Settings, health: Health) -> None:
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(Api(settings.kubeconfig, settings.context))
        informers = await stack.enter_async_context(SharedInformers(api))
        clients = Clients(
            api, informers, frozenset(settings.namespaces), settings.prometheus, frozenset(settings.hook_task_queues)
        )
        notifier = await stack.enter_async_context(Notifier(settings.task_queue, settings.notify))
        reporter = await stack.enter_async_context(EventReporter(clients, notifier))
        metrics = None
        if settings.listen:
            surveyed = {*settings.survey, *settings.namespaces, *settings.watch}
            metrics = Metrics(settings.task_queue, surveyed, health, reporter, TakenOverSets(api))
        connection = TemporalConnection(
            Runtime(telemetry=TelemetryConfig(core_logs(), metrics.sdk if metrics else None)), health
        )
        if settings.listen and metrics:
            await stack.enter_async_context(listening(*settings.listen, health, metrics))
        await stack.enter_async_context(_task(check_kubernetes(api, health, for_ever=bool(settings.listen))))
        while True:
            temporal = await connection.connect()
            try:
                async with _sender(temporal, notifier) if settings.notify else nullcontext():
                    await _poll(settings, temporal, connection, clients, reporter, notifier)
            except RuntimeError as error:
                # The SDK gives up on a server that keeps refusing its polls.
                connection.failed(error)
                await asyncio.sleep(1)


def _sender(temporal: Client, notifier: Notifier) -> Worker:
    """A worker of its own, so that notifications take none of the rollouts' slots."""
    return Worker(
        temporal,
        task_queue=notifier.task_queue,
        workflows=[NotificationWorkflow],
        activities=[notifier.send_notification],
        workflow_runner=RUNNER,
        max_cached_workflows=0,
        max_concurrent_activities=MAX_SENDS,
        # Time for a message that is on its way, which the next worker would send again.
        graceful_shutdown_timeout=timedelta(seconds=10),
    )


async def _poll(
    settings: Settings,
    temporal: Client,
    connection: TemporalConnection,
    clients: Clients,
    reporter: EventReporter,
    notifier: Notifier,
) -> None:
    worker: Worker = Worker(
        temporal,
        task_queue=settings.task_queue,
        workflows=WORKFLOWS,
        activities=[*(each(clients) for each in ACTIVITIES), reporter.report_end, notifier.queue_notification],
        workflow_runner=EvictingRunner(RUNNER.restrictions, worker=lambda: worker),
        interceptors=[StatusHeader(), reporter],
        max_concurrent_activities=MAX_WAITS + 1000,
        # The activities pace their own heartbeats.
        max_heartbeat_throttle_interval=timedelta(milliseconds=500),
        # After a crash, a workflow's next task waits this long for the dead worker.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        # Time for a removal to report back. Waits end at once.
        graceful_shutdown_timeout=timedelta(seconds=10),
    )
    async with worker, AsyncExitStack() as stack:
        log.info("Serving task queue %s for the cluster at %s", settings.task_queue, clients.api.host)
        jobs = [connection.hold(temporal)]
        if settings.watch:
            jobs.append(watch(temporal, clients, settings.task_queue, settings.watch))
        tasks = [await stack.enter_async_context(_task(job)) for job in jobs]
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()


@asynccontextmanager
async def _task(job: Coroutine[None, None, None]) -> AsyncIterator[asyncio.Task[None]]:
    task = asyncio.create_task(job)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


if __name__ == "__main__":
    from steadyroll.cli.app import main

    main(["worker", *sys.argv[1:]])
