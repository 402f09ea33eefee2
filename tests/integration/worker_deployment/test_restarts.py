"""Restarts under the real Deployment controller, judged from the test's own watch of the pods."""

import asyncio

from steadyroll.sandbox.behaviour import BOOT_SECONDS
from tests.support.worker_deployments import Orders


def booting(seconds):
    return {"metadata": {"annotations": {BOOT_SECONDS: str(seconds)}}}


def least_polling(audit, mark, warm_up):
    """The fewest pods that poll, if a new one does so `warm_up` seconds after Ready, and stops once told to.

    Each moment is known within bounds. This gives the most and the least that the answer can be.
    """

    def least(ready_at, removed_at):
        ready, lows = {}, []
        for event in audit.events:
            if event.state == "ready":
                ready[event.uid] = ready_at(event) + warm_up if event.earliest >= mark else 0
            elif ready.pop(event.uid, None) is not None and event.earliest >= mark:
                lows.append(sum(polls_from <= removed_at(event) for polls_from in ready.values()))
        return min(lows)

    return least(lambda e: e.earliest, lambda e: e.at), least(lambda e: e.at, lambda e: e.earliest)


async def kubectl_restart(cluster, orders):
    mark = await cluster.mark()
    await cluster.kubectl("rollout", "restart", "deployment/orders-v1")
    await orders.rolled_out("v1")
    audit = (await cluster.audit()).since(mark)
    assert len(audit.removed) == 40
    return audit, mark


async def test_five_percent_keeps_38_of_40_ready_where_the_default_keeps_30(cluster, temporal, worker):
    orders = await Orders.create(cluster, {"v1": 0})
    # Long enough that no new pod is Ready before the first ten old ones have gone.
    await orders.patch("v1", {"replicas": 40, "template": booting(1)})
    await orders.rolled_out("v1")
    audit, _ = await kubectl_restart(cluster, orders)
    assert audit.least_ready() == 30

    mark = await cluster.mark()
    run = await orders.start(temporal, worker.task_queue, maxUnavailablePerVersion="5%")
    (version,) = (await run.until(phase="Enforcing"))["versions"]
    assert (version["role"], version["total"], version["maxUnavailable"], version["maxSurge"]) == ("current", 40, 2, 10)
    (await cluster.audit()).assert_nothing_removed(mark)

    audit, _ = await kubectl_restart(cluster, orders)
    assert audit.least_ready() >= 38

    mark = await cluster.mark()
    await run.signal("restart")
    progress = await run.until("Restarted orders-v1", phase="Enforcing", timeout=180)
    audit = (await cluster.audit()).since(mark)
    assert len(audit.removed) == 40
    assert audit.least_ready() >= 38
    assert (progress["updated"], progress["available"]) == (40, 40)


async def test_ready_is_not_polling_until_the_warning_is_followed(cluster, temporal, worker):
    warm_up = 3
    orders = await Orders.create(cluster, {"v1": 40})
    # A wide surge keeps the test short: it is the old pods' going that is judged.
    run = await orders.start(temporal, worker.task_queue, maxUnavailablePerVersion="5%", maxSurgePerVersion="100%")
    (warning,) = (await run.until(phase="Enforcing"))["warnings"]
    assert "spec.minReadySeconds of WorkerDeployment orders" in warning
    audit, mark = await kubectl_restart(cluster, orders)
    assert audit.least_ready() >= 38
    assert min(least_polling(audit, mark, warm_up)) < 38

    # The worker controller does not copy it to a running version. Kubernetes counts it in whole seconds.
    await cluster.api.patch(orders.path, {"spec": {"minReadySeconds": warm_up + 2}})
    await run.until(phase="Enforcing", warnings=[])
    await orders.rolled_out("v1")
    audit, mark = await kubectl_restart(cluster, orders)
    assert max(least_polling(audit, mark, warm_up)) >= 38


async def test_three_templates_change_at_once_and_each_version_keeps_its_own_limit(cluster, temporal, worker):
    orders = await Orders.create(cluster, {"v0": 8, "v1": 8, "v2": 8}, target="v2")
    overrides = {
        "roles": {"deprecated": {"maxUnavailable": 4}},
        "buildIds": {"v2": {"maxUnavailable": 0, "maxSurge": 2}},
    }
    run = await orders.start(temporal, worker.task_queue, maxSurgePerVersion=0, **overrides)
    await run.until(phase="Enforcing")

    change = {"template": {"metadata": {"annotations": {"connection": "rotated"}}}}
    await asyncio.gather(*(orders.patch(each, change) for each in ("v0", "v1", "v2")))
    for build_id, least in {"v0": 4, "v1": 7, "v2": 8}.items():
        await orders.rolled_out(build_id)
        audit = await orders.audit(build_id)
        assert len(audit.removed) == 8
        assert audit.least_ready() >= least
    await run.until(phase="Enforcing", available=24)


async def test_versions_restart_one_at_a_time_and_a_paused_deployment_blocks(cluster, temporal, worker):
    orders = await Orders.create(cluster, {"v0": 2, "v1": 3, "v2": 2}, target="v2")
    await orders.patch("v1", {"paused": True})
    run = await orders.start(temporal, worker.task_queue, enforce=False, restart=True)
    await run.until("kubectl rollout resume deployment/orders-v1", phase="Blocked", reason="DeploymentPaused")
    await run.signal("restart", {"roles": ["deprecated"], "buildIds": ["v9"]})
    await cluster.kubectl("rollout", "resume", "deployment/orders-v1")

    result = await run.ends("Completed", "Left out of the restart: orders-v2.")
    assert "The restart found no version with build ID 'v9'." in result["warnings"]
    assert [await orders.restarts(each) for each in ("v0", "v1", "v2")] == [1, 1, 0]
    steps = [each.pod[:9] for each in (await cluster.audit()).events if each.state in ("unready", "ready")]
    assert steps[-10:] == ["orders-v1"] * 6 + ["orders-v0"] * 4


async def test_a_missed_deadline_is_stalled_and_a_deleted_version_is_passed_over(cluster, temporal, worker):
    orders = await Orders.create(cluster, {"v0": 1, "v1": 2})
    await orders.patch("v1", {"progressDeadlineSeconds": 1, "template": booting(600)})
    run = await orders.start(temporal, worker.task_queue, restart=True)
    await run.signal("restart", {"buildIds": ["v0"]})
    progress = await run.until("orders-v1", phase="Stalled", reason="ProgressDeadline", pendingSignals=0)
    assert [each["restart"] for each in progress["versions"]] == ["Stalled", "Queued"]
    assert await orders.restarts("v0") == 0

    await cluster.delete("deployments", "orders-v1")
    progress = await run.until("Restarted orders-v0", phase="Enforcing")
    assert any("orders-v1 was deleted" in each for each in progress["warnings"])


async def test_a_worker_killed_before_it_hears_of_its_restart_does_not_restart_again(
    cluster, temporal, start_worker, proxy
):
    orders = await Orders.create(cluster, {"v1": 2})
    worker = await start_worker(kubeconfig=proxy.kubeconfig)
    run = await orders.start(temporal, worker.task_queue)
    await run.until(phase="Enforcing")

    lost = proxy.drop_reply("PATCH", "deployments/orders-v1")
    await run.signal("restart")
    await lost.hit()
    worker.kill()
    # Even with the stamp gone, and drift to undo, the next worker sees that the pods were replaced.
    await orders.rolled_out("v1")
    await cluster.kubectl("rollout", "restart", "deployment/orders-v1")
    await orders.drift("v1")
    await worker.restart()

    await run.until("Restarted orders-v1", phase="Enforcing")
    assert await orders.restarts("v1") == 2
    assert (await orders.limits("v1"))["maxUnavailable"] == 1
