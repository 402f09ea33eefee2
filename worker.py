"""Wires the workflows and activities into a Temporal worker. `python worker.py` is `steadyroll worker`."""

import asyncio
import logging
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import Worker

from steadyroll.activities.catalog import rollout_activities
from steadyroll.activities.context import Reach
from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.watch import Watches
from steadyroll.activities.news import MAX_WAITS
from steadyroll.activities.prometheus import Prometheus
from steadyroll.connection import temporal_settings
from steadyroll.model.target import DEFAULT_TASK_QUEUE
from steadyroll.workflows.catalog import RUNNER, WORKFLOWS
from steadyroll.workflows.payloads import DATA_CONVERTER

log = logging.getLogger("steadyroll.worker")


@dataclass(frozen=True)
class Settings:
    task_queue: str = DEFAULT_TASK_QUEUE
    namespaces: Sequence[str] = ()
    watch: Sequence[str] = ()
    kubeconfig: str | None = None
    context: str | None = None
    prometheus: Prometheus | None = None


async def serve(settings: Settings) -> None:
    """Runs until SIGTERM or SIGINT."""
    task = asyncio.create_task(_work(settings))
    for signum in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signum, task.cancel)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    log.info("Stopped. Open rollouts go on with the next worker.")


async def _work(settings: Settings) -> None:
    async with Api(settings.kubeconfig, settings.context) as api, Watches(api) as watches:
        temporal = await _connect()
        reach = Reach(api, watches, frozenset(settings.namespaces), settings.prometheus)
        async with Worker(
            temporal,
            task_queue=settings.task_queue,
            workflows=WORKFLOWS,
            activities=rollout_activities(reach),
            workflow_runner=RUNNER,
            max_concurrent_activities=MAX_WAITS + 1000,
            # The activities pace their own heartbeats.
            max_heartbeat_throttle_interval=timedelta(milliseconds=500),
            # After a crash, a workflow's next task waits this long for the dead worker.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
            # Time for a removal to report back. Waits end at once.
            graceful_shutdown_timeout=timedelta(seconds=10),
        ):
            log.info("Serving task queue %s for the cluster at %s", settings.task_queue, api.host)
            if settings.watch:
                from steadyroll.watcher import watch

                await watch(temporal, reach, settings.task_queue, settings.watch)
            await asyncio.Future()


async def _connect() -> Client:
    settings, said = temporal_settings(), None
    while True:
        try:
            return await Client.connect(**settings, data_converter=DATA_CONVERTER)
        except RuntimeError as error:
            if said != (said := str(error)):
                log.warning("Waiting for Temporal at %s (TEMPORAL_ADDRESS): %s", settings["target_host"], error)
            await asyncio.sleep(1)


if __name__ == "__main__":
    from steadyroll.cli.app import main

    main(["worker", *sys.argv[1:]])
