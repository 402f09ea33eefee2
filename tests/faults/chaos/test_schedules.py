"""A handful of schedules, on the shared sandbox and so with no restart of its servers."""

import asyncio

import pytest

from tests.faults.chaos.batches import run_batches
from tests.faults.chaos.play import Play
from tests.faults.chaos.schedule import (
    DOINGS,
    KINDS,
    REQUEST_FAULTS,
    SERVER_FAULTS,
    WORKER_FAULTS,
    Batch,
    Blow,
    Incident,
    Schedule,
)
from tests.faults.chaos.stage import Stage


def schedule(kind, *incidents, replicas=3, delay=0):
    policy = "OrderedReady" if kind == "created" else "Parallel"
    return Schedule(0, kind, replicas, budget=1, delay=delay, removal="evict", policy=policy, incidents=incidents)


def at_the_start(fault, *doings):
    return Incident(0, fault, 1, doings)


@pytest.fixture
async def stage(sandbox):
    async with Stage.create(sandbox) as stage:
        yield stage


async def test_each_kind_of_rollout_keeps_its_promises_under_faults(stage):
    schedules = (
        schedule("plain", at_the_start("lost reply to a removal", "maintenance"), delay=1),
        schedule("group", at_the_start("delayed removal", "deleted set", "terminate"), replicas=2),
        schedule("takeover", at_the_start("delayed removal", "pause")),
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
    assert len(plays) == len(KINDS)
    assert all(play.removals for play in plays)
    assert set(stage.hits) >= {"frozen worker", "lost reply to a removal", "delayed removal", "lost reply to a write"}


async def test_a_rollout_that_is_bolder_than_its_schedule_is_caught(stage):
    async def broken_promises(schedule, **bolder):
        play, curtain = Play(stage, schedule), asyncio.Event()
        playing = asyncio.create_task(play.run(curtain))
        await play.is_set_up.wait()
        play.person.spec |= bolder
        curtain.set()
        await playing
        return {problem.partition(":")[0] for problem in play.problems}

    of_set, of_versions = await asyncio.gather(
        broken_promises(schedule("plain", delay=3600), maxUnavailable=3, delay=0),
        broken_promises(schedule("versions", replicas=4), maxUnavailablePerVersion=4),
    )
    assert of_set == {"budget", "delay"}
    assert of_versions == {"budget"}


def test_three_hundred_seeds_cover_every_fault_and_doing():
    batches = [Batch.of(range(first, first + 20), servers=True) for first in range(0, 300, 20)]
    incidents = [(each.kind, incident) for batch in batches for each in batch.schedules for incident in each.incidents]

    assert batches[0] == Batch.of(range(20), servers=True)
    assert {blow.fault for batch in batches for blow in batch.blows} == {*WORKER_FAULTS, *SERVER_FAULTS}
    assert {incident.fault for _, incident in incidents} == set(REQUEST_FAULTS)
    for kind in KINDS:
        own = [incident for each, incident in incidents if each == kind]
        assert {doing for incident in own for doing in incident.doings} == set(DOINGS[kind])
