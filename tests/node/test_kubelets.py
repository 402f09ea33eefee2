"""The same pod runs under the real kubelet and under the simulated one, and the planner sees the same of both."""

import asyncio
import time
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

import pytest

from steadyroll.kube.parse import parse_pod
from steadyroll.sandbox.behaviour import HOLD_SECONDS
from steadyroll.sandbox.kubelet import Kubelet
from tests.node import app
from tests.support.cluster import Cluster
from tests.support.waiting import until

POD = "cache-0"


class Seen(NamedTuple):
    """The fields of the planner's pod that come from the kubelet."""

    ready: bool
    never_ready: bool
    trouble: str | None
    cause: str | None
    unready_containers: tuple[str, ...]

    @classmethod
    def of(cls, raw):
        pod = parse_pod(raw)
        # After the colon come the container runtime's own words.
        cause = pod.cause and pod.cause.partition(":")[0]
        return cls(pod.ready, pod.never_ready, pod.trouble, cause, pod.unready_containers)


class Trial:
    """One pod under one kubelet, with each version of it that the API server has had."""

    def __init__(self, cluster, scheduler, let_boot, break_pod):
        self._cluster, self._scheduler = cluster, scheduler
        self._let_boot, self._break_pod = let_boot, break_pod
        self._versions = []
        self.stop_seconds = None

    async def run(self, scenario):
        since = (await self._cluster.api.get(self._cluster.path("pods")))["metadata"]["resourceVersion"]
        watch = asyncio.create_task(self._watch(since))
        try:
            await scenario(self)
            began = time.monotonic()
            await self._cluster.scale("cache", 0)
            await asyncio.wait_for(watch, 60)
            self.stop_seconds = time.monotonic() - began
        finally:
            watch.cancel()

    async def _watch(self, since):
        async for kind, pod in self._cluster.api.watch(self._cluster.path("pods"), since):
            self._versions.append(pod)
            if kind == "DELETED":
                return

    async def create(self, grace=30, **options):
        body = app.statefulset("cache", 1, **options)
        body["spec"]["template"]["spec"] |= {"schedulerName": self._scheduler, "terminationGracePeriodSeconds": grace}
        await self._cluster.api.create(self._cluster.path("statefulsets"), body)

    async def boot(self, stop=1, **options):
        """A real pod that boots at once may never be seen running and unready, so this one is held there."""
        await self.create(boot=HOLD_SECONDS, stop=stop, **options)
        await self.shows(trouble=None)
        await self._let_boot(POD)
        await self.shows(ready=True)

    async def fail(self, how):
        await self._break_pod(POD, how)

    async def shows(self, **fields):
        def has_shown():
            return any(fields.items() <= seen._asdict().items() for seen in self.alive)

        await until(has_shown, show=lambda: (self._scheduler, fields, self.alive))

    @property
    def alive(self):
        """All that was seen before the pod's removal."""
        return {Seen.of(pod) for pod in self._versions if "deletionTimestamp" not in pod["metadata"]}

    @property
    def end(self):
        """Whether it said Ready while it terminated, and its last status."""
        ready = any(Seen.of(pod).ready for pod in self._versions if "deletionTimestamp" in pod["metadata"])
        last = self._versions[-1]
        [container] = last["status"]["containerStatuses"]
        return ready, Seen.of(last), last["status"]["phase"], container["state"].get("terminated", {}).get("exitCode")


@asynccontextmanager
async def simulated_kubelet(sandbox):
    """A namespace that it serves. Its Node has no capacity, so the real scheduler puts nothing there."""
    async with Cluster.create(sandbox) as cluster:
        kubelet = asyncio.create_task(Kubelet(sandbox.api, cluster.namespace).run())
        try:
            yield cluster
        finally:
            kubelet.cancel()
            await asyncio.wait([kubelet])


@pytest.fixture
async def both(sandbox, cluster, app):
    """Runs a scenario under both kubelets, removes the pod, and returns the real and the simulated trial."""

    async def run(scenario):
        async with simulated_kubelet(sandbox) as other, asyncio.TaskGroup() as tasks:
            real = Trial(cluster, "default-scheduler", partial(app.let_boot, cluster), partial(app.break_pod, cluster))
            simulated = Trial(other, "simulated", other.let_boot, other.break_pod)
            for trial in (real, simulated):
                tasks.create_task(trial.run(scenario))
        return real, simulated

    return run


async def never_passes_its_probe(trial):
    await trial.create(image=app.HANG)
    await trial.shows(trouble=None)


async def begins_to_fail_its_probe(trial):
    await trial.boot()
    await trial.fail("unready")
    await trial.shows(ready=False, never_ready=False)


async def has_no_image(trial):
    await trial.create(image=app.MISSING)
    await trial.shows(trouble="ErrImagePull")
    await trial.shows(trouble="ImagePullBackOff")


@pytest.mark.parametrize("scenario", [never_passes_its_probe, begins_to_fail_its_probe, has_no_image])
async def test_a_pod_that(both, scenario):
    real, simulated = await both(scenario)
    assert simulated.alive == real.alive
    assert simulated.end == real.end


@pytest.mark.parametrize("served", [False, True], ids=["from the start", "after it has served"])
async def test_a_crash_loop(both, served):
    async def scenario(trial):
        if served:
            await trial.boot()
            await trial.fail("crash")
        else:
            await trial.create(image=app.CRASH)
        await trial.shows(trouble="Error")
        await trial.shows(trouble="CrashLoopBackOff")

    real, simulated = await both(scenario)
    # Only by chance does the real kubelet see the container run before it exits again.
    by_chance = {seen for seen in real.alive if not seen.ready and seen.trouble is None}
    assert simulated.alive | by_chance == real.alive
    assert simulated.end == real.end


@pytest.mark.parametrize(("stop", "grace", "code"), [(4, 30, 0), (600, 4, 137)], ids=["in time", "killed"])
async def test_a_slow_stop(both, stop, grace, code):
    real, simulated = await both(lambda trial: trial.boot(stop=stop, grace=grace))
    assert simulated.alive == real.alive
    assert simulated.end == real.end
    said_ready, *_, exit_code = real.end
    assert (said_ready, exit_code) == (True, code)
    assert min(simulated.stop_seconds, real.stop_seconds) >= min(stop, grace)
