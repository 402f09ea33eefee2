"""The StatefulSets of a schedule: what they start as, what people do to them, and what must hold at the end."""

import math
import random
import time
from functools import partial

from steadyroll.sandbox.api import ApiError
from steadyroll.sandbox.behaviour import ZONE_LABEL
from tests.faults.chaos.database import Database
from tests.faults.chaos.patience import insist
from tests.faults.chaos.rests import Rests
from tests.faults.chaos.schedule import ROLLBACKS
from tests.faults.chaos.turns import Turns, left_drained
from tests.faults.chaos.upsets import Upsets
from tests.faults.chaos.windows import Windows
from tests.support.audit import Audit
from tests.support.judge import ordinal_of
from tests.support.promises import broken
from tests.support.recorder import image_of
from tests.support.restrictions import Restrictions, Rollout
from tests.support.story import COMPLETE, Ending

OLD, NEW, BAD = "app:v1", "app:v2", "app:crash"


class Sets:
    rests_as = "Deferred"

    def __init__(self, stage, schedule, cluster, person, dice):
        self._stage, self._schedule, self._cluster, self._person, self._dice = stage, schedule, cluster, person, dice
        self._story, self._features, self._spec = person.story, schedule.features, person.spec
        # All the sets, those that people upset, and those whose pods are the members of a database.
        self._names = self._upset = self._members = ("a", "b") if schedule.kind == "group" else ("cache",)
        self._rolls_back = schedule.kind in ROLLBACKS
        self._restrictions = Restrictions(set_delay=self._features.set_delay)
        self._database = None
        # When a rollout was started for the pods that `only` had left.
        self._widened = math.inf
        self.effects = set()
        self._generations, self._looked = {}, -math.inf
        self._changes = 0
        self._upsets = Upsets(cluster, person, dice)
        self._partition = schedule.replicas - 2 if schedule.kind == "partition" else None
        # The template has changed, and the rollout may have been closing just then.
        self._unfollowed = False

    async def set_up(self, stack):
        schedule, cluster, spec, features = self._schedule, self._cluster, self._spec, self._features
        if features.has_database:
            self._database = Database(features, self._members, cluster, self._person, random.Random(schedule.seed))
            await stack.enter_async_context(self._database.running(self._stage))
        for name in self._names:
            await cluster.make_set(
                name,
                schedule.replicas,
                strategy="RollingUpdate" if schedule.kind in ("takeover", "partition") else "OnDelete",
                partition=self._partition,
                policy=schedule.policy,
                labels={"steadyroll/group": "zones"} if schedule.kind == "group" else {},
                claims=["data"] if schedule.kind in ("plain", "created") else [],
                boot=self._dice.choice((0.2, 1)),
                stop=self._dice.choice((0.05, 0.5)),
                zones="x,y" if features.zones else None,
            )
            for setting in ("replicas", "budget", "delay"):
                self._story.note(setting, name, getattr(schedule, setting))
            self._story.note("partition", name, self._partition or 0)
            if schedule.disruption_budget:
                await cluster.make_pdb(name, maxUnavailable=schedule.disruption_budget)
        spec |= {"maxUnavailable": schedule.budget, "delay": schedule.delay, "removal": schedule.removal}
        spec |= {"zoneLabel": ZONE_LABEL, "setDelay": features.set_delay} if features.zones else {}
        spec |= {"only": list(features.only)} if features.only else {}
        await self._choose_change()
        first = self._names[0]
        self.windows = Windows(
            features.window, self._input_of(first), self._person, self._dice, self._workflow_of(first)
        )
        self._rests = Rests(self._stage, cluster, self._person, self._workflow_of(first))
        if schedule.kind == "created":
            # Under OrderedReady, Kubernetes now recreates no pod above it.
            await cluster.drain("cache-0")
            spec |= {"maintenance": ["cache-0"], "waitForMaintenance": self._dice.random() < 0.5}
            spec |= {"maintenanceSpendsBudget": False} if features.leader else {}
            self._story.begin("maintenance", -math.inf, "cache-0")
            self._story.begin("skipped", -math.inf, "cache-0")
        if self._database:
            await self._database.settle()
            if not schedule.upgraded:
                await self._introduce_database()
        self._story.claims_before = await self._claims()
        await self.look()

    async def _choose_change(self):
        kind = self._schedule.kind
        self._spec |= {"group": "zones"} if kind == "group" else {"name": "cache"}
        if kind == "takeover":
            self._spec["images"] = {"main": NEW}
        elif self._rolls_back:
            self._spec |= {"images": {"main": BAD}, "onStall": "rollback", "readyTimeout": "4s"}
            self._story.undoable.add(BAD)
        else:
            for name in self._names:
                await self._cluster.set_image(name, NEW)

    def _input_of(self, name):
        """The input that applies to this set."""
        return self._spec

    def _workflow_of(self, name):
        """None for the person's own."""
        return

    def _groups(self):
        """A story for each group of sets."""
        return [self._story]

    async def _introduce_database(self):
        await self._database.introduce(self._input_of(self._members[0]), self._stage.hook_queue)

    async def upgraded(self):
        """Now the workers understand the annotation. It is written in a pause, so that it binds the next turn."""
        if self._database:
            await self._person.pause()
            await self._introduce_database()
            await self._person.resume(planned=True)

    async def terminated(self):
        """A successor may start at once."""

    async def look(self):
        """Notes each set's target image. Between two looks at a set that was edited, it may have been anything."""
        before = time.monotonic()
        for sts in await insist(lambda: self._cluster.list("statefulsets")):
            name, generation = sts["metadata"]["name"], (sts["metadata"]["uid"], sts["metadata"]["generation"])
            if self._generations.get(name) != generation:
                self._generations[name] = generation
                self._story.note("target", name, "changing", self._looked)
                self._story.note("target", name, image_of(sts["spec"]["template"]), time.monotonic())
        self._looked = before

    async def meddle(self):
        """What the cluster does by itself, about once a second, to a bad release."""
        pods = self._cluster.recorder.pods
        bad = [pod for pod in pods.values() if image_of(pod) == BAD]
        if self._schedule.kind == "churn":
            for pod in bad:
                await self._upsets.fail(pod)
        elif self._schedule.kind == "partition" and bad and not self._story.outside:
            await self._upsets.evict("cache-0")

    async def give_work(self):
        """There are more pods than incidents, so each fault has a removal to hit."""

    async def do(self, doing, pod, fault_is_over):
        """`pod` is the one whose removal the fault has hit, if any."""
        if not pod or pod.rpartition("-")[0] not in self._upset:
            pod = f"{self._dice.choice(self._upset)}-{self._dice.randrange(self._schedule.replicas)}"
        match doing:
            case "maintenance":
                await self._person.add_maintenance(pod)
                if self._dice.random() < 0.5:
                    await fault_is_over()
                if self._dice.random() < 0.6:
                    await self._person.remove_maintenance(pod)
            case "template change":
                await self._change_template()
            case "unready pod":
                await self._upsets.unready_pod(pod)
            case "outside eviction":
                await self._upsets.outside_eviction(self._dice.choice(self._upset))
            case "scaling":
                await self._upsets.scaling(self._dice.choice(self._upset), self._schedule.replicas)
            case "refused pods":
                await self._upsets.refused_pods()
            case "deleted set":
                await self._upsets.deleted_set(self._dice.choice(self._upset))
            case "lagging member":
                await self._upsets.lagging_member(self._database)
            case "new leader":
                await self._upsets.new_leader(self._database)
            case "closed window":
                await self._upsets.closed_window(self.windows)
            case "long pause":
                await self._person.pause()
                await self._rests.sit_out(self._person.resume)
            case "spent disruption budget":
                budget = self._schedule.disruption_budget
                await self._upsets.spent_disruption_budget(self._names[0], budget, self._rests)
            case "long unready pod":
                await self._upsets.long_unready_pod(self._names[0], self._rests)
            case "stuck pod":
                await self._upsets.stuck_pod(self._rests)

    async def way_out(self, progress):
        """Does what a rollout that is `Deferred` or closed asks for. False if it asks for nothing."""
        marked = list(self._person.spec.get("maintenance", ()))
        if self._schedule.kind == "created" and marked:
            await insist(lambda: self._cluster.undrain("cache-0"))
            await insist(lambda: self._cluster.wait_pod("cache-0"))
        for pod in marked:
            await self._person.remove_maintenance(pod)
        if progress["phase"] == "Deferred":
            return True
        if progress["reason"] == "NoFormerRevision" and self._person.runs > 1 and not self._has_old_pod():
            # An earlier run replaced the last pod, so the way back is an undo.
            del self._person.spec["images"]
            self._person.spec["undo"] = True
            await self._person.start()
            return True
        if "only" in self._spec and progress["phase"] in COMPLETE and not self._rolls_back:
            await self._roll_the_rest(progress)
            return True
        unfollowed, self._unfollowed = self._unfollowed, False
        too_late = progress["phase"] == "Completed" and unfollowed and len(await self._images()) > 1
        if progress["phase"] == "CompletedWithSkips" or too_late or (progress["phase"] == "Completed" and marked):
            await self._person.start()
            return True
        return False

    async def _roll_the_rest(self, progress):
        await insist(self._cluster.recorder.sync)
        self._widened = time.monotonic()
        skipped = tuple(progress["skipped"] or ())
        self._story.endings.append(
            Ending(progress["phase"], progress["message"], skipped, read=self._person.started, at=self._widened)
        )
        self.effects |= {"only"} if progress["phase"] == "CompletedWithSkips" else set()
        del self._spec["only"]
        await self._person.start()

    async def verdict(self, progress):
        story, cluster, kind = self._story, self._cluster, self._schedule.kind
        events = (await insist(cluster.audit)).events
        story.ending = Ending(progress["phase"], progress["message"], tuple(progress["skipped"] or ()))
        # Nobody has touched a pod since, so what it says must be true of the pods as they are now.
        story.endings.append(story.ending)
        if kind in ROLLBACKS:
            story.note("abandoned", "cache", BAD)
        story.claims_after = await self._claims()
        story.revisions = {uid: image_of(pod) for uid, pod in cluster.recorder.by_uid.items()}
        story.checked = _last_checks(events, story)
        story.decided = _decisions(events, story)
        # A reset forgets that a rollback has begun, and follows its template as it would a person's revert.
        story.may_end_as = ("RolledBack",) if self._rolls_back and "undo" not in self._person.spec else ("Completed",)
        # So does a successor, if the rollback of a terminated run lands late. It must say that its images are gone.
        doings = {doing for each in self._schedule.incidents for doing in each.doings}
        terminated = any("terminate" in each for each in doings)
        says_images_are_gone = "no longer has the images" in progress["message"]
        if kind in ROLLBACKS and ("reset" in doings or (terminated and says_images_are_gone)):
            story.may_end_as += ("Completed",)
        found = [*self._broken(events, progress), *self._rests.problems]
        self.effects |= self._rests.effects
        if len(images := await self._images()) > 1 or (images == {OLD}) != self._rolls_back:
            found.append(f"ending: the templates and the pods have the images {sorted(images)}.")
        sets = await insist(lambda: cluster.list("statefulsets"))
        if kind in ("takeover", "partition") and sets[0]["spec"]["updateStrategy"]["type"] != "RollingUpdate":
            found.append("ending: the strategy was not handed back.")
        return found

    def _broken(self, events, progress):
        story, features, restrictions, found = self._story, self._features, self._restrictions, []
        # In waves, the windows are those of the first target.
        limited = self._names[:1] if self._workflow_of(self._names[0]) else self._names
        first, rest = (Rollout(only=only, windows=tuple(self.windows.spans)) for only in (features.only, ()))

        def rollout_at(pod, at):
            return Rollout() if pod.rpartition("-")[0] not in limited else first if at <= self._widened else rest

        went = [each.event for each in Audit(events).removals if each.event.uid not in story.outside]
        restrictions.rollouts = {each.uid: rollout_at(each.pod, each.at) for each in went}
        restrictions.rollouts |= dict.fromkeys(story.endings[:-1], first)
        for pod in self._cluster.recorder.by_uid.values() if features.zones else ():
            # An ordinal always comes back to its node, and each zone has one.
            if node := pod["spec"].get("nodeName"):
                restrictions.zones[pod["metadata"]["name"]] = [(-math.inf, node)]
        if database := self._database:
            requests = [each for each in self._stage.proxy.requests if self._cluster.namespace in each.path]
            turns = Turns(database, events, requests, story, self._person.planned)
            turns.tell(restrictions, rollout_at)
            found += turns.broken()
            self.effects |= turns.effects
            if left := left_drained(database, story):
                found.append(f"after: the rollout is {progress['phase']}, and {sorted(left)} is still drained.")
            # The moment of a change of the template is known too vaguely to tell which pods were to go first.
            if not (self._changes or self._rolls_back or self._schedule.upgraded):
                restrictions.leaders = database.leaders
        felt = {
            "zones": len({restrictions.zones[each.pod][0] for each in went if features.zones}) > 1,
            "open window": features.window == "open" and went,
            "closed window": self.windows.has_held,
        }
        self.effects |= {name for name, happened in felt.items() if happened}
        return found + [str(each) for group in self._groups() for each in broken(events, group, restrictions)]

    async def _change_template(self):
        self._changes += 1
        image, self._unfollowed = f"app:v{2 + self._changes}", True

        async def change(name):
            sts = await self._cluster.get("statefulsets", name)
            # Otherwise Kubernetes would roll the set by itself.
            if sts["spec"]["updateStrategy"]["type"] == "OnDelete":
                template = {"spec": {"containers": [{"name": "main", "image": image}]}}
                version = {"resourceVersion": sts["metadata"]["resourceVersion"]}
                path = self._cluster.path("statefulsets", name)
                try:
                    await self._cluster.api.patch(
                        path, {"metadata": version, "spec": {"template": template}}, strategic=True
                    )
                except ApiError as error:
                    if error.status != 409:
                        raise
                    return await change(name)
                self._person.note(f"the template of {name} has {image}")
            return None

        for name in self._names:
            await insist(partial(change, name))

    def _has_old_pod(self):
        pods, lowest = self._cluster.recorder.pods.items(), self._partition or 0
        return any(image_of(pod) == OLD for name, pod in pods if ordinal_of(name) >= lowest)

    async def _images(self):
        sets, pods = [await insist(partial(self._cluster.list, plural)) for plural in ("statefulsets", "pods")]
        return set(map(image_of, [*pods, *(sts["spec"]["template"] for sts in sets)]))

    async def _claims(self):
        claims = await insist(lambda: self._cluster.list("persistentvolumeclaims"))
        kept = (claim["metadata"] for claim in claims if "deletionTimestamp" not in claim["metadata"])
        return {claim["name"]: claim["uid"] for claim in kept}


def _decisions(events, story):
    """By UID, the earliest that a removal can have been decided: not before a pause that was reported has ended."""
    ends = [end for _, end in story.windows("paused")]
    going = (each.event for each in Audit(events).removals)
    return {
        each.uid: max([each.earliest - story.lag, *(end for end in ends if end <= each.earliest)]) for each in going
    }


def _last_checks(events, story):
    """By UID, the earliest that a removal's last check can have been.

    It followed the pod's creation, its first Ready, and the end of any pause or closed phase that was reported before.
    """
    ends = [end for window in ("paused", "closed") for _, end in story.windows(window)]
    known, was_ready, checks = {}, set(), {}
    for event in events:
        if event.uid not in known or (event.state == "ready" and event.uid not in was_ready):
            known[event.uid] = event.earliest
        if event.state == "ready":
            was_ready.add(event.uid)
        if event.state in ("terminating", "gone") and event.uid not in checks:
            resumed = (end for end in ends if end <= event.earliest)
            checks[event.uid] = max(event.earliest - story.lag, known[event.uid], *resumed)
    return checks
