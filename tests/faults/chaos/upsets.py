"""What others do to the pods and the sets in the middle of a rollout.

Most of it begins during a pause, so that no removal is between its last check and its landing, and the auditor can hold
the next removal to it. It ends a few seconds after the resume.
"""

import asyncio
import math
import time
from contextlib import asynccontextmanager
from functools import partial

from steadyroll.sandbox.api import ApiError
from steadyroll.sandbox.behaviour import STATE, STOP_SECONDS
from tests.faults.chaos.patience import PATIENCE, insist, soon, unless
from tests.support.recorder import state_of
from tests.support.story import CLOSED, EVERY

# Time for a rollout to remove a pod that it should not.
_LASTS = 3
_ENFORCE = "pod-security.kubernetes.io/enforce"


class Upsets:
    def __init__(self, cluster, person, dice):
        self._cluster, self._person, self._dice = cluster, person, dice
        self._story = person.story
        # By UID, when each pod that is to fail was first seen.
        self._seen = {}

    async def unready_pod(self, pod):
        async with self._begun_in_pause(f"{pod} turns unready"):
            await self._annotate(pod, {STATE: "unready"})
            await asyncio.sleep(0.5)
        self._person.note(f"{pod} heals")
        await self._annotate(pod, {STATE: None})

    async def outside_eviction(self, name):
        pod = f"{name}-{self._dice.randrange(2)}"
        async with self._begun_in_pause(f"{pod} is slow to stop"):
            await self._annotate(pod, {STOP_SECONDS: "2"})
            await self.evict(pod)

    async def scaling(self, name, replicas):
        """Down by one, with a surplus pod that is slow to stop, and back."""
        async with self._begun_in_pause(f"{name} is scaled down"):
            await self._annotate(f"{name}-{replicas - 1}", {STOP_SECONDS: "2"})
            self._story.note("replicas", name, replicas - 1, time.monotonic())
            await insist(lambda: self._cluster.patch("statefulsets", name, {"spec": {"replicas": replicas - 1}}))
            # The controller may act on the lower count after it has been raised again.
            if surplus := await insist(lambda: self._cluster.get("pods", f"{name}-{replicas - 1}")):
                self._story.outside.add(surplus["metadata"]["uid"])
        self._person.note(f"{name} is scaled back")
        await insist(lambda: self._cluster.patch("statefulsets", name, {"spec": {"replicas": replicas}}))
        self._story.note("replicas", name, replicas, time.monotonic())
        await self._until_ready(f"{name}-{replicas - 1}")

    async def refused_pods(self):
        """The tests' pods do not meet the `restricted` level of PodSecurity."""
        async with self._begun_in_pause("admission refuses every pod"):
            await self._enforce("restricted")
            while await insist(self._admits):
                await asyncio.sleep(0.05)
            self._note_refused(EVERY)
        self._person.note("admission takes pods again")
        self._note_refused(None)
        await self._enforce(None)

    async def deleted_set(self, name):
        """With `--cascade=orphan`, as when its claims are resized, and then created again."""
        cluster, story = self._cluster, self._story
        async with self._begun_in_pause(f"{name} is deleted"):
            progress = await self._person.progress()
            sts = await insist(lambda: cluster.get("statefulsets", name))
            story.note("replicas", name, 0, time.monotonic())
            await unless(
                {404}, lambda: cluster.api.delete(cluster.path("statefulsets", name), {"propagationPolicy": "Orphan"})
            )
            while await insist(lambda: cluster.get("statefulsets", name)):
                await asyncio.sleep(0.1)
            story.begin("deleted", time.monotonic(), name)
            if progress["phase"] not in CLOSED and any(each["name"] == name for each in progress["sets"] or ()):
                story.begin("missed", time.monotonic(), name)
        self._person.note(f"{name} is created again")
        for window in ("deleted", "missed"):
            story.end(window, time.monotonic(), name)
        kept = {key: sts["metadata"].get(key) for key in ("name", "labels", "annotations")}
        again = {"metadata": kept, "spec": sts["spec"]}
        await unless({409}, lambda: cluster.api.create(cluster.path("statefulsets"), again))
        story.note("replicas", name, sts["spec"]["replicas"], time.monotonic())

    async def lagging_member(self, database):
        pod = self._dice.choice(sorted(database.pods))
        async with self._begun_in_pause(f"{pod} lags", planned=True):
            database.lag((pod, math.inf))
        self._person.note(f"{pod} catches up")
        database.catch_up(pod)

    async def new_leader(self, database):
        async with self._begun_in_pause("the members hold an election", planned=True, lasts=0):
            database.elect()

    async def closed_window(self, windows):
        async with self._begun_in_pause("the window closes", planned=True, lasts=0):
            await windows.close()
        await windows.open()

    async def spent_disruption_budget(self, name, budget, rests):
        """`budget` is what the set's PodDisruptionBudget allows otherwise, or 0 if it has none."""
        cluster, plural = self._cluster, "poddisruptionbudgets"

        async def allow(pods):
            self._person.note(f"the PodDisruptionBudget of {name} allows {pods}")
            await insist(lambda: cluster.patch(plural, name, {"spec": {"maxUnavailable": pods}}))

        if not budget:
            await unless({409}, lambda: cluster.make_pdb(name, maxUnavailable=0))
        await allow(0)
        await rests.sit_out(lambda: allow(budget or "100%"))

    async def long_unready_pod(self, name, rests):
        """The newest pod, since one that is outdated would be repaired."""
        recorder = self._cluster.recorder
        async with self._begun_in_pause(f"the newest pod of {name} turns unready", lasts=0):
            pod = next(each.pod for each in reversed(recorder.events) if each.owner == name)
            await self._until_ready(pod)
            await self._annotate(pod, {STATE: "unready"})
            await soon(lambda: pod in recorder.pods and state_of(recorder.pods[pod]) == "unready", _LASTS)
        await rests.sit_out(lambda: self._annotate(pod, {STATE: None}))

    async def stuck_pod(self, rests):
        """A finalizer keeps the next pod that is removed."""
        cluster = self._cluster
        names = list(cluster.recorder.pods)

        async def keep(finalizers):
            self._person.note(f"the pods have the finalizers {finalizers}")
            for name in names:
                await unless({404, 422}, partial(cluster.patch, "pods", name, {"metadata": {"finalizers": finalizers}}))

        await keep(["example.com/keep"])
        await rests.sit_out(lambda: keep(None))

    async def evict(self, name):
        """As a drain would, but for any disruption budget."""
        if pod := await insist(lambda: self._cluster.get("pods", name)):
            self._person.note(f"{name} is evicted from outside")
            if state_of(pod) != "terminating":
                self._story.outside.add(pod["metadata"]["uid"])
            options = {"preconditions": {"uid": pod["metadata"]["uid"]}}
            await unless({404, 409}, lambda: self._cluster.api.delete(self._cluster.path("pods", name), options))

    async def fail(self, pod):
        """Puts a pod in phase Failed once it is a second old, on which the controller replaces it."""
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        if time.monotonic() - self._seen.setdefault(uid, time.monotonic()) >= 1 and state_of(pod) == "unready":
            self._story.outside.add(uid)
            patch = {"metadata": {"uid": uid}, "status": {"phase": "Failed"}}
            await unless({404, 409, 422}, lambda: self._cluster.patch("pods", f"{name}/status", patch))

    @asynccontextmanager
    async def _begun_in_pause(self, note, *, planned=False, lasts=_LASTS):
        await self._person.pause()
        self._person.note(note)
        yield
        await insist(self._cluster.recorder.sync)
        await self._person.resume(planned=planned)
        await asyncio.sleep(lasts)

    async def _until_ready(self, name):
        """The rollout may have closed meanwhile, and the pods are judged as soon as it has."""
        pods = self._cluster.recorder.pods
        await soon(lambda: name in pods and state_of(pods[name]) == "ready", PATIENCE / 8)

    async def _annotate(self, pod, annotations):
        await unless({404}, lambda: self._cluster.annotate(pod, annotations, "pods"))

    async def _enforce(self, level):
        path = f"/api/v1/namespaces/{self._cluster.namespace}"
        await insist(lambda: self._cluster.api.patch(path, {"metadata": {"labels": {_ENFORCE: level}}}))

    async def _admits(self):
        pod = {"metadata": {"name": "trial"}, "spec": {"containers": [{"name": "main", "image": "app"}]}}
        try:
            await self._cluster.api.create(self._cluster.path("pods"), pod, dryRun="All")
        except ApiError as error:
            if "PodSecurity" not in str(error):
                raise
            return False
        return True

    def _note_refused(self, revision):
        for name in self._story.owners:
            self._story.note("refused", name, revision, time.monotonic())
