"""Starts rollouts for the objects labelled `steadyroll/auto`. `assess.py` and `decide.py` decide, and do no I/O."""

import asyncio
import logging
from collections.abc import Sequence

from temporalio.client import Client

from steadyroll.backends.clients import Clients
from steadyroll.watcher.controller import Controller
from steadyroll.watcher.runs import Runs
from steadyroll.watcher.statefulsets import StatefulSetSource
from steadyroll.watcher.worker_deployments import WorkerDeploymentSource

__all__ = ["watch"]

log = logging.getLogger(__name__)


async def watch(temporal: Client, clients: Clients, task_queue: str, namespaces: Sequence[str]) -> None:
    """Runs until it is cancelled, whatever fails."""
    runs = Runs(temporal, task_queue)
    async with asyncio.TaskGroup() as tasks:
        for namespace in dict.fromkeys(namespaces):
            if not clients.serves(namespace):
                log.error("Not watching namespace %s, which this worker does not serve. See --namespaces.", namespace)
                continue
            log.info("Watching namespace %s", namespace)
            for source in (StatefulSetSource(clients, namespace), WorkerDeploymentSource(clients, namespace)):
                tasks.create_task(Controller(clients.api, runs, source).run())
        await asyncio.Future()
