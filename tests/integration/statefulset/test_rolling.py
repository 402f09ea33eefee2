"""A healthy set: the order, the budget, the delay, and what counts as one of its pods."""

from asyncio import gather

from tests.support import manifests
from tests.support.waiting import until


async def test_the_label_sets_a_delay_which_is_a_temporal_timer(cluster, roll):
    await cluster.make_set("cache", 3, labels={"rollout-delay": "2s"})
    await cluster.set_image("cache", "app:v2")
    run = await roll()
    result = await run.ends("Completed", total=3, updated=3, available=3, inFlight=[], skipped=[])

    audit = await cluster.audit()
    assert audit.removed == ["cache-2", "cache-1", "cache-0"]
    audit.assert_max_unavailable(1, delay=2)
    audit.assert_delay(2)
    assert set((await cluster.images()).values()) == {"app:v2"}
    assert "delay" in [event.user_metadata.summary.data.decode().strip('"') for event in await run.events()]
    assert await run.fired_timers() > 0
    assert await run.progress() == result, "a closed workflow still answers the query"


async def test_an_invalid_delay_label_means_no_delay_and_a_warning(cluster, roll):
    await cluster.make_set("cache", 2, labels={"rollout-delay": "soon"})
    run = await roll(images={"main": "app:v2"}, order="ascending")
    result = await run.ends("Completed")
    assert any("rollout-delay" in warning for warning in result["warnings"])
    assert await run.fired_timers() == 0
    assert (await cluster.audit()).removed == ["cache-0", "cache-1"]


async def test_the_budget_is_a_sliding_window(cluster, roll):
    await cluster.make_set("cache", 4, annotations={"rollout-max-unavailable": "50%"})
    await cluster.set_image("cache", "app:v2", hold_boot=True)
    run = await roll()
    await cluster.wait_pod("cache-3", "unready")
    for pod in ("cache-2", "cache-1", "cache-0", "cache-3"):
        await cluster.let_boot(pod)
    await run.ends("Completed")

    audit = await cluster.audit()
    audit.assert_max_unavailable(2)
    audit.assert_no_pod_removed_twice()


async def test_the_delay_spaces_removals_that_the_budget_would_allow_together(cluster, roll):
    await cluster.make_set("cache", 3)
    await (await roll(images={"main": "app:v2"}, maxUnavailable=3, delay="1s")).ends("Completed", updated=3)
    (await cluster.audit()).assert_spacing(1)


async def test_min_ready_seconds_passes_before_the_next_removal(cluster, roll):
    await cluster.make_set("cache", 2, min_ready_seconds=2)
    await (await roll(images={"main": "app:v2"})).ends("Completed")
    (await cluster.audit()).assert_delay(2)


async def test_a_stopping_pod_that_says_ready_is_down(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.hold_stop("cache-1")
    run = await roll(restart=True)
    await cluster.wait_pod("cache-1", "terminating")
    await run.signal("resume")  # makes it plan again
    await run.until(reason="WaitingForPod", inFlight=["cache-1"], available=1, updated=0, pendingSignals=0)
    await cluster.let_stop("cache-1")
    await run.ends("Completed")
    (await cluster.audit()).assert_max_unavailable(1)


async def test_restart_replaces_each_pod_once_the_crashing_one_first_and_edits_nothing(cluster, roll):
    before = await cluster.make_set("cache", 3)
    await (await roll()).ends("Completed", "restart", reason="NothingToDo")
    await cluster.break_pod("cache-1", "crash")
    await (await roll(restart=True)).ends("Completed")

    assert (await cluster.audit()).removed == ["cache-1", "cache-2", "cache-0"]
    after = await cluster.get("statefulsets", "cache")
    assert after["spec"] == before["spec"]
    assert after["metadata"].get("annotations") == before["metadata"].get("annotations")


async def test_foreign_pods_that_match_the_selector_are_neither_counted_nor_removed(cluster, roll):
    await cluster.make_set("cache", 2)
    template = manifests.pod_template("cache", image="app:hang", labels={"role": "other"})
    spec = {"replicas": 1, "selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}
    await cluster.api.create(cluster.path("deployments"), {"metadata": {"name": "cache"}, "spec": spec})
    await cluster.api.create(cluster.path("statefulsets"), {"metadata": {"name": "cache-1"}, "spec": spec})
    await until(lambda: len(cluster.recorder.pods) == 4)

    await (await roll(images={"main": "app:v2"})).ends("Completed", total=2)
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]


async def test_pods_that_an_autoscaler_adds_are_waited_for_and_not_replaced(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:v2", hold_boot=True)
    run = await roll()
    await cluster.wait_pod("cache-1", "unready")
    await cluster.scale("cache", 4)
    await run.until(total=4)
    await cluster.let_boot("cache-1")
    await run.until("cache-2", reason="PodUnavailable")
    for pod in ("cache-2", "cache-3", "cache-0"):
        await cluster.let_boot(pod)
    await run.ends("Completed", updated=4)

    audit = await cluster.audit()
    assert audit.removed == ["cache-1", "cache-0"]
    audit.assert_max_unavailable(1)
    assert (await cluster.get("statefulsets", "cache"))["spec"]["replicas"] == 4


async def test_a_template_that_changes_midway_is_followed(cluster, roll):
    await cluster.make_set("cache", 2)
    run = await roll(images={"main": "app:v2"}, delay="1h")
    await run.until(reason="Delay")
    await cluster.set_image("cache", "app:v3")
    await run.signal("configure", {"delay": 0})
    result = await run.ends("Completed")

    assert any("target moved" in warning for warning in result["warnings"])
    assert set((await cluster.images()).values()) == {"app:v3"}
    (await cluster.audit()).assert_max_unavailable(1)


async def test_a_set_that_is_created_anew_ends_the_rollout(cluster, roll):
    await cluster.make_set("cache", 1)
    run = await roll(restart=True, paused=True)
    await run.until(phase="Paused", total=1)
    await cluster.delete("statefulsets", "cache")
    await cluster.make_set("cache", 1, wait=False)
    assert (await run.ends("Failed"))["reason"] in ("UidMismatch", "NotFound")


async def test_a_set_with_no_replicas_or_no_status_yet_has_nothing_to_do(cluster, roll):
    async def case(name, replicas):
        await cluster.api.create(cluster.path("statefulsets"), manifests.statefulset(name, replicas))
        await (await roll(name=name)).ends("Completed", "restart", reason="NothingToDo")

    await gather(case("empty", 0), case("new", 2))
    assert (await cluster.audit()).removed == []
