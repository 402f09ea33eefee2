"""What makes a watching worker start a rollout, and what it leaves alone."""

import asyncio
import shlex

from steadyroll.core import permissions
from steadyroll.sandbox import samples
from tests.integration.watcher.watching import AUTO, spec
from tests.support.waiting import until


async def test_two_workers_start_one_rollout_and_a_change_made_while_both_were_down_is_picked_up(cluster, watching):
    await asyncio.gather(cluster.make_set("cache", 2, labels=AUTO), cluster.make_set("bystander", 1))
    await asyncio.gather(cluster.set_image("cache", "app:v2"), cluster.set_image("bystander", "app:v2"))
    await asyncio.gather(watching.worker(), watching.worker())
    first = await watching.started()
    await first.ends("Completed")

    await cluster.set_image("cache", "app:v3")
    await (await watching.started(after=first)).ends("Completed")
    await watching.caught_up()

    await watching.assert_runs(2)
    audit = (await cluster.audit()).only("cache", "bystander")
    assert audit.removed == ["cache-1", "cache-0"] * 2
    audit.assert_max_unavailable(1)
    await watching.assert_runs(0, "statefulset/bystander")
    assert not await cluster.get("leases", "steadyroll-statefulset-bystander")


async def test_a_group_rolls_its_labelled_sets_as_they_are_updated_with_the_default_rights(cluster, watching):
    rules = [
        {"apiGroups": [permission.group], "resources": [permission.resource], "verbs": [permission.verb]}
        for permission in (*permissions.EVICT.permissions, *permissions.REPORT.permissions)
    ]
    group = {"rollout-group": "db"}
    await asyncio.gather(
        cluster.make_set("a", 1, labels=group),
        *(cluster.make_set(name, 2, labels=group | AUTO) for name in "bcd"),
        watching.worker(kubeconfig=await cluster.make_account(rules)),
    )
    await cluster.annotate("d", {"grafana.com/rollout-paused": "true"})
    for name in "adb":
        await cluster.set_image(name, "app:v2")
    # The next change comes just as the rollout closes.
    await cluster.wait_ready("b", image="app:v2")
    await cluster.set_image("c", "app:v2")
    await cluster.wait_ready("c", image="app:v2")
    await watching.settled("group/db")
    assert (await cluster.audit()).removed == ["b-1", "b-0", "c-1", "c-0"]

    await cluster.annotate("d", {"grafana.com/rollout-paused": None})
    await cluster.wait_ready("d", image="app:v2")
    await watching.settled("group/db")
    audit = await cluster.audit()
    assert audit.removed[4:] == ["d-1", "d-0"]
    audit.assert_one_set_at_a_time()


async def test_what_cannot_be_rolled_gets_one_event_and_the_rest_goes_on(cluster, watching):
    await asyncio.gather(
        cluster.make_set("native", 1, labels=AUTO, strategy="RollingUpdate", partition=1),
        cluster.make_set("typo", 1, labels=AUTO, annotations=spec(dealy="1s")),
        cluster.make_set("a", 1, labels=AUTO | {"rollout-group": "db"}, annotations=spec(order="ascending")),
        cluster.make_set("b", 1, labels=AUTO | {"rollout-group": "db"}, annotations=spec(order="descending")),
    )
    causes = {"native": "kubectl patch", "typo": "did you mean delay", "a": "a and b disagree on order"}
    for name in causes:
        await cluster.set_image(name, "app:v2")
    workers = await asyncio.gather(watching.worker(), watching.worker())
    await until(lambda: all(cause in worker.log for cause in causes.values() for worker in workers))
    await watching.caught_up()

    for name, cause in causes.items():
        (event,) = await watching.warnings(name)
        assert cause in event["message"]
        assert event["count"] == 1
        assert workers[0].log.count(cause) == 1
    for target in ("statefulset/native", "statefulset/typo", "group/db"):
        await watching.assert_runs(0, target)
    assert (await cluster.get("statefulsets", "native"))["spec"]["updateStrategy"]["type"] == "RollingUpdate"

    # Each way out works, and the change that waited is not lost.
    (event,) = await watching.warnings("native")
    await cluster.run(*shlex.split(event["message"].partition("Run: ")[2]))
    await cluster.annotate("typo", spec(delay="1s"))
    await cluster.annotate("b", spec(order="ascending"))
    for name in causes:
        await cluster.wait_ready(name, image="app:v2")


async def test_a_labelled_worker_deployment_is_enforced_until_it_is_cancelled(cluster, watching):
    target, path = "workerdeployment/orders", samples.resource_path(cluster.namespace, "orders")

    async def limit():
        return (await cluster.get("deployments", "orders-v2"))["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"]

    async def set_limit(amount):
        await cluster.api.patch(path, {"metadata": {"annotations": spec(maxUnavailablePerVersion=amount)}})

        async def in_force():
            return await limit() == amount

        await until(in_force)

    await watching.worker()
    await samples.create_sample(cluster.api, cluster.namespace, versions={"v2": 1}, target=None, labels=AUTO)
    (event,) = await until(lambda: watching.warnings("orders"))
    assert "no maxUnavailablePerVersion" in event["message"]
    assert event["involvedObject"]["kind"] == "WorkerDeployment"

    await set_limit("5%")
    await set_limit("6%")
    run = await watching.started(target)
    await run.until(phase="Enforcing")
    await run.handle.cancel()
    await run.ends("Cancelled")
    await watching.settled(target)
    await watching.assert_runs(1, target)

    await set_limit("7%")
    await watching.assert_runs(2, target)
