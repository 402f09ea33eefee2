"""The promises hold when the worker dies, a request is late, a watch is silent, or the workflow continues as new."""

from asyncio import gather

import pytest

from tests.support.waiting import until


async def test_sigkill_in_a_wait_in_a_delay_in_a_pause_and_right_after_a_removal(
    cluster, start_worker, roll_own, proxy
):
    names = ("waiting", "delayed", "paused", "removing")
    worker, *_ = await gather(start_worker(kubeconfig=proxy.kubeconfig), *(cluster.make_set(n, 3) for n in names))
    await gather(*(cluster.set_image(name, "app:v2", hold_boot=name == "waiting") for name in names))
    spec = {"maintenance": [0], "delay": "2s"}
    waiting = await roll_own(name="waiting", **spec)
    delayed = await roll_own(name="delayed", maintenance=[0], delay="1h")
    paused = await roll_own(name="paused", paused=True, **spec)
    await gather(cluster.wait_pod("waiting-2", "unready"), delayed.until(reason="Delay"), paused.until(total=3))
    await delayed.signal("configure", {"delay": "8s"})
    held = proxy.hold("POST", "/removing-2/eviction")
    removing = await roll_own(name="removing", **spec)
    await held.hit()

    worker.kill()
    held.lift()
    await gather(cluster.let_boot("waiting-2"), cluster.wait_pod("removing-2", image="app:v2"))
    await worker.start()
    await cluster.let_boot("waiting-1")
    await paused.until(phase="Paused")
    resumed = await cluster.mark()
    await paused.signal("resume")
    await gather(*(run.ends("CompletedWithSkips", updated=2) for run in (waiting, delayed, paused, removing)))

    audit = await cluster.audit()
    audit.only("paused").assert_nothing_removed(end=resumed)
    for name in names:
        assert audit.only(name).removed == [f"{name}-2", f"{name}-1"]
        audit.only(name).assert_max_unavailable(1)
        audit.only(name).assert_delay(8 if name == "delayed" else 2)


async def test_a_delete_that_arrives_late_spares_the_replacement(cluster, start_worker, roll_own, proxy):
    await gather(cluster.make_set("cache", 1), start_worker(kubeconfig=proxy.kubeconfig))
    held = proxy.hold("DELETE", "/pods/cache-0")
    run = await roll_own(images={"main": "app:v2"}, removal="delete")
    late = await held.hit()
    await cluster.delete("pods", "cache-0")
    await cluster.wait_pod("cache-0", image="app:v2")
    held.lift()
    assert await until(lambda: late.status) == 409
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["cache-0"]


async def test_a_watch_that_passes_no_event_does_not_stop_the_rollout(cluster, start_worker, roll_own, proxy):
    await gather(cluster.make_set("cache", 1), start_worker(kubeconfig=proxy.kubeconfig))
    await cluster.set_image("cache", "app:v2", hold_boot=True)
    run = await roll_own()
    await cluster.wait_pod("cache-0", "unready")
    await run.until(updated=1, available=0)
    silence = proxy.swallow_events("/pods")
    await cluster.let_boot("cache-0")
    await run.ends("Completed")
    assert silence.hits


@pytest.mark.short_history
async def test_continue_as_new_carries_the_delay_the_maintenance_and_the_pause(cluster, roll):
    await cluster.make_set("cache", 4)
    run = await roll(restart=True, paused=True)

    async def run_id():
        return (await run.handle.describe()).run_id

    await run.signal("add_maintenance", 1)
    await run.signal("configure", {"delay": "2s"})
    await run.signal("pause", "a look")
    paused_in = await run_id()
    while await run_id() == paused_in:
        await run.signal("add_maintenance", 1)
        await run.until("a look", phase="Paused", pendingSignals=0)
    await run.until("a look", phase="Paused", skipped=["cache-1"])
    resumed_in, resumed = await run_id(), await cluster.mark()
    await run.signal("resume")
    await run.ends("CompletedWithSkips", replaced=3)

    assert await run_id() != resumed_in
    audit = await cluster.audit()
    assert audit.removed == ["cache-3", "cache-2", "cache-0"]
    audit.assert_nothing_removed(end=resumed)
    audit.assert_max_unavailable(1, delay=2)
    audit.assert_delay(2)
