"""People outrank the watcher. Most rollouts here start paused, so that a person has the time to step in."""

import asyncio

import pytest

from tests.integration.statefulset.test_operator_owned import make_owned_set, make_owner
from tests.integration.watcher.watching import AUTO, spec
from tests.support.rollouts import start
from tests.support.waiting import until

PAUSED = spec(paused=True)


async def cancel(run):
    await run.until(phase="Paused")
    await run.handle.cancel()
    await run.ends("Cancelled")


async def test_what_was_cancelled_stays_so_until_the_next_change(cluster, watching):
    worker, _ = await asyncio.gather(watching.worker(), cluster.make_set("cache", 2, labels=AUTO, annotations=PAUSED))
    await cluster.set_image("cache", "app:v2")
    await cancel(first := await watching.started())
    await watching.settled()

    # None of these is a change.
    await cluster.scale("cache", 3)
    await cluster.annotate("cache", {"steadyroll/maintenance": "1"})
    await cluster.annotate("cache", {"steadyroll/maintenance": None, "rollout-delay": "1s"})
    await worker.restart()
    await watching.caught_up()
    await watching.assert_runs(1)

    await cluster.label("cache", {"steadyroll/auto": None})
    await cluster.label("cache", AUTO)
    await cancel(second := await watching.started(after=first))
    await cluster.scale("cache", 2)
    await cluster.wait_ready("cache")

    # Back to the template that every pod runs, which needs no rollout, and forth again.
    await cluster.set_image("cache", "app:v1")
    await cluster.set_image("cache", "app:v2")
    await cancel(await watching.started(after=second))
    await watching.settled()
    await watching.assert_runs(3)
    (await cluster.audit()).assert_never_removed("cache-0", "cache-1")


async def test_a_change_that_any_rollout_followed_counts_but_not_one_after_the_cancel(cluster, temporal, watching):
    worker, _ = await asyncio.gather(watching.worker(), cluster.make_set("cache", 2, annotations=PAUSED))
    await cluster.set_image("cache", "app:v2")
    manual = await start(cluster, temporal, watching.task_queue)
    await manual.until(phase="Paused")
    await cluster.label("cache", AUTO)
    revision = (await cluster.set_image("cache", "app:v3"))["status"]["updateRevision"]

    async def followed():
        return (await manual.progress())["sets"][0]["revision"] == revision

    await until(followed)
    await manual.handle.terminate()
    await watching.settled()
    await watching.assert_runs(0)

    await cluster.set_image("cache", "app:v4")
    first = await watching.started()
    await first.until(phase="Paused")
    worker.kill()
    await first.handle.cancel()
    await cluster.set_image("cache", "app:v5")
    await worker.start()
    await (await watching.started(after=first)).signal("resume")
    await cluster.wait_ready("cache", image="app:v5")
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]


async def test_a_rollout_that_ends_before_it_has_the_lease_is_not_repeated(cluster, watching):
    # An account that may not evict is blocked before any write.
    rules = [
        {"apiGroups": ["", "apps"], "resources": ["pods", "statefulsets"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]},
    ]
    await asyncio.gather(
        watching.worker(kubeconfig=await cluster.make_account(rules)), cluster.make_set("cache", 1, labels=AUTO)
    )
    await cluster.set_image("cache", "app:v2")
    run = await watching.started()
    await run.until(reason="MissingRight")
    await run.handle.terminate()
    assert "cache" in (await watching.settled())["handled"]
    await watching.assert_runs(1)


async def test_a_skipped_pod_is_rolled_once_its_annotation_is_lifted_but_not_one_skipped_by_signal(cluster, watching):
    annotations = PAUSED | {"steadyroll/maintenance": "0,1"}
    worker, _ = await asyncio.gather(
        watching.worker(), cluster.make_set(replicas=4, labels=AUTO, annotations=annotations)
    )
    await cluster.set_image("cache", "app:v2")
    first = await watching.started()
    await first.signal("add_maintenance", 2)
    await first.signal("resume")
    await first.ends("CompletedWithSkips", skipped=["cache-0", "cache-1", "cache-2"])

    worker.kill()
    await cluster.annotate("cache", {"steadyroll/maintenance": "0"})
    await worker.start()
    second = await watching.started(after=first)
    await second.signal("resume")
    await second.ends("CompletedWithSkips", skipped=["cache-0", "cache-2"])

    await cluster.annotate("cache", {"steadyroll/maintenance": None})
    await cancel(await watching.started(after=second))
    await watching.settled()
    await watching.assert_runs(3)
    assert (await cluster.audit()).removed == ["cache-3", "cache-1"]


async def test_a_skipped_pod_is_rolled_once_its_owner_lifts_the_maintenance(cluster, watching):
    path, owner = await make_owner(
        cluster, "VMCluster", {"paused": True, "vmstorage": {"maintenanceInsertNodeIDs": [0]}}
    )
    await cluster.api.patch(f"{path}/status", {"status": {"updateStatus": "paused"}})
    await asyncio.gather(watching.worker(), make_owned_set(cluster, "vmstorage", 2, owner, annotations=AUTO))
    await cluster.set_image("vmstorage", "app:v2")
    await (await watching.started("statefulset/vmstorage")).ends("CompletedWithSkips", skipped=["vmstorage-0"])
    await watching.settled("statefulset/vmstorage")

    await cluster.api.patch(path, {"spec": {"vmstorage": {"maintenanceInsertNodeIDs": []}}})
    await cluster.wait_ready("vmstorage", image="app:v2")
    await watching.assert_runs(2, "statefulset/vmstorage")


@pytest.mark.parametrize("end", ["cancel", "terminate"])
async def test_images_that_land_as_their_rollout_ends_are_not_rolled(cluster, temporal, watching, proxy, end):
    await asyncio.gather(watching.worker(kubeconfig=proxy.kubeconfig), cluster.make_set("cache", 2, labels=AUTO))
    held = proxy.hold("PATCH", "statefulsets/cache")
    run = await start(cluster, temporal, watching.task_queue, images={"main": "app:v2"})
    await held.hit()
    # A terminated rollout cannot wait for its patch, so the watcher must not look before that has landed.
    lease = proxy.hold("GET", "leases/", times=1000)
    await getattr(run.handle, end)()
    held.lift()
    await until(lambda: held.hits[0].status)
    lease.lift()
    await watching.settled()
    await watching.caught_up()
    await watching.assert_runs(0)
    assert (await cluster.template_image(), (await cluster.audit()).only("cache").removed) == ("app:v2", [])
