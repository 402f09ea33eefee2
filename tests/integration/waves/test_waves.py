"""`WaveRollout` with one worker, where each set stands for a cluster."""

from asyncio import gather

import pytest
from temporalio.client import WorkflowExecutionStatus

from steadyroll.client import Rollouts
from tests.support.replay import new_replayer
from tests.support.waiting import until
from tests.support.waves import rows
from tests.support.workflows import runs_of

GROUP = {"steadyroll/group": "all"}


async def until_listed(temporal, run):
    listing = f"WorkflowId = '{run.handle.id}'"

    async def is_listed():
        return [each async for each in temporal.list_workflows(listing) if await each.memo_value("target", "")]

    await until(is_listed)


async def test_a_rollback_undoes_what_this_rollout_changed_and_nothing_else(cluster, waves, roll, child):
    names = ("had", "changed", "fixed", "sibling", "broken", "later")
    await gather(*(cluster.make_set(name, 1 + (name == "sibling")) for name in names))
    await (await roll(name="had", images={"main": "app:v2"})).ends("Completed")
    mark = await cluster.mark()
    broken = {"name": "broken", "images": {"main": "app:crash"}, "onStall": "rollback"}
    production = {"targets": [broken, {"name": "sibling", "pauseAfter": [1]}], "approve": True}
    run = await waves(["had", "changed", "fixed"], production, ["later"], onFailure="rollback")
    await run.until("Wave 2", phase="Paused", reason="AwaitingApproval")
    await cluster.set_image("fixed", "app:fix")
    await run.signal("resume", {"wave": 2})
    await cluster.wait_pod("broken-0", "unready", image="app:crash")
    await child("sibling").until(reason="Checkpoint")
    await cluster.hold_stop("broken-0")
    await child("broken").signal("configure", {"readyTimeout": "1s"})
    await cluster.wait_pod("broken-0", "terminating")
    await child("broken").signal("configure", {"readyTimeout": "1m"})
    await cluster.let_stop("broken-0")

    result = await run.ends("Failed", "statefulset/fixed. See each target", reason="RollbackIncomplete")
    assert "changed again" in rows(result)["fixed"]["message"]
    assert [name for name, row in rows(result).items() if row["undo"]] == ["changed", "fixed", "sibling"]
    templates = {name: await cluster.template_image(name) for name in names}
    assert templates == dict.fromkeys(names, "app:v1") | {"had": "app:v2", "fixed": "app:fix"}
    audit = (await cluster.audit()).since(mark)
    assert audit.removed[-2:] == ["sibling-1", "changed-0"]
    audit.assert_never_removed("had-0", "sibling-0", "later-0")
    assert audit.removed.count("fixed-0") == 1


async def test_a_sibling_that_is_cancelled_at_once_ends_on_its_former_template(cluster, waves):
    await gather(cluster.make_set("staging", 1), cluster.make_set("eu", 2, strategy="RollingUpdate"))
    run = await waves(["staging"], [{"name": "eu", "delay": "1h"}, "missing"], onFailure="rollback")
    await run.ends("RolledBack", "missing ended as Failed (NotFound)")
    await gather(cluster.wait_ready("staging", image="app:v1"), cluster.wait_ready("eu", image="app:v1"))
    assert [await cluster.template_image(name) for name in ("staging", "eu")] == ["app:v1"] * 2
    assert (await cluster.strategy("eu"))["type"] == "RollingUpdate"


async def test_a_skipped_pod_in_staging_keeps_production_as_it_is_unless_that_is_allowed(cluster, waves):
    await gather(cluster.make_set("staging", 2, strategy="RollingUpdate"), cluster.make_set("production", 1))
    plan = [{"name": "staging", "maintenance": [0]}], ["production"]
    await (await waves(*plan)).ends("Failed", "allowSkips", reason="TargetFailed")
    assert (await cluster.audit()).removed == ["staging-1"]
    assert await cluster.template_image("production") == "app:v1"

    await (await waves(*plan, allowSkips=True)).ends("CompletedWithSkips", "staging")
    assert (await cluster.audit()).removed == ["staging-1", "production-0"]


async def test_a_target_with_no_worker_or_an_open_rollout_is_named_and_left_alone(cluster, temporal, waves, roll):
    await gather(cluster.make_set("staging", 1), cluster.make_set("production", 1))
    await (await waves(["staging"], [])).ends("Failed", "wave 2: it has no target", reason="InvalidInput")
    later = await waves(["staging"], {"targets": ["production"], "approve": True})
    await later.until(reason="AwaitingApproval")
    # Under an ID of its own.
    other = await roll(name="production", paused=True)
    await other.until(phase="Paused")
    await until_listed(temporal, other)
    refused = await waves([{"name": "staging", "restart": True}], ["production", {"taskQueue": "typo", "name": "a"}])
    await later.signal("resume", {"wave": 2})
    await later.until(other.handle.id, phase="Blocked", reason="TargetBusy")
    result = await refused.ends("Failed", "task queue typo", reason="TargetNotReady")
    assert [row["reason"] for row in rows(result).values()] == ["", "TargetBusy", "NoWorker"]
    assert (await cluster.audit()).removed == ["staging-0"]

    await other.signal("resume")
    await other.ends("Completed")
    await later.ends("Completed", updated=2)


@pytest.mark.short_history
async def test_steering_reaches_children_that_have_continued_as_new(cluster, temporal, waves, child):
    names = ("free", "checkpoint", "held")
    await gather(cluster.make_set("staging", 1), *(cluster.make_set(n, 2, strategy="RollingUpdate") for n in names))
    production = [{"name": name, "delay": "1h", "pauseAfter": [1] * (name == "checkpoint")} for name in names]
    production[1]["delay"] = 0
    run = await waves({"targets": ["staging"], "soak": "1s"}, {"targets": production, "approve": True})
    await run.signal("resume", {"wave": 2})
    await run.until(reason="AwaitingApproval")
    for payload in (None, {"wave": 1}, {"wave": 3}):
        await run.signal("resume", payload)
    assert len((await run.until(reason="AwaitingApproval"))["warnings"]) == 3
    assert (await cluster.audit()).removed == ["staging-0"]

    await run.signal("resume", {"wave": 2})
    await run.until("checkpoint. It is Paused (Checkpoint)")
    await gather(child("free").until(reason="Delay"), child("held").until(reason="Delay"))
    await child("held").signal("pause", "mine")
    await run.signal("pause", "incident")
    await run.until("incident", phase="Paused")
    assert [(await child(name).progress())["phase"] for name in names] == ["Paused"] * 3
    await run.signal("resume", {"wave": 2})
    assert (await run.progress())["phase"] == "Paused"

    await run.signal("resume")
    await run.until(reason="RollingWave")
    assert [(await child(name).progress())["reason"] for name in names] == ["Delay", "Checkpoint", "Paused"]
    described = await child("free").handle.describe()
    assert described.run_id != described.raw_info.first_run_id
    histories = await runs_of(temporal, run.handle)
    assert len(histories) > 1
    for history in histories:
        await new_replayer().replay_workflow(history)

    await run.handle.terminate()
    for name in names:
        await child(name).ends("Cancelled")
        assert (await child(name).handle.describe()).status is WorkflowExecutionStatus.CANCELED
    assert sorted((await cluster.audit()).removed) == ["checkpoint-1", "free-1", "held-1", "staging-0"]


async def test_the_client_follows_the_pods_while_the_parents_history_stands_still(cluster, temporal, waves):
    await cluster.make_set("cache", 3)
    await gather(cluster.hold_stop("cache-2"), cluster.hold_stop("cache-0"))
    run = await waves(["cache"])

    async def counts(*expected):
        rollout = await Rollouts(temporal).by_id(run.handle.id)
        return rollout and ((now := await rollout.progress()).updated, now.total) == expected

    await until(lambda: counts(0, 3))
    before = len(await run.events())
    await cluster.let_stop("cache-2")
    await until(lambda: counts(2, 3))
    assert len(await run.events()) == before


async def test_a_rollback_of_a_canary_removes_no_pod_that_only_left_out(cluster, waves):
    await gather(cluster.make_set("a", 2, labels=GROUP), cluster.make_set("b", 1, labels=GROUP))
    canary = {"group": "all", "only": ["a-1"]}
    run = await waves([canary], {"targets": ["missing"], "approve": True}, onFailure="rollback", allowSkips=True)
    await run.until(reason="AwaitingApproval")
    await cluster.delete("pods", "a-0")
    await cluster.wait_ready("a", image="app:v2")
    mark = await cluster.mark()
    await run.signal("resume", {"wave": 2})
    await run.ends("RolledBack", "Pods were skipped in group/all")
    assert (await cluster.audit()).since(mark).removed == ["a-1"]
    assert [await cluster.template_image(name) for name in "ab"] == ["app:v1"] * 2


async def test_a_target_whose_group_has_an_open_rollout_is_named_before_the_first_wave(cluster, temporal, waves, roll):
    await gather(cluster.make_set("staging", 1), cluster.make_set("a", 1, labels=GROUP))
    other = await roll(group="all", restart=True, paused=True)
    await other.until(phase="Paused")
    await until_listed(temporal, other)
    result = await (await waves(["staging"], ["a"])).ends("Failed", "statefulset/a", reason="TargetNotReady")
    assert other.handle.id in rows(result)["a"]["message"]
    assert (await cluster.audit()).removed == []


async def test_an_unknown_time_zone_in_a_later_wave_starts_nothing(cluster, waves):
    await cluster.make_set("staging", 1)
    run = await waves(["staging"], [{"name": "eu", "windows": ["22:00-04:00 Europe/Berln"]}])
    await run.ends("Failed", "wave 2, target 1: windows: ", reason="InvalidInput")
    assert await cluster.template_image("staging") == "app:v1"
