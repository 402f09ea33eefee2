"""`pauseAfter` and `last`."""

import pytest


async def test_replicas_go_first_then_a_look_then_the_primary(cluster, roll):
    await cluster.make_set("cache", 3)
    run = await roll(images={"main": "app:v2"}, last=[1], pauseAfter=[2])

    await run.until(phase="Paused", reason="Checkpoint", updated=2, available=3)
    assert (await cluster.audit()).removed == ["cache-2", "cache-0"]
    await run.signal("resume")

    await run.ends("Completed")
    audit = await cluster.audit()
    assert audit.removed == ["cache-2", "cache-0", "cache-1"]
    audit.assert_max_unavailable(1)


async def test_a_wide_budget_overshoots_no_checkpoint_and_none_follows_the_last_pod(cluster, roll):
    await cluster.make_set("cache", 5)
    run = await roll(images={"main": "app:v2"}, maxUnavailable=5, pauseAfter=[1, "50%", "100%"])

    for count in (1, 3):
        await run.until(reason="Checkpoint", replaced=count)
        assert len((await cluster.audit()).removed) == count
        await run.signal("resume")
    await run.ends("Completed")


@pytest.mark.short_history
async def test_a_checkpoint_fires_once_across_a_kill_and_continue_as_new(cluster, start_worker, roll_own):
    await cluster.make_set("cache", 3)
    worker = await start_worker()
    run = await roll_own(images={"main": "app:v2"}, pauseAfter=[1])
    await run.until(reason="Checkpoint")
    paused_in = (await run.handle.describe()).run_id

    # Signals that change nothing, to fill the history while it is paused.
    while (await run.handle.describe()).run_id == paused_in:
        await run.signal("configure", {"delay": 0})
        await run.until(reason="Checkpoint", pendingSignals=0)
    await run.until(reason="Checkpoint")
    assert (await cluster.audit()).removed == ["cache-2"]

    worker.kill()
    await run.signal("resume")
    resumed_in = (await run.handle.describe()).run_id
    await worker.start()
    await run.ends("Completed")
    assert (await run.handle.describe()).run_id != resumed_in
    assert (await cluster.audit()).removed == ["cache-2", "cache-1", "cache-0"]


async def test_a_bad_checkpoint_fails_before_anything_is_written(cluster, roll):
    before = await cluster.make_set("cache", 1, strategy="RollingUpdate")
    for field, value in [("pauseAfter", 0), ("pauseAfter", "120%"), ("pauseAfter", "half"), ("last", 7)]:
        await (await roll(images={"main": "app:v2"}, **{field: [value]})).ends("Failed", field, reason="InvalidInput")
    assert (await cluster.get("statefulsets", "cache"))["spec"] == before["spec"]
    assert (await cluster.audit()).removed == []
