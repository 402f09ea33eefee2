"""The model database in a schedule's pods. It answers `http` actions behind the proxy, and `workflow` hooks."""

import asyncio
import math
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from steadyroll.sandbox.api import FAILURES
from tests.faults.chaos.patience import PATIENCE, insist, soon, unless
from tests.support.members import HOOKS, Membership, annotation

_VERBS = {hook: verb for verb, hook in HOOKS.items()}


@dataclass
class Member:
    name: str
    uid: str
    state: str = "unready"


@dataclass(frozen=True)
class Answer:
    """The request arrived at `asked`, and was carried out at `at`."""

    verb: str
    pod: str
    uid: str
    passed: bool
    asked: float
    at: float


class _Clock:
    now = property(lambda _: time.monotonic())

    def after(self, seconds, function):
        asyncio.get_running_loop().call_later(seconds, function)


class Database(Membership):
    def __init__(self, features, sets, cluster, person, dice):
        super().__init__(features, {}, _Clock(), dice)
        self.sets, self._cluster, self._person = sets, cluster, person
        self.answers, self.handovers = [], 0
        # Each change of the pod that a rollout would find to lead. With a selector, that follows the label.
        self.leaders = []
        # From when the rollouts know of it.
        self.since = math.inf
        self._moved = asyncio.Event()

    @asynccontextmanager
    async def running(self, stage):
        """Enter it before the first pod."""
        namespace = self._cluster.namespace
        self._cluster.recorder.listeners.append(self._see)
        stage.proxy.pod_servers[namespace], stage.databases[namespace] = self._serve, self
        labelling = asyncio.create_task(self._keep_labelling())
        try:
            yield
        finally:
            del stage.proxy.pod_servers[namespace], stage.databases[namespace]
            if not labelling.cancel():
                labelling.result()

    async def settle(self):
        """Waits until the members have caught up, and one leads."""
        await asyncio.sleep(self.setup.catch_up)
        if self.setup.leader:
            assert await soon(lambda: self.leaders and self.leaders[-1][1], PATIENCE), "No member leads."
            self.leaders[:] = [(-math.inf, self.leaders[-1][1])]

    async def introduce(self, spec, hook_queue):
        """Tells rollouts how to ask the members: in the annotation, and for workflows in the input `spec`."""
        rest = self.setup
        if rest.workflows:
            action = {"workflow": {"type": "Hook", "taskQueue": hook_queue}}
            spec["hooks"], rest = {"before": action, "after": action}, replace(rest, hooks=False)
            if rest.leader == "selector":
                spec["leader"] = {"selector": "role=leader"} | ({"stepDown": action} if rest.step_down else {})
                rest = replace(rest, leader=None)
        for name in self.sets if (text := annotation(rest, interval="500ms")) else ():
            await insist(partial(self._cluster.annotate, name, {"steadyroll/spec": text}))
        self.since = time.monotonic()

    def catch_up(self, name):
        if pod := self.pods.get(name):
            self.lags[pod.uid] = []

    async def run_hook(self, hook, name, candidate):
        return await self._ask(_VERBS[hook], name, candidate, time.monotonic())

    async def _serve(self, request, name, path):
        verb, _, candidate = path.partition("/")
        try:
            return 200 if await self._ask(verb, name, candidate, request.at) else 503
        except FAILURES:  # the API server is away, and would not have passed it on
            return 503

    async def _ask(self, verb, name, candidate, asked):
        # The worker may have heard of a pod before the recorder has.
        await self._cluster.recorder.sync()
        if not (pod := self.pods.get(name)) or pod.state not in ("ready", "unready"):
            return False
        leader, written = self.leader, self._cluster.recorder.by_uid[pod.uid]
        runs = any("running" in each["state"] for each in written["status"].get("containerStatuses", ()))
        passed = runs and self.carry_out(verb, pod, candidate)
        self.handovers += self.leader is not leader
        self.answers.append(Answer(verb, name, pod.uid, passed, asked, time.monotonic()))
        if verb in HOOKS or (verb == "health" and not passed):
            self._person.note(f"    {verb} on {name} {'passes' if passed else 'fails'}")
        return passed

    def _see(self, written, state):
        name, uid = written["metadata"]["name"], written["metadata"]["uid"]
        if name.rpartition("-")[0] in self.sets:
            if name not in self.pods or self.pods[name].uid != uid:
                self.pods[name] = Member(name, uid)
            self.pods[name].state = state
            self.entered(self.pods[name])

    def _lead(self, pod):
        super()._lead(pod)
        self._person.note(f"    {pod.name if pod else 'nobody'} leads")
        self.leaders.append((self.led_since, pod.name if pod and self.setup.leader == "action" else None))
        if self.setup.leader == "selector":
            self._moved.set()

    async def _keep_labelling(self):
        labelled = None
        while await self._moved.wait():
            self._moved.clear()
            for pod, role in ((labelled, None), (labelled := self.leader, "leader")):
                if pod:
                    patch = {"metadata": {"uid": pod.uid, "labels": {"role": role}}}
                    await unless({404, 409, 422}, partial(self._cluster.patch, "pods", pod.name, patch))
            if labelled and not self._moved.is_set():
                self.leaders.append((time.monotonic(), labelled.name))
