"""A model cluster: its objects, the StatefulSet controller and the kubelet. It records what happens to pods."""

import itertools
from dataclasses import dataclass, field

from tests.simulation.clock import date
from tests.support.audit import PodEvent


def _stamp(seconds):
    return date(int(seconds)).isoformat()


def is_bad(image):
    return image.startswith("bad")


@dataclass
class Set:
    name: str
    replicas: int
    strategy: dict
    labels: dict
    image: str = "v1"
    annotations: dict = field(default_factory=dict)
    generation: int = 1
    version: int = 0
    observed: int = 1
    update_image: str = "v1"
    current_image: str = "v1"
    history: list = field(default_factory=lambda: ["v1"])
    # Then a pod that Kubernetes rolls by itself is steadyroll's doing.
    last_edited_by_worker: bool = False

    @property
    def owner(self):
        return {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": self.name, "uid": self.name, "controller": True}


@dataclass
class Pod:
    name: str
    owner: Set
    uid: str
    image: str
    created: float
    transition: float
    version: int = 0
    state: str = "unready"
    started: bool = False

    @property
    def ordinal(self):
        return int(self.name.rpartition("-")[2])


@dataclass
class Claim:
    uid: str
    # Either way it goes with its pod.
    deleted_at: float | None = None
    owned_at: float | None = None


class Cluster:
    def __init__(self, loop, setup, story):
        self.loop, self.setup, self.story = loop, setup, story
        self.sets, self.pods, self.claims, self.leases, self.budgets = {}, {}, {}, {}, {}
        # The pods whose node is down: they are not Ready, and nor is any successor.
        self.sick = set()
        self.events, self.changes, self.watchers = [], [], []
        self._uids, self._reconciling = itertools.count(), False
        for name in "abc"[: setup.sets]:
            strategy = {"type": "RollingUpdate", "rollingUpdate": {}} if setup.takeover else {"type": "OnDelete"}
            sts = self.sets[name] = Set(name, setup.replicas, strategy, {})
            if setup.sets > 1:
                sts.labels["steadyroll/group"] = "g"
            self.story.note("min_ready", name, setup.min_ready)
            self.edit(sts)
            for ordinal in range(sts.replicas):
                pod = self._add(f"{name}-{ordinal}", sts, sts.image, at=-100)
                pod.started, pod.transition = True, -90
                self._enter(pod, "ready")
        self._count_budgets()

    @property
    def version(self):
        return len(self.changes)

    def changed(self, plural, item, kind="MODIFIED"):
        item.version = self.version + 1
        self._publish(plural, kind, self.raw_pod(item) if plural == "pods" else self.raw_set(item))
        if not self._reconciling:
            self._reconciling = True
            self.loop.after(self.setup.controller_lag, self._reconcile)

    def put_lease(self, raw):
        raw["metadata"]["resourceVersion"] = str(self.version + 1)
        self.leases[raw["metadata"]["name"]] = raw
        self._publish("leases", "MODIFIED", raw)

    def _publish(self, plural, kind, raw):
        self.changes.append(change := (plural, {"type": kind, "object": raw}))
        for watcher in self.watchers:
            watcher(*change)

    def edit(self, sts, *, by_worker=False, **spec):
        if any(getattr(sts, key) != value for key, value in spec.items()):
            vars(sts).update(spec, generation=sts.generation + 1, last_edited_by_worker=by_worker)
        self.story.note("replicas", sts.name, sts.replicas, self.loop.now)
        self.story.note("target", sts.name, sts.image, self.loop.now)
        self.changed("statefulsets", sts)

    # The kubelet

    def create(self, name, sts, image):
        pod = self._add(name, sts, image, self.loop.now)
        self._enter(pod, "unready")
        self.loop.after(self.setup.boot, self.probe, pod)

    def _add(self, name, sts, image, at):
        pod = self.pods[name] = Pod(name, sts, f"{next(self._uids):013}", image, at, at)
        self.story.revisions[pod.uid] = image
        if self.setup.claims and f"data-{name}" not in self.claims:
            self.add_claim(f"data-{name}")
        return pod

    def add_claim(self, name):
        self.claims[name] = Claim(f"{next(self._uids)}")
        self.story.claims_before.setdefault(name, self.claims[name].uid)

    def probe(self, pod):
        if pod.state == "unready" and pod.name not in self.sick:
            pod.started = True
            if is_bad(pod.image):
                self.changed("pods", pod)
            else:
                pod.transition = self.loop.now
                self._enter(pod, "ready")

    def fail_probe(self, pod):
        if pod.state == "ready":
            pod.transition = self.loop.now
            self._enter(pod, "unready")

    def delete(self, pod, *, outside):
        if pod.state == "terminating":
            return
        if outside:
            self.story.outside.add(pod.uid)
        self._enter(pod, "terminating")
        self.loop.after(self.setup.stop, self._stopped, pod)

    def _stopped(self, pod):
        del self.pods[pod.name]
        claim = self.claims.get(name := f"data-{pod.name}")
        if claim and (doomed := [at for at in (claim.deleted_at, claim.owned_at) if at is not None]):
            del self.claims[name]
            if pod.uid in self.story.outside or min(doomed) >= self.story.checked.get(pod.uid, self.loop.now):
                del self.story.claims_before[name]
        self._enter(pod, "gone")

    def _enter(self, pod, state):
        pod.state = state
        self.events.append(PodEvent(pod.owner.name, pod.name, pod.uid, state, self.loop.now))
        self.changed("pods", pod, "DELETED" if state == "gone" else "MODIFIED")
        if state == "ready" and self.setup.min_ready:
            self.loop.after(self.setup.min_ready, self._reconcile)

    # The controllers

    def _reconcile(self):
        self._reconciling = False
        for sts in self.sets.values():
            if sts.observed != sts.generation:
                sts.observed, sts.update_image = sts.generation, sts.image
                sts.history = [*(image for image in sts.history if image != sts.image), sts.image]
                self.changed("statefulsets", sts)
            self._own_claims(sts)
            if self._scale(sts) and sts.strategy["type"] == "RollingUpdate":
                self._roll(sts)
        self._count_budgets()

    def pods_of(self, sts):
        return sorted((pod for pod in self.pods.values() if pod.owner is sts), key=lambda pod: pod.ordinal)

    def _available(self, pod):
        return pod.state == "ready" and self.loop.now >= pod.transition + self.setup.min_ready

    def _own_claims(self, sts):
        for pod in self.pods_of(sts) if self.setup.claims == "Delete" else ():
            claim = self.claims[f"data-{pod.name}"]
            claim.owned_at = (claim.owned_at or self.loop.now) if pod.ordinal >= sts.replicas else None

    def _scale(self, sts):
        """False while OrderedReady makes the controller wait."""
        for name in (f"{sts.name}-{ordinal}" for ordinal in range(sts.replicas)):
            if name not in self.pods:
                self.create(name, sts, sts.update_image)
            if self.setup.ordered and not self._available(self.pods[name]):
                return False
        for pod in reversed(self.pods_of(sts)):
            if pod.ordinal >= sts.replicas:
                self.delete(pod, outside=True)
                if self.setup.ordered:
                    return False
        return True

    def _roll(self, sts):
        for pod in reversed(self.pods_of(sts)):
            if pod.image != sts.update_image:
                return self.delete(pod, outside=not sts.last_edited_by_worker)
            if not self._available(pod):
                return None
        if sts.current_image != sts.update_image:
            sts.current_image = sts.update_image
            self.changed("statefulsets", sts)
        return None

    def spare(self, sts):
        """How many more healthy pods the set has than its disruption budget asks for."""
        healthy = sum(pod.state == "ready" for pod in self.pods_of(sts))
        return healthy - max(0, sts.replicas - self.setup.disruption_budget)

    def _count_budgets(self):
        for name, sts in self.sets.items() if self.setup.disruption_budget else ():
            status = {
                "disruptionsAllowed": max(0, self.spare(sts)),
                "expectedPods": sts.replicas,
                "desiredHealthy": max(0, sts.replicas - self.setup.disruption_budget),
            }
            if status != self.budgets.get(name, {}).get("status"):
                self.budgets[name] = {
                    "metadata": {"name": name, "uid": name, "resourceVersion": str(self.version + 1)},
                    "spec": {"selector": {"matchLabels": {"app": name}}},
                    "status": status,
                }
                self._publish("poddisruptionbudgets", "MODIFIED", self.budgets[name])

    # As the API server shows them

    def raw_pod(self, pod):
        ready = {"type": "Ready", "status": str(pod.state == "ready"), "lastTransitionTime": _stamp(pod.transition)}
        crashing = pod.started and is_bad(pod.image)
        return {
            "metadata": {
                "name": pod.name,
                "uid": pod.uid,
                "resourceVersion": str(pod.version),
                "creationTimestamp": _stamp(pod.created),
                "labels": {"app": pod.owner.name, "controller-revision-hash": f"{pod.owner.name}-{pod.image}"},
                "ownerReferences": [pod.owner.owner],
                **({"deletionTimestamp": _stamp(self.loop.now)} if pod.state == "terminating" else {}),
            },
            "spec": {"terminationGracePeriodSeconds": 5},
            "status": {
                "phase": "Running" if pod.started else "Pending",
                "conditions": [ready],
                "containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}] if crashing else [],
            },
        }

    def raw_template(self, sts, image):
        return {"metadata": {"labels": {"app": sts.name}}, "spec": {"containers": [{"name": "app", "image": image}]}}

    def raw_set(self, sts):
        return {
            "metadata": {
                "name": sts.name,
                "namespace": "default",
                "uid": sts.name,
                "resourceVersion": str(sts.version),
                "generation": sts.generation,
                "labels": sts.labels,
                "annotations": dict(sts.annotations),
            },
            "spec": {
                "replicas": sts.replicas,
                "selector": {"matchLabels": {"app": sts.name}},
                "template": self.raw_template(sts, sts.image),
                "updateStrategy": sts.strategy,
                "podManagementPolicy": "OrderedReady" if self.setup.ordered else "Parallel",
                "minReadySeconds": self.setup.min_ready,
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {}}] if self.setup.claims else [],
                "persistentVolumeClaimRetentionPolicy": {"whenScaled": self.setup.claims},
            },
            "status": {
                "observedGeneration": sts.observed,
                "updateRevision": f"{sts.name}-{sts.update_image}",
                "currentRevision": f"{sts.name}-{sts.current_image}",
            },
        }

    def raw_revisions(self):
        return [
            {
                "metadata": {"name": f"{sts.name}-{image}", "ownerReferences": [sts.owner]},
                "revision": number,
                "data": {"spec": {"template": self.raw_template(sts, image)}},
            }
            for sts in self.sets.values()
            for number, image in enumerate(sts.history)
        ]
