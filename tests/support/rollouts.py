"""Drives a rollout as any SDK user would: by name, with plain JSON, and with none of steadyroll's code."""

import asyncio
import secrets
import time

from temporalio.client import WorkflowFailureError

from tests.support.waiting import TIMEOUT, until


class Run:
    def __init__(self, handle):
        self.handle = handle

    async def progress(self):
        return await self.handle.query("progress")

    async def signal(self, name, *args):
        await self.handle.signal(name, args=args)

    async def until(self, mentions="", *, timeout=TIMEOUT, **fields):
        """The first progress with these fields, and with `mentions` in its message."""

        async def reached():
            began = time.monotonic()
            progress = await self.progress()
            if fields.items() <= progress.items() and mentions in progress["message"]:
                return progress
            # A query competes with the workflow's own tasks, so a slow server is asked less often.
            return await asyncio.sleep(min(5 * (time.monotonic() - began), 2))

        return await until(reached, timeout, show=self.progress, interval=0.1)

    async def result(self, timeout=TIMEOUT):
        """The last progress, however the workflow closes."""
        try:
            return await asyncio.wait_for(self.handle.result(), timeout)
        except WorkflowFailureError:
            return await self.progress()
        except TimeoutError:
            raise AssertionError(f"Still open after {timeout} s: {await self.progress()}") from None

    async def ends(self, phase, mentions="", **fields):
        """The last progress, which must have this phase and these fields, and `mentions` in its message."""
        progress = await self.result()
        assert (fields | {"phase": phase}).items() <= progress.items(), progress
        assert mentions in progress["message"], progress
        return progress

    async def events(self):
        """The history of the latest run."""
        return (await self.handle.fetch_history()).events

    async def fired_timers(self):
        return sum(event.HasField("timer_fired_event_attributes") for event in await self.events())


async def start(cluster, temporal, task_queue, *, workflow="StatefulSetRollout", id=None, **spec):
    """Starts a rollout in the cluster's namespace, of the set `cache` unless `name` or `group` is given."""
    spec = {"namespace": cluster.namespace, **({} if "group" in spec else {"name": "cache"}), **spec}
    id = id or f"{cluster.namespace}-{secrets.token_hex(3)}"
    return Run(await temporal.start_workflow(workflow, spec, id=id, task_queue=task_queue))
