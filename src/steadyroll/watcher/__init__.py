"""Starts rollouts for the objects labelled `steadyroll/auto`. `plan/auto.py` decides; this package reads and writes."""

import asyncio
import logging
from collections.abc import Sequence

from temporalio.client import Client

from steadyroll.activities.context import Reach
from steadyroll.watcher.fleets import Fleets
from steadyroll.watcher.patrol import Patrol
from steadyroll.watcher.runs import Runs
from steadyroll.watcher.sets import Sets

__all__ = ["watch"]

log = logging.getLogger(__name__)


async def watch(temporal: Client, reach: Reach, task_queue: str, namespaces: Sequence[str]) -> None:
    """Runs until it is cancelled, whatever fails."""
    runs = Runs(temporal, task_queue)
    async with asyncio.TaskGroup() as tasks:
        for namespace in dict.fromkeys(namespaces):
            if not reach.serves(namespace):
                log.error("Not watching namespace %s, which this worker does not serve. See --namespaces.", namespace)
                continue
            log.info("Watching namespace %s", namespace)
            for source in (Sets(reach, namespace), Fleets(reach, namespace)):
                tasks.create_task(Patrol(reach.api, runs, source).run())
        await asyncio.Future()
