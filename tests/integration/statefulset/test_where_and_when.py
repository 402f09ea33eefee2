"""Zones within a set, chosen pods, time windows and a schedule."""

import re
import shlex
from datetime import UTC, datetime, timedelta

from steadyroll.sandbox.behaviour import ZONE_LABEL
from tests.support.rollouts import Run
from tests.support.waiting import until
from tests.support.worker import ROOT


def window(opens):
    return f"{opens:%a %H:%M}-{opens + timedelta(hours=1):%H:%M} UTC"


async def test_zones_are_read_from_the_nodes_and_a_replacement_may_land_in_another(cluster, roll):
    await cluster.make_set("cache", 6, zones="a,b,c")
    # Each replacement is scheduled one zone further, and the first not at all for now.
    template = {"metadata": {"annotations": {"sandbox.steadyroll/zones": "b,c,a"}}}
    await cluster.patch("statefulsets", "cache", {"spec": {"template": template}})
    await cluster.set_image("cache", "app:v2")
    await cluster.hold_stop("cache-3")
    run = await roll(zoneLabel=ZONE_LABEL, maxUnavailable="100%")
    await cluster.wait_pod("cache-3", "terminating")
    await cluster.drain("cache-3")
    await cluster.let_stop("cache-3")
    await cluster.wait_pod("cache-0", image="app:v2")
    await cluster.wait_pod("cache-3", "unready", image="app:v2")
    progress = await run.until(reason="WaitingForPod", inFlight=["cache-3"])
    assert 3 in next(each["ordinals"] for each in progress["zones"] if each["name"] == "a")
    assert sorted((await cluster.audit()).removed) == ["cache-0", "cache-3"]
    await cluster.undrain("cache-3")

    progress = await run.ends("Completed", change="main: app:v1 -> app:v2; annotations sandbox.steadyroll/zones")
    assert {each["name"]: each["ordinals"] for each in progress["zones"]} == {"a": [2, 5], "b": [0, 3], "c": [1, 4]}
    audit = (await cluster.audit()).by_zone(cluster.nodes())
    assert [each.event.owner for each in audit.removals] == [f"sandbox-{zone}" for zone in "aabbcc"]
    # Both pods of a zone go in one step, so only the first of each finds the rest of the set up.
    assert all(other.state == "ready" for each in audit.removals[::2] for other in each.others)


async def test_only_the_chosen_pods_go_under_rolling_update(cluster, roll):
    await cluster.make_set("cache", 4, strategy="RollingUpdate")
    await (await roll(restart=True, only=[0, 2])).ends("Completed", replaced=2)
    assert (await cluster.strategy())["type"] == "RollingUpdate"
    await (await roll(images={"main": "app:v2"}, only=[1])).ends("CompletedWithSkips", "cache-0, cache-2 and cache-3")
    assert (await cluster.observed("statefulsets", "cache"))["spec"]["updateStrategy"]["type"] == "OnDelete"
    audit = await cluster.audit()
    assert audit.removed == ["cache-2", "cache-0", "cache-1"]
    audit.assert_max_unavailable(1)


async def test_a_closed_window_is_one_timer_until_it_opens(cluster, roll):
    """Windows have whole minutes, so the planner's tests see one open. A delay's tests see the same timer fire."""
    await cluster.make_set("cache", 1)
    opens = (datetime.now(UTC) + timedelta(days=2)).replace(second=0, microsecond=0)
    run = await roll(restart=True, windows=[window(opens)])
    await run.until(phase="Rolling", reason="OutsideWindow")

    async def timers():
        return [each for each in await run.events() if each.HasField("timer_started_event_attributes")]

    [timer] = await until(timers)
    length = timer.timer_started_event_attributes.start_to_fire_timeout.ToTimedelta()
    assert opens <= timer.event_time.ToDatetime(UTC) + length < opens + timedelta(minutes=1)
    assert (await cluster.audit()).removed == []
    await run.signal("configure", {"windows": [window(datetime.now(UTC))]})
    await run.ends("Completed", replaced=1)


async def test_the_weekly_restart_of_the_manual_and_one_that_meets_an_open_rollout(cluster, temporal, worker, roll):
    closed = window(datetime.now(UTC) + timedelta(days=2))
    await cluster.make_set("cache", 2)
    recipe = re.search(r"(?s)```sh\n(temporal schedule create.*?)```", (ROOT / "docs/windows.md").read_text())[1]
    recipe = re.sub(r"Tue-Thu [^\"]*", closed, recipe.replace("\\\n", "")).replace("default", cluster.namespace)
    recipe = recipe.replace("restart-cache", cluster.namespace).replace("steadyroll", worker.task_queue)
    await cluster.run(*shlex.split(recipe))
    schedule = temporal.get_schedule_handle(cluster.namespace)

    async def triggered(number):
        await schedule.trigger()

        async def started():
            return (await schedule.describe()).info.recent_actions[number:]

        action = (await until(started))[0].action
        return Run(temporal.get_workflow_handle(action.workflow_id, run_id=action.first_execution_run_id))

    try:
        own = await roll(restart=True, paused=True)
        await own.until(phase="Paused", pendingSignals=0)
        await (await triggered(0)).ends("Failed", reason="LeaseHeld")
        assert (await cluster.audit()).removed == []
        await own.signal("resume")
        await own.ends("Completed", replaced=2)

        weekly = await triggered(1)
        await weekly.until(reason="OutsideWindow")
        await weekly.signal("configure", {"windows": []})
        await weekly.ends("Completed", replaced=2)
    finally:
        await schedule.delete()
    audit = await cluster.audit()
    assert audit.removed == ["cache-1", "cache-0"] * 2
    audit.assert_max_unavailable(1)
