"""A namespace with watching workers, seen as a user would: through Temporal and Kubernetes."""

import json
from dataclasses import dataclass
from itertools import count

from temporalio.service import RPCError, RPCStatusCode

from tests.support.rollouts import Run
from tests.support.waiting import until

AUTO = {"steadyroll/auto": "true"}
_canaries = count()


def spec(**fields):
    return {"steadyroll/spec": json.dumps(fields)}


@dataclass
class Watching:
    cluster: object
    temporal: object
    task_queue: str
    start_worker: object

    async def worker(self, **options):
        return await self.start_worker("--watch", self.cluster.namespace, **options)

    def id(self, target):
        return f"{self.task_queue}/{self.cluster.namespace}/{target}"

    async def latest(self, target="statefulset/cache"):
        """The target's latest rollout under the usual ID, or None."""
        try:
            run_id = (await self.temporal.get_workflow_handle(self.id(target)).describe()).run_id
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None
        return Run(self.temporal.get_workflow_handle(self.id(target), run_id=run_id))

    async def started(self, target="statefulset/cache", *, after=None):
        async def another():
            run = await self.latest(target)
            return run and not (after and run.handle.run_id == after.handle.run_id) and run

        return await until(another)

    async def assert_runs(self, expected, target="statefulset/cache"):
        """So many rollouts were ever started. A listing lags, so this waits until it shows the latest."""
        latest = await self.latest(target)

        async def listed():
            runs = [each.run_id async for each in self.temporal.list_workflows(f"WorkflowId = '{self.id(target)}'")]
            return latest.handle.run_id in runs and runs

        assert (len(await until(listed)) if latest else 0) == expected

    async def settled(self, target="statefulset/cache"):
        """Waits until the watcher has dealt with the last rollout's end, and returns the Lease's marks."""

        async def marks():
            lease = await self.cluster.get("leases", f"steadyroll-{target.replace('/', '-')}")
            notes = lease["metadata"]["annotations"] if lease else {}
            watched = json.loads(notes.get("steadyroll/watched", "null"))
            assert watched, notes
            assert "ticket" not in watched, notes
            assert '"change"' not in notes.get("steadyroll/record", ""), notes
            return watched

        return await until(marks)

    async def caught_up(self):
        """Waits until the watcher has had the time to act on all that came before: it rolls a set made after it."""
        name = f"canary{next(_canaries)}"
        await self.cluster.make_set(name, 1, labels=AUTO, boot=0)
        await self.cluster.set_image(name, "app:v2")
        await self.cluster.wait_ready(name, image="app:v2")

    async def warnings(self, name):
        events = await self.cluster.list("events", fieldSelector=f"involvedObject.name={name},type=Warning")
        return [each for each in events if each["source"].get("component") == "steadyroll"]
