"""`onStall: rollback`, and `undo`."""

import pytest
from temporalio.client import WorkflowExecutionStatus

ZONES = {"steadyroll/group": "zones"}


async def result_of(roll, **spec):
    return await (await roll(**spec)).result()


async def stall(run, cluster, pod, image="app:crash"):
    """Time a replacement out. The timeout is short only from here on, so that a slow machine stalls no earlier pod."""
    await cluster.wait_pod(pod, "unready", image=image)
    await run.signal("configure", {"readyTimeout": "1s"})


async def rolling_back(cluster, roll):
    """A rollback that has restored the template, and stays open until cache-1 is undrained."""
    await cluster.make_set("cache", 2)
    run = await roll(images={"main": "app:crash"}, onStall="rollback")
    await cluster.wait_pod("cache-1", "unready", image="app:crash")
    await cluster.drain("cache-1")
    await stall(run, cluster, "cache-1")
    await cluster.wait_pod("cache-1", "unready", image="app:v1")
    return run


async def test_a_rollback_replaces_only_what_differs_the_broken_pod_first(cluster, roll):
    before = await cluster.make_set("cache", 3, strategy="RollingUpdate", policy="OrderedReady")
    # cache-2 is left on one release, and cache-1 crashes on the next.
    first = await roll(images={"main": "app:v2"}, pauseAfter=[1])
    await first.until(reason="Checkpoint")
    await first.handle.cancel()
    await first.result()
    mark = await cluster.mark()
    run = await roll(images={"main": "app:crash"}, onStall="rollback", last=[2])
    await stall(run, cluster, "cache-1")

    await run.ends("RolledBack", "cache-1")
    assert (await run.handle.describe()).status is WorkflowExecutionStatus.FAILED
    after = await cluster.wait_ready(image="app:v1")
    assert after["spec"] == before["spec"]
    audit = (await cluster.audit()).since(mark)
    assert audit.removed == ["cache-1", "cache-1", "cache-2"]
    audit.assert_max_unavailable(1)


async def test_a_fix_that_is_pushed_during_a_rollback_stays(cluster, roll):
    run = await rolling_back(cluster, roll)
    await cluster.set_image("cache", "app:fix")
    await cluster.wait_pod("cache-1", "unready", image="app:fix")
    # Even when the fix stalls too.
    await run.until(phase="Stalled")
    await cluster.undrain("cache-1")

    await run.ends("Completed")
    await cluster.wait_ready(image="app:fix")


async def test_a_fix_that_lands_just_before_the_restoring_patch_stays(cluster, proxy, start_worker, roll_own):
    await cluster.make_set("cache", 1)
    await cluster.set_image("cache", "app:crash")
    await start_worker(kubeconfig=proxy.kubeconfig)
    restore = proxy.hold("PATCH", "/statefulsets/cache")
    run = await roll_own(onStall="rollback")
    await stall(run, cluster, "cache-0")
    await restore.hit()
    await cluster.set_image("cache", "app:fix")
    restore.lift()

    await run.ends("Completed")
    assert await cluster.template_image() == "app:fix"
    await cluster.wait_ready(image="app:fix")


async def test_gitops_putting_the_bad_template_back_ends_the_rollout(cluster, roll):
    run = await rolling_back(cluster, roll)
    await cluster.kubectl("set", "image", "statefulset/cache", "main=app:crash", "--field-manager=argocd-controller")

    await run.ends("Failed", "argocd-controller", reason="ChangeReverted")
    assert await cluster.template_image() == "app:crash"
    (await cluster.audit()).assert_never_removed("cache-0")


async def test_a_stalled_restart_does_not_go_back_to_the_release_before(cluster, roll):
    await cluster.make_set("cache", 1)
    await result_of(roll, images={"main": "app:v2"})
    await cluster.drain("cache-0")
    run = await roll(restart=True, onStall="rollback", readyTimeout="1s")

    await run.ends("Failed", reason="NoFormerRevision")
    assert await cluster.template_image() == "app:v2"


async def test_going_back_in_a_group_spares_a_set_that_the_last_rollout_did_not_change(cluster, roll):
    for zone in ("zone-a", "zone-b"):
        await cluster.make_set(zone, 1, labels=ZONES)
    await result_of(roll, group="zones", images={"main": "app:v2"})
    mark = await cluster.mark()

    await cluster.set_image("zone-a", "app:crash")
    run = await roll(group="zones", onStall="rollback")
    await stall(run, cluster, "zone-a-0")
    await run.ends("RolledBack")
    assert [await cluster.template_image(zone) for zone in ("zone-a", "zone-b")] == ["app:v2", "app:v2"]

    await cluster.set_image("zone-a", "app:v3")
    await result_of(roll, group="zones")
    assert (await result_of(roll, group="zones", undo=True))["phase"] == "Completed"
    assert [await cluster.template_image(zone) for zone in ("zone-a", "zone-b")] == ["app:v2", "app:v2"]
    (await cluster.audit()).since(mark).assert_never_removed("zone-b-0")


async def test_undo_restores_the_whole_template_once(cluster, roll):
    before = await cluster.make_set("cache", 2)
    await cluster.kubectl("set", "env", "statefulset/cache", "ADDED=1")
    await result_of(roll, images={"main": "app:v2"})

    assert (await result_of(roll, undo=True))["phase"] == "Completed"
    assert (await cluster.wait_ready(image="app:v1"))["spec"] == before["spec"]

    # A retried job must not bring the bad release back.
    assert (await result_of(roll, undo=True))["reason"] == "NoFormerRevision"
    audit = await cluster.audit()
    assert audit.removed == ["cache-1", "cache-0"] * 2
    audit.assert_max_unavailable(1)


async def test_undo_after_a_cancelled_canary_replaces_it_alone_and_hands_the_set_back(cluster, roll):
    before = await cluster.make_set("cache", 3, strategy="RollingUpdate", policy="OrderedReady")
    run = await roll(images={"main": "app:v2"}, pauseAfter=[1])
    await run.until(reason="Checkpoint")
    await run.handle.cancel()
    await run.result()

    assert (await result_of(roll, undo=True))["phase"] == "Completed"
    assert (await cluster.wait_ready(image="app:v1"))["spec"] == before["spec"]
    assert (await cluster.audit()).removed == ["cache-2", "cache-2"]


@pytest.mark.parametrize(("image", "replaced"), [("app:v2", ["cache-1", "cache-0"]), ("app:crash", ["cache-1"])])
async def test_undo_after_a_native_rollout_finished_or_stuck(cluster, roll, image, replaced):
    before = await cluster.make_set("cache", 2, strategy="RollingUpdate", policy="OrderedReady")
    await cluster.set_image("cache", image)
    await cluster.wait_pod(replaced[-1], "unready" if image == "app:crash" else "ready", image=image)
    mark = await cluster.mark()

    assert (await result_of(roll, undo=True))["phase"] == "Completed"
    assert (await cluster.wait_ready(image="app:v1"))["spec"] == before["spec"]
    assert (await cluster.audit()).since(mark).removed == replaced


async def test_undo_of_a_group_that_is_half_done_restores_every_template(cluster, roll):
    for zone in ("zone-a", "zone-b"):
        await cluster.make_set(zone, 2, labels=ZONES, strategy="RollingUpdate")
    run = await roll(group="zones", images={"main": "app:v2"}, pauseAfter=["set"])
    await run.until(reason="Checkpoint")
    await run.handle.cancel()
    await run.result()

    assert (await result_of(roll, group="zones", undo=True))["phase"] == "Completed"
    for zone in ("zone-a", "zone-b"):
        assert (await cluster.wait_ready(zone, image="app:v1"))["spec"]["updateStrategy"]["type"] == "RollingUpdate"
        assert await cluster.template_image(zone) == "app:v1"
    assert (await cluster.audit()).removed == ["zone-a-1", "zone-a-0"] * 2


async def test_undo_with_no_former_revision_fails_and_writes_nothing(cluster, roll):
    before = await cluster.make_set("cache", 1, strategy="RollingUpdate")
    await (await roll(undo=True)).ends("Failed", reason="NoFormerRevision")
    assert (await cluster.get("statefulsets", "cache"))["spec"] == before["spec"]
    assert (await cluster.audit()).removed == []


async def test_undo_to_a_revision_that_is_gone_says_so_and_removes_nothing(cluster, roll):
    before = await cluster.make_set("cache", 1)
    await result_of(roll, images={"main": "app:v2"})
    await cluster.delete("controllerrevisions", before["status"]["updateRevision"])
    mark = await cluster.mark()

    await (await roll(undo=True)).until("revisionHistoryLimit")
    assert await cluster.template_image() == "app:v2"
    assert (await cluster.audit()).since(mark).removed == []
