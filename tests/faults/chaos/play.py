"""Plays one schedule in a namespace of its own, and judges it."""

import asyncio
import random
import re
import traceback
from contextlib import AsyncExitStack, suppress

from steadyroll.sandbox import Sandbox
from steadyroll.sandbox.api import FAILURES
from tests.faults.chaos.faults import set_fault
from tests.faults.chaos.patience import soon
from tests.faults.chaos.person import Person
from tests.faults.chaos.sets import Sets
from tests.faults.chaos.versions import Versions
from tests.faults.chaos.waves import Waves
from tests.support.cluster import Cluster
from tests.support.recorder import state_of
from tests.support.story import CLOSED

# An incident goes ahead after this long without its removals, or without a request that its fault can hit.
CUE = 50
WAYS_OUT = 6


class Play:
    def __init__(self, stage, schedule):
        self.schedule, self._stage = schedule, stage
        self._dice = random.Random(f"play {schedule.seed}")
        self._faults = []
        self.is_set_up = asyncio.Event()
        self.problems, self.record, self.removals = [], "", 0
        # The features that took effect.
        self.effects, self.is_midway = set(), False

    async def run(self, curtain):
        """The rollout starts once the event `curtain` is set."""
        # A client of its own, since each namespace's watch keeps one of a client's 100 connections.
        async with Sandbox.attach(self._stage.sandbox.folder) as sandbox:
            stack = AsyncExitStack()
            self.cluster = await stack.enter_async_context(Cluster.create(sandbox))
            self.person = Person(self._stage, self.cluster.namespace, self._dice)
            world = {"versions": Versions, "waves": Waves}.get(self.schedule.kind, Sets)
            self._world = world(self._stage, self.schedule, self.cluster, self.person, self._dice)
            try:
                await self._world.set_up(stack)
                self.is_set_up.set()
                await curtain.wait()
                self.problems = await self._perform()
            except AssertionError as error:
                self.problems = [str(error)]
            except asyncio.CancelledError:
                self.problems = ["The run was interrupted before this schedule ended."]
                raise
            except Exception:
                self.problems = [f"The schedule could not be played:\n{traceback.format_exc()}"]
            finally:
                self.is_set_up.set()
                self.record, self.removals = self._record(), self._removals()
                self.effects |= self._world.effects
                await self.person.terminate()
                with suppress(*FAILURES):  # its objects stay if the API server is away just now
                    await stack.aclose()

    async def _perform(self):
        looking = asyncio.create_task(self._keep_looking())
        try:
            if self.schedule.upgraded:
                await self._begin_on_the_release()
            elif self.schedule.features.window == "closed":
                await self.person.start()
                await self._world.windows.open()
            # A fault that comes after no removal is set before the start.
            elif all(incident.after for incident in self.schedule.incidents):
                await self.person.start()
            for incident in self.schedule.incidents:
                await self._cue(lambda: self._removals() >= incident.after)  # noqa: B023
                await self._stage_incident(incident)
            progress = await self._settle()
            # A request that is still held must find the rollout closed, and change nothing.
            await asyncio.gather(*self._faults)
        finally:
            if not looking.cancel():
                looking.result()
        await self._world.look()
        return [*await self._world.verdict(progress), *await self.person.replay()]

    async def _begin_on_the_release(self):
        """Some rollouts are paused through the upgrade, and the others roll."""
        person = self.person
        await person.start()
        await self._cue(self._removals)
        if pauses := self._dice.random() < 0.4:
            await person.pause()
        self.is_midway = True
        await self._stage.is_upgraded.wait()
        if self._removals() and (await person.progress())["phase"] not in CLOSED:
            self.effects.add("upgrade")
        await self._world.upgraded()
        if pauses:
            await person.resume()

    async def _stage_incident(self, incident):
        person = self.person
        rule = set_fault(self._stage.proxy, self.schedule, self.cluster.namespace, incident)
        person.note(f"{incident.fault} is set")
        if not person.runs:
            await person.start()
        await self._world.give_work()
        if await self._cue(lambda: rule.hits):
            self._stage.hits[incident.fault] += 1
            person.note(f"{incident.fault} hits {rule.hits[0].method} {rule.hits[0].path}")
        fault = asyncio.create_task(self._lift(rule, incident))
        self._faults.append(fault)

        async def fault_is_over():
            await fault
            await asyncio.sleep(1)  # for a removal that is wrongly on its way

        aimed_at = re.search(r"/pods/(?:http%3A)?([^/?%]+)", rule.hits[0].path) if rule.hits else None
        for doing in incident.doings:
            self._stage.hits[doing] += 1
            await self._do(doing, aimed_at and aimed_at[1], fault_is_over)

    async def _cue(self, condition):
        """Whether the condition comes true before the rollout has nothing left to do."""

        async def rest():
            await asyncio.sleep(2)
            await self.person.wait_for(self._rests, pause=3)

        resting = asyncio.create_task(rest())
        await soon(lambda: condition() or resting.done(), CUE)
        if not resting.cancel():
            resting.result()
        return bool(condition())

    def _rests(self, progress):
        return progress["phase"] == self._world.rests_as and not progress["pendingSignals"]

    async def _lift(self, rule, incident):
        await asyncio.sleep(incident.seconds if rule.hits else 0)
        rule.lift()
        self.person.note(f"{incident.fault} is lifted")

    async def _do(self, doing, pod, fault_is_over):
        person = self.person
        match doing:
            case "pause":
                await person.pause()
                await fault_is_over()
                await person.resume()
            case "terminate, start paused":
                await person.terminate()
                await person.start(paused=True)
                await person.see_paused()
                await fault_is_over()
                await person.resume()
            case "terminate":
                await person.terminate()
                await self._world.terminated()
                await person.start()
            case "cancel":
                await person.cancel()
                await fault_is_over()
                await person.start()
            case "reset":
                await person.reset()
            case _:
                await self._world.do(doing, pod, fault_is_over)

    async def _settle(self):
        """The last progress, after following each way out."""
        for _ in range(WAYS_OUT):
            progress = await self.person.wait_for(self._rests, pause=1)
            if progress["phase"] in CLOSED:
                await self.person.see_closed()
            if not await self._world.way_out(progress):
                break
        return progress

    async def _keep_looking(self):
        while True:
            await asyncio.sleep(1)
            await self._world.look()
            await self._world.meddle()

    def _removals(self):
        recorder = self.cluster.recorder
        return len(recorder.by_uid) - sum(state_of(pod) != "terminating" for pod in recorder.pods.values())

    def _record(self):
        """All that happened, by the clock that the auditor's messages use."""
        events = [(e.at, f"    {e.pod} {e.uid[:8]} {e.state}") for e in self.cluster.recorder.events]
        began = min((at for at, _ in events), default=0)
        blows = [(at, f"** {text}") for at, text in self._stage.notes if at > began]
        lines = sorted([*events, *blows, *self.person.notes], key=lambda line: line[0])
        return "\n".join(f"{at:12.3f}  {text}" for at, text in lines)
