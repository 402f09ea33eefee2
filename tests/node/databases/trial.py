"""Rolls a database under a writing client. All that it reports comes from the database and the pod recorder."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp

from tests.node.databases.database import FAILURES, MEMBERS, PATIENCE, attempt
from tests.support import rollouts
from tests.support.waiting import until

WRITE_INTERVAL, WRITE_TIMEOUT = 0.02, 0.5
LEADER_INTERVAL = 0.1
# So many writes are acknowledged before a rollout, and after it.
MARGIN = 100
RESTARTED = "kubectl.kubernetes.io/restartedAt"


@dataclass
class Trial:
    """Times are `time.monotonic()`, as in the recorder."""

    began: float = 0
    ended: float = 0
    # The time of each acknowledgement, by the number written.
    acknowledged: dict[int, float] = field(default_factory=dict)
    # Each leader in turn, and when it was first seen.
    leaders: list[tuple[str, float]] = field(default_factory=list)
    lost: set[int] = field(default_factory=set)
    removed: list[str] = field(default_factory=list)

    @property
    def longest_gap(self):
        return max(after - before for before, after in itertools.pairwise(self.acknowledged.values()))

    @property
    def changes_of_leader(self):
        return len(self.leaders) - 1


@asynccontextmanager
async def running(kind, cluster, node, leader):
    """Yields a `Database` of this kind, led by the member with the ordinal `leader`."""
    async with aiohttp.ClientSession() as http:
        database = kind(cluster, http, leader)
        try:
            await database.deploy(node)
            yield database
        finally:
            await database.close()


async def with_kubernetes(database):
    strategy = {"spec": {"updateStrategy": {"type": "RollingUpdate"}}}
    await database.cluster.patch("statefulsets", database.name, strategy)
    return await measure(database, database.stand_in)


async def with_steadyroll(database, temporal, task_queue):
    async def roll():
        run = await rollouts.start(database.cluster, temporal, task_queue, name=database.name)
        progress = await run.result(PATIENCE)
        assert progress["phase"] == "Completed", progress

    return await measure(database, roll)


async def measure(database, roll):
    """Changes the template, and calls `roll` to see that change through."""
    cluster, trial = database.cluster, Trial()
    old = {pod["metadata"]["uid"] for pod in await cluster.pods(database.name)}

    def replaced():
        return sum(cluster.recorder.pods[each]["metadata"]["uid"] not in old for each in database.ready()) == MEMBERS

    async def margin():
        enough = len(trial.acknowledged) + MARGIN
        await until(lambda: len(trial.acknowledged) >= enough and trial.leaders, PATIENCE)

    async with asyncio.TaskGroup() as group:
        observers = [group.create_task(each(database, trial)) for each in (_keep_writing, _follow_the_leader)]
        await margin()
        trial.began = await cluster.mark()
        template = {"metadata": {"annotations": {RESTARTED: time.strftime("%FT%TZ", time.gmtime())}}}
        await cluster.patch("statefulsets", database.name, {"spec": {"template": template}})
        await roll()
        await until(replaced, PATIENCE)
        await until(database.settled, PATIENCE)
        trial.ended = time.monotonic()
        await margin()
        for observer in observers:
            observer.cancel()
    trial.lost = trial.acknowledged.keys() - await database.read(await until(database.leader))
    trial.removed = (await cluster.audit()).since(trial.began).removed
    return trial


async def _keep_writing(database, trial):
    """It stays with a member until a write fails, and then takes the next one that is Ready."""
    turns = itertools.cycle(database.members)
    member = next(turns)
    for number in database.numbers:
        due = time.monotonic() + WRITE_INTERVAL
        try:
            async with asyncio.timeout(WRITE_TIMEOUT):
                await database.write(member, number)
            trial.acknowledged[number] = time.monotonic()
        except FAILURES:
            ready = database.ready() or database.members
            member = next(each for each in turns if each in ready)
        await asyncio.sleep(due - time.monotonic())


async def _follow_the_leader(database, trial):
    """Each member is asked on its own, so one that hangs hides no change among the others."""
    claims = {}

    async def ask(member):
        while True:
            claims[member] = await attempt(database.leads(member), 1)
            leaders = [each for each in claims if claims[each]]
            if len(leaders) == 1 and (not trial.leaders or trial.leaders[-1][0] != leaders[0]):
                trial.leaders.append((leaders[0], time.monotonic()))
            await asyncio.sleep(LEADER_INTERVAL)

    await asyncio.gather(*map(ask, database.members))
