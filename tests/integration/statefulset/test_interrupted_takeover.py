"""A rollout is killed or cancelled at each of its writes in turn, every case in a namespace of its own."""

from asyncio import create_task, gather
from contextlib import AsyncExitStack

import pytest

from tests.support.cluster import Cluster
from tests.support.rollouts import start
from tests.support.waiting import until

WRITE = "POST|PUT|PATCH|DELETE"


@pytest.fixture(autouse=True)
def few_marks(monkeypatch):
    """No time is judged here, and a dozen recorders would keep the API server busy."""
    monkeypatch.setattr("tests.support.recorder.MARK_INTERVAL", 10)


class Case:
    """Its rollout makes every kind of write: the Lease, the takeover, a removal, a creation, and the hand-back."""

    def __init__(self, cluster, temporal, proxy):
        self.cluster, self.temporal, self.proxy = cluster, temporal, proxy
        self.writes = rf"/namespaces/{cluster.namespace}/(?!events)(?!.*dryRun)"

    async def prepare(self):
        options = {"strategy": "RollingUpdate", "partition": 0, "policy": "OrderedReady", "claims": ["data"]}
        await self.cluster.make_set("cache", 2, annotations={"steadyroll/maintenance": "0"}, **options)
        await self.cluster.drain("cache-0")
        await self.cluster.set_image("cache", "app:v2")
        await self.cluster.delete("pods", "cache-0")
        await self.cluster.wait_pod("cache-0", "unready", image="app:v2")
        self.strategy, self.claims = await self.cluster.strategy(), await self.cluster.claims()

    async def run_until_write(self, number, task_queue):
        """Holds that write back, and every later one. False if the rollout ends with fewer."""
        *earlier, self.held = [self.proxy.hold(WRITE, self.writes) for _ in range(number - 1)] + [
            self.proxy.hold(WRITE, self.writes, times=1000)
        ]
        self.run = await start(self.cluster, self.temporal, task_queue)

        closed = create_task(self.run.handle.result())

        def reached():
            for rule in earlier:
                if rule.hits:
                    rule.lift()
            return self.held.hits or closed.done()

        await until(reached)
        closed.cancel()
        return bool(self.held.hits)

    async def put_right(self, task_queue):
        if self.held.hits and "/eviction" in self.held.hits[0].path:
            await (await start(self.cluster, self.temporal, task_queue, release=True)).ends("Completed")
        else:
            await (await start(self.cluster, self.temporal, task_queue)).ends("Completed")
        await self.cluster.wait_pod("cache-1", image="app:v2")
        sts = await self.cluster.get("statefulsets", "cache")
        assert sts["spec"]["updateStrategy"] == self.strategy
        assert "steadyroll/original-strategy" not in sts["metadata"]["annotations"]
        assert "steadyroll" not in await self.cluster.managers()
        assert (await self.cluster.audit()).removed == ["cache-0", "cache-1"]
        assert await self.cluster.claims() == self.claims


@pytest.mark.parametrize("how", ["kill", "cancel"])
async def test_the_next_rollout_or_release_puts_the_set_right(sandbox, temporal, worker, start_worker, proxy, how):
    async def kill(case):
        case.held.lift()
        if case.held.hits:
            await until(lambda: case.held.hits[0].status)
            await case.run.handle.terminate()

    async def cancel(case):
        if case.held.hits:
            await case.run.handle.cancel()
        case.held.lift()
        assert (await case.run.result())["phase"] in ("Cancelled", "Completed")
        assert "deletionTimestamp" not in (await case.cluster.get("pods", "cache-1"))["metadata"], "no pod is owed"

    async def interrupt(number, case):
        reached = await case.run_until_write(number, doomed.task_queue)
        if how == "cancel":
            await cancel(case)
        return reached

    async with AsyncExitStack() as stack:
        cases = [Case(await stack.enter_async_context(Cluster.create(sandbox)), temporal, proxy) for _ in range(12)]
        doomed, *_ = await gather(start_worker(kubeconfig=proxy.kubeconfig), *(case.prepare() for case in cases))
        reached = await gather(*(interrupt(number, case) for number, case in enumerate(cases, start=1)))
        if how == "kill":
            doomed.kill()
            await gather(*map(kill, cases))
        await gather(*(case.put_right(worker.task_queue) for case in cases))

    print([f"{case.held.hits[0].method} {case.held.hits[0].path}" for case in cases if case.held.hits])
    assert sum(reached) >= 7, "the rollout made fewer writes than there are kinds"
    assert not all(reached), "there are more writes than cases"
