"""The WorkerDeployment of a schedule, whose current version is restarted with no pod unavailable."""

import math
import time
from contextlib import suppress

from steadyroll.sandbox import samples
from steadyroll.sandbox.api import ApiError
from tests.faults.chaos.patience import PATIENCE, insist
from tests.support.promises import Restart, broken_by_restart
from tests.support.story import Ending
from tests.support.waiting import until

CURRENT = "orders-v2"


class Versions:
    rests_as = "Enforcing"

    def __init__(self, stage, schedule, cluster, person, dice):
        self._schedule, self._cluster, self._person = schedule, cluster, person
        self._template, self._looked = None, -math.inf
        self._restarts = []  # (no sooner than, no later than)
        self._builds = 2
        self.effects = set()

    async def set_up(self, stack):
        cluster, schedule, recorder = self._cluster, self._schedule, self._cluster.recorder
        # Of four pods or more, Kubernetes' default lets one be unavailable.
        versions = {"v1": 1, "v2": schedule.replicas}
        self._orders = await samples.create_sample(cluster.api, cluster.namespace, versions=versions, target=None)
        await until(lambda: sum(each.state == "ready" for each in recorder.events) == sum(versions.values()))
        current = (pod for name, pod in recorder.pods.items() if name.startswith(CURRENT))
        self._person.story.to_restart = {pod["metadata"]["uid"] for pod in current}
        self._person.workflow = "WorkerDeploymentRollout"
        limits = {"maxUnavailablePerVersion": 0, "maxSurgePerVersion": schedule.budget}
        self._person.spec |= {"name": "orders", "restart": True, **limits}
        await self.look()

    async def look(self):
        before = time.monotonic()
        template = (await insist(lambda: self._cluster.get("deployments", CURRENT)))["spec"]["template"]
        if self._template not in (None, template):
            self._restarts.append((self._looked, time.monotonic()))
            self._person.note(f"{CURRENT} has a new template")
        self._template, self._looked = template, before

    async def upgraded(self):
        """It has no features to gain."""

    async def terminated(self):
        """Its successor may start at once."""

    async def meddle(self):
        """Nothing happens to these pods unasked."""

    async def give_work(self):
        """Once its restart has begun, the rollout has no write left for a fault to hit."""
        if self._restarts:
            await self._person.signal("restart")

    async def do(self, doing, pod, fault_is_over):
        assert doing == "new version", doing
        self._builds += 1
        self._person.note(f"version v{self._builds} appears")
        with suppress(ApiError):  # it exists, as a first try has landed
            await insist(lambda: samples.add_version(self._cluster.api, self._orders, f"v{self._builds}", 1))

    async def way_out(self, progress):
        if progress["phase"] == "Enforcing":
            await until(self._limits_hold, PATIENCE, interval=0.5)
        return False

    async def verdict(self, progress):
        person, events = self._person, (await insist(self._cluster.audit)).events
        person.story.ending, person.story.may_end_as = Ending(progress["phase"], progress["message"]), (self.rests_as,)
        # Each run restarts once for its input, and a reset applies the signals again.
        asked = person.runs * (1 + person.sent["restart"])
        restart = Restart(CURRENT, self._schedule.replicas, self._restarts, asked)
        return [str(each) for each in broken_by_restart(events, person.story, restart)]

    async def _limits_hold(self):
        spec = self._person.spec
        wanted = {"maxUnavailable": spec["maxUnavailablePerVersion"], "maxSurge": spec["maxSurgePerVersion"]}
        deployments = await insist(lambda: self._cluster.list("deployments"))
        limits = [each["spec"]["strategy"]["rollingUpdate"] for each in deployments]
        assert limits == [wanted] * self._builds, f"ending: the versions have the limits {limits}"
        return True
