"""The watcher outlives what fails around it, and loses no change."""

import asyncio

from tests.support.waiting import until
from tests.watcher.watching import AUTO


async def test_no_change_is_lost_to_a_crash_before_the_start_or_to_an_outage(cluster, watching, proxy):
    worker, _ = await asyncio.gather(
        watching.worker(kubeconfig=proxy.kubeconfig), cluster.make_set(replicas=1, labels=AUTO)
    )
    ticket = proxy.hold("POST", "/leases")
    await cluster.set_image("cache", "app:v2")
    await ticket.hit()
    worker.kill()
    ticket.lift()
    await until(lambda: cluster.get("leases", "steadyroll-statefulset-cache"))
    await watching.assert_runs(0)
    await worker.start()
    await cluster.wait_ready("cache", image="app:v2")
    await watching.settled()

    outage = proxy.refuse()
    await until(lambda: "Cannot watch the StatefulSets" in worker.log)
    await cluster.set_image("cache", "app:v3")
    outage.lift()
    await cluster.wait_ready("cache", image="app:v3")
    await watching.assert_runs(2)
