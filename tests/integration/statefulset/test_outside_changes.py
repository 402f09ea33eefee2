"""Others delete, scale and drain while a rollout runs, and Kubernetes has bad moments."""

import json
from asyncio import gather

import pytest

from tests.support.waiting import until

GROUP = {"labels": {"steadyroll/group": "zones"}}
RECORD = "steadyroll/record"


async def zones(cluster, replicas):
    await gather(*(cluster.make_set(name, replicas, **GROUP) for name in "ab"))
    await gather(*(cluster.set_image(name, "app:v2") for name in "ab"))


async def test_a_zone_that_is_deleted_with_its_pods_orphaned_holds_the_other_until_it_is_back(cluster, roll):
    await zones(cluster, 2)
    await cluster.hold_stop("a-1")
    run = await roll(group="zones")
    await cluster.wait_pod("a-1", "terminating")
    await cluster.kubectl("delete", "statefulset", "a", "--cascade=orphan")
    await run.until("StatefulSet a of group zones has been deleted", phase="Blocked")
    assert (await cluster.audit()).removed == ["a-1"]
    await cluster.let_stop("a-1")
    await cluster.make_set("a", 2, image="app:v2", wait=False, **GROUP)
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["a-1", "a-0", "b-1", "b-0"]


async def test_a_surplus_pod_that_is_still_terminating_holds_the_other_zone(cluster, roll):
    await zones(cluster, 2)
    await cluster.hold_stop("b-1")
    await cluster.scale("b", 1)
    run = await roll(name="a")
    await run.until("b-1 is terminating in a scale-down", reason="OtherSetUnavailable")
    assert (await cluster.audit()).removed == ["b-1"]
    await cluster.let_stop("b-1")
    await run.ends("Completed")


async def test_a_setting_that_cannot_be_used_holds_the_rollout_wherever_it_stands(cluster, roll):
    await zones(cluster, 2)
    await cluster.annotate("b", {"steadyroll/spec": "{maintenance: [a-1], dealy: 1s}"})
    await cluster.annotate("a", {"steadyroll/maintenance": "13"})
    run = await roll(name="a")
    await run.until("dealy", reason="UnreadableSetting")
    await cluster.annotate("b", {"steadyroll/spec": "{maintenance: [a-1]}"})
    await run.until("no pod a-13", reason="UnreadableSetting")
    assert (await cluster.audit()).removed == []
    await cluster.annotate("a", {"steadyroll/maintenance": None})
    await run.ends("CompletedWithSkips", skipped=["a-1"])


async def test_a_replacement_that_is_scaled_away_and_back_serves_the_whole_delay(cluster, roll):
    await cluster.make_set("cache", 2, boot=2)
    run = await roll(images={"main": "app:v2"}, delay="4s")
    await run.until(reason="Delay")
    await cluster.scale("cache", 1)
    await run.until(total=1)
    await cluster.scale("cache", 2)
    await run.ends("Completed")
    events = (await cluster.audit()).events
    ready = max(each.at for each in events if (each.pod, each.state) == ("cache-1", "ready"))
    assert min(each.at for each in events if (each.pod, each.state) == ("cache-0", "terminating")) >= ready + 4


async def test_a_replacement_that_keeps_failing_stalls(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:hang")
    run = await roll(readyTimeout="3s")

    async def fails_until_stalled():
        await cluster.wait_pod("cache-1", "unready", image="app:hang")
        await cluster.api.patch(cluster.path("pods", "cache-1/status"), {"status": {"phase": "Failed"}})
        return (await run.progress())["phase"] == "Stalled"

    await until(fails_until_stalled, timeout=30, interval=1)


@pytest.mark.parametrize("policy", ["Parallel", "OrderedReady"])
async def test_a_rollback_restores_a_pod_that_was_drained_below_the_partition(cluster, roll, policy):
    await cluster.make_set("cache", 3, strategy="RollingUpdate", partition=2, policy=policy)
    run = await roll(images={"main": "app:crash"}, onStall="rollback")
    await cluster.wait_pod("cache-2", "unready", image="app:crash")
    await cluster.delete("pods", "cache-0")
    await cluster.wait_pod("cache-0", "unready", image="app:crash")
    assert any("lifts its partition" in each for each in (await run.progress())["warnings"])
    await run.signal("configure", {"readyTimeout": "1s"})
    await run.ends("RolledBack")
    await cluster.wait_ready(image="app:v1")
    (await cluster.audit()).assert_never_removed("cache-1")


async def test_a_bad_pod_from_a_scale_up_sets_off_the_rollback(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:crash")
    await cluster.scale("cache", 3)
    await (await roll(onStall="rollback", readyTimeout="2s")).ends("RolledBack")
    await cluster.wait_ready(image="app:v1")
    assert (await cluster.audit()).removed == ["cache-2"]


async def test_a_pod_that_is_stuck_terminating_in_maintenance_is_a_skip(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.hold_stop("cache-1")
    run = await roll(images={"main": "app:v2"})
    await cluster.wait_pod("cache-1", "terminating")
    await run.signal("add_maintenance", 1)
    await run.ends("CompletedWithSkips", "cache-1", skipped=["cache-1"])


async def test_a_cancel_creates_the_owed_pod_though_the_api_server_is_busy(cluster, start_worker, roll_own, proxy):
    await gather(start_worker(kubeconfig=proxy.kubeconfig), cluster.make_set("cache", 2, policy="OrderedReady"))
    await gather(cluster.drain("cache-0"), cluster.hold_stop("cache-1"))
    run = await roll_own(images={"main": "app:v2"}, maintenance=[0])
    await run.until(inFlight=["cache-1"], available=0, pendingSignals=0)
    await cluster.wait_pod("cache-1", "terminating")
    reads = proxy.answer("GET", "statefulsets/cache$", 429, times=4, headers={"Retry-After": "1"})
    creations = proxy.answer("POST", "/pods$", 429, times=7)
    await run.handle.cancel()
    await run.until(reason="CreatingPod")
    await cluster.let_stop("cache-1")
    await run.ends("Cancelled")
    await cluster.wait_pod("cache-1", image="app:v2")
    assert (len(reads.hits), len(creations.hits)) == (4, 7)


async def test_paused_does_not_wait_for_a_patch_that_was_never_sent(cluster, start_worker, roll_own, proxy):
    await gather(start_worker(kubeconfig=proxy.kubeconfig), cluster.make_set("cache", 1))
    await (await roll_own(images={"main": "app:v2"})).ends("Completed")
    failing = proxy.answer("GET", "controllerrevisions/", 503)
    run = await roll_own(undo=True)
    await failing.hit()
    await run.signal("pause")
    assert (await run.until(pendingSignals=0))["phase"] == "Paused"


async def test_a_record_from_a_later_release_is_neither_dropped_nor_acted_on(cluster, roll):
    await cluster.make_set("cache", 1)
    await (await roll()).ends("Completed")
    name = "steadyroll-statefulset-cache"
    record = json.loads((await cluster.get("leases", name))["metadata"]["annotations"][RECORD])
    record["sets"]["cache"]["drained"] = ["cache-0"]
    await cluster.annotate(name, {RECORD: json.dumps(record)}, "leases")
    before = await cluster.get("leases", name)
    run = await roll(restart=True)
    await run.until(phase="Blocked", reason="WorkerTooOld")
    await run.handle.cancel()
    await run.ends("Cancelled")
    assert ((await cluster.audit()).removed, await cluster.get("leases", name)) == ([], before)
