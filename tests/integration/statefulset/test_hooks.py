"""A leader by selector, and hooks as child workflows. `tests/node` has the actions that need a container."""

import json

import pytest

from tests.support.storage_team import StorageTeam


@pytest.fixture
async def team(cluster, temporal):
    async with StorageTeam(cluster, temporal).working() as team:
        yield team


async def make_database(cluster, replicas, **spec):
    await cluster.make_set("cache", replicas, annotations={"steadyroll/spec": json.dumps(spec)})
    await cluster.label(f"cache-{replicas - 1}", {"role": "primary"}, "pods")
    await cluster.set_image("cache", "app:v2")


@pytest.mark.short_history
async def test_a_worker_that_is_killed_at_each_step_of_a_turn_loses_nothing(cluster, team, start_worker, roll_own):
    leader = {"selector": "role=primary", "stepDown": team.action}
    await make_database(cluster, 2, leader=leader, hooks={"before": team.action, "after": team.action})
    worker = await start_worker(team.flag)
    steps = ("stepDown cache-1", "before cache-1", "after cache-1")
    team.held.update(steps)
    run = await roll_own()
    for step in steps:
        await team.sees(step)
        assert (await cluster.audit()).removed == ["cache-0", "cache-1"][: 1 + step.startswith("after")]
        worker.kill()
        await team.release(step)
        await worker.start()

    await run.ends("Completed", leader="cache-0", afterOwed=[])
    assert team.log == ["before cache-0", "after cache-0", *steps]
    named = {"namespace": cluster.namespace, "set": "cache", "pod": "cache-1"}
    assert team.inputs[2] == {**named, "hook": "stepDown", "candidate": "cache-0"}
    (await cluster.audit()).assert_max_unavailable(1)


async def test_a_drained_pod_is_undrained_after_a_pause_a_terminate_and_a_cancel(cluster, team, start_worker, roll_own):
    await make_database(cluster, 2)
    await start_worker(team.flag)
    hooks, turn = (
        {"before": team.action, "after": team.action},
        ["before cache-1", "cancelled before cache-1", "after cache-1"],
    )
    team.held.add("before cache-1")

    run = await roll_own(hooks=hooks)
    await team.sees("before cache-1")
    await run.until(reason="RunningHook", afterOwed=["cache-1"])
    await run.signal("pause")
    await run.until(phase="Paused", afterOwed=[])
    assert team.log == turn

    await run.signal("resume")
    await team.sees("before cache-1", 2)
    await run.handle.cancel()
    await run.ends("Cancelled", afterOwed=[])
    assert team.log == turn * 2

    run = await roll_own(hooks=hooks)
    await team.sees("before cache-1", 3)
    await run.handle.terminate()
    # It is given no hooks, and finds `after` on the Lease.
    await (await roll_own(release=True)).ends("Completed", reason="Released")
    assert team.log == turn * 3
    assert (await cluster.audit()).removed == []


async def test_no_pod_is_drained_behind_a_budget_or_on_a_queue_that_is_not_listed(
    cluster, team, start_worker, roll_own, roll
):
    await make_database(cluster, 2)
    hooks = {"before": team.action, "after": team.action}
    await (await roll(hooks=hooks)).ends("Failed", "--hook-task-queues", reason="InvalidInput")

    await cluster.make_pdb("cache", maxUnavailable=0)
    await start_worker(team.flag)
    run = await roll_own(hooks=hooks)
    await run.until("PodDisruptionBudget cache", reason="DisruptionBudget")
    assert team.log == []

    team.failing.add("before cache-1")
    await cluster.patch("poddisruptionbudgets", "cache", {"spec": {"maxUnavailable": 1}})
    await run.until("did not complete")
    await team.sees("after cache-1")
    # The dry run has passed by now, and has removed nothing.
    assert (await cluster.audit()).removed == []
    team.failing.clear()
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]


async def test_a_leader_that_moves_midway_goes_last_and_two_hold_the_rollout(cluster, roll):
    await make_database(cluster, 3, leader={"selector": "role=primary"})
    run = await roll(pauseAfter=[1])
    await run.until(reason="Checkpoint", leader="cache-2")
    await cluster.label("cache-0", {"role": "primary"}, "pods")
    await run.signal("resume")
    await run.until("cache-0 and cache-2 each claim to lead", reason="NoLeader")
    await cluster.label("cache-2", {"role": None}, "pods")
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["cache-1", "cache-2", "cache-0"]
