"""A handful of schedules, on the shared sandbox and so with no restart of its servers."""

import asyncio

import pytest

from tests.faults.chaos.batches import run_batches
from tests.faults.chaos.features import FEATURES, Features
from tests.faults.chaos.play import Play
from tests.faults.chaos.schedule import (
    DOINGS,
    FEATURE_DOINGS,
    HOOK_FAULTS,
    KINDS,
    LONG_WAITS,
    REQUEST_FAULTS,
    SERVER_FAULTS,
    WORKER_FAULTS,
    Batch,
    Blow,
    Incident,
    Schedule,
)
from tests.faults.chaos.stage import Stage


def schedule(kind, *incidents, replicas=3, delay=0, **features):
    policy = "OrderedReady" if kind == "created" else "Parallel"
    return Schedule(0, kind, replicas, 1, delay, "evict", policy, incidents, features=Features(**features))


def at_the_start(fault, *doings):
    return Incident(0, fault, 1, doings)


async def broken_promises(stage, schedule, change):
    """`await change(play)` makes the rollout differ from the schedule by which it is judged."""
    play, curtain = Play(stage, schedule), asyncio.Event()
    playing = asyncio.create_task(play.run(curtain))
    await play.is_set_up.wait()
    await change(play)
    curtain.set()
    await playing
    return {problem.partition(":")[0] for problem in play.problems}


@pytest.fixture
async def stage(sandbox):
    async with Stage.create(sandbox) as stage:
        yield stage


async def test_rollouts_keep_their_promises_under_faults(stage):
    schedules = (
        schedule("plain", at_the_start("lost reply to a removal", "maintenance"), delay=1),
        schedule("group", at_the_start("delayed removal", "deleted set", "terminate"), replicas=2),
        schedule("takeover", at_the_start("delayed removal", "pause"), checks=True, hooks=True, zones=True),
        schedule("created", at_the_start("lost reply to a removal", "cancel")),
        schedule("rollback", at_the_start("HTML 502", "reset")),
        schedule("partition", at_the_start("429")),
        schedule("churn", at_the_start("cut watch")),
        schedule("versions", at_the_start("lost reply to a write", "new version"), replicas=4),
    )
    blows, plays = (Blow(0, "frozen worker", 4), Blow(0, "killed worker", 0)), []

    problems = await run_batches(stage, [Batch(schedules, blows)], lambda play, _: plays.append(play))

    problems += ["\n".join([str(play.schedule), play.record, *play.problems]) for play in plays if play.problems]
    assert not problems, "\n\n".join(problems)
    # A rollout in waves is slow, so only `make chaos` has it.
    assert {play.schedule.kind for play in plays} == set(KINDS) - {"waves"}
    assert all(play.removals for play in plays)
    assert set(stage.hits) >= {"frozen worker", "lost reply to a removal", "delayed removal", "lost reply to a write"}


async def test_a_rollout_that_is_bolder_than_its_schedule_is_caught(stage):
    def given(**bolder):
        async def change(play):
            play.person.spec |= bolder

        return change

    of_set, of_versions = await asyncio.gather(
        broken_promises(stage, schedule("plain", delay=3600), given(maxUnavailable=3, delay=0)),
        broken_promises(stage, schedule("versions", replicas=4), given(maxUnavailablePerVersion=4)),
    )
    assert of_set == {"budget", "delay"}
    assert of_versions == {"budget"}


def test_three_hundred_seeds_cover_every_fault_feature_and_doing():
    batches = Batch.all_of(range(300), 20, servers=True)
    incidents = [(each.kind, incident) for batch in batches for each in batch.schedules for incident in each.incidents]

    assert batches[0] == Batch.of(range(20), servers=True)
    assert {blow.fault for batch in batches for blow in batch.blows} == {*WORKER_FAULTS, *SERVER_FAULTS}
    assert {incident.fault for _, incident in incidents} == {*REQUEST_FAULTS, *HOOK_FAULTS}
    assert {name for batch in batches for each in batch.schedules for name in each.feature_names} == set(FEATURES)
    assert {doing for _, incident in incidents for doing in incident.doings} >= {*FEATURE_DOINGS, *LONG_WAITS}
    for kind in KINDS:
        own = [incident for each, incident in incidents if each == kind]
        assert {doing for incident in own for doing in incident.doings} >= set(DOINGS[kind])
