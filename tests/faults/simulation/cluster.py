"""A model cluster: its objects, the StatefulSet controller and the kubelet. It records what happens to pods."""

import itertools

from tests.faults.simulation import policy
from tests.faults.simulation.objects import CHURNING, Claim, Pod, Set, is_bad
from tests.faults.simulation.raw import failed_create, raw_pod, raw_set
from tests.faults.simulation.scheduler import Scheduler
from tests.support.audit import PodEvent
from tests.support.restrictions import Restrictions
from tests.support.story import EVERY

REFUSAL = 'admission webhook "policy.example" denied the request'
_RETRY_CREATE = 2
_FAILS_AFTER = 3


class Cluster:
    def __init__(self, loop, setup, story, seed):
        self.loop, self.setup, self.story = loop, setup, story
        self.restrictions = Restrictions(
            set_delay=setup.set_delay, pause_after_zone=policy.pauses_after_zone(setup), last=policy.last(setup)
        )
        self.scheduler = Scheduler(self, seed)
        self.sets, self.pods, self.claims, self.leases, self.budgets = {}, {}, {}, {}, {}
        # The pods whose node is down: they are not Ready, and nor is any successor.
        self.sick = set()
        # The image whose pods admission refuses, or EVERY; and by pod, the controller's last Event about that.
        self.refused, self.complaints = None, {}
        self.may_create = setup.may_create
        self.events, self.changes, self.watchers, self.members = [], [], [], None
        self._uids, self._reconciling, self._retrying = itertools.count(), False, False
        for name in "abc"[: setup.sets]:
            strategy = self.rolling_update if setup.takeover else {"type": "OnDelete"}
            sts = self.sets[name] = Set(name, setup.replicas, strategy, {}, uid=name)
            if spec := policy.annotation(setup.at_first):
                sts.annotations["steadyroll/spec"] = spec
            if setup.sets > 1:
                sts.labels["steadyroll/group"] = "g"
            self.story.note("min_ready", name, setup.min_ready)
            self.story.note("partition", name, sts.partition)
            self.edit(sts)
            for ordinal in range(sts.replicas):
                pod = self._add(f"{name}-{ordinal}", sts, sts.image, at=-100)
                pod.started, pod.transition = True, -90
                if setup.zones:
                    self.scheduler.bind(pod)
                self._enter(pod, "ready")
        self._count_budgets()

    @property
    def version(self):
        return len(self.changes)

    @property
    def rolling_update(self):
        partition = self.setup.partition
        return {"type": "RollingUpdate", "rollingUpdate": {"partition": partition} if partition else {}}

    @property
    def existing_sets(self):
        return [sts for sts in self.sets.values() if sts.state != "deleted"]

    def changed(self, plural, item, kind="MODIFIED"):
        item.version = self.version + 1
        self._publish(plural, kind, (raw_pod if plural == "pods" else raw_set)(self, item))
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

    def edit(self, sts, *, by=None, **spec):
        if any(getattr(sts, key) != value for key, value in spec.items()):
            vars(sts).update(spec, generation=sts.generation + 1, last_edited_by=by)
        self.story.note("target", sts.name, sts.image, self.loop.now)
        if sts.state == "live":
            self.story.note("replicas", sts.name, sts.replicas, self.loop.now)
            self.changed("statefulsets", sts)

    # Admission

    def refuse(self, image):
        self.refused = image
        for name in self.sets:
            self.story.note("refused", name, image, self.loop.now)
        # A dry run shows that the cause is gone, before the controller tries again.
        if image is None and self.story.dry_runs:
            for name in self.complaints:
                self.story.end("uncreated", self.loop.now, name)

    def refusal(self, image):
        return REFUSAL if self.refused in (EVERY, image) else None

    # The garbage collector

    def delete_set(self, sts, *, orphan):
        self.story.note("replicas", sts.name, 0, self.loop.now)
        self.story.begin("deleted", self.loop.now, sts.name)
        sts.state = "orphaning" if orphan else "deleted"
        self.changed("statefulsets", sts, "MODIFIED" if orphan else "DELETED")
        self.loop.after(self.setup.controller_lag, self._collect, sts, sts.uid, orphan)

    def _collect(self, sts, uid, orphan):
        for pod in [pod for pod in self.pods.values() if pod.owner_uid == uid]:
            if orphan:
                pod.owner_uid = None
                self.changed("pods", pod)
            else:
                self.delete(pod)
        if orphan:
            sts.state = "deleted"
            self.changed("statefulsets", sts, "DELETED")

    def create_set(self, sts):
        vars(sts).update(uid=f"{sts.name}{next(self._uids)}", state="live", generation=1, observed=0)
        vars(sts).update(current_image=sts.image, last_edited_by=None)
        if all(pod.owner_uid for pod in self.pods.values() if pod.owner is sts):
            sts.history = []
        self.story.end("deleted", self.loop.now, sts.name)
        self.story.note("replicas", sts.name, sts.replicas, self.loop.now)
        self.changed("statefulsets", sts, "ADDED")

    # The kubelet

    def create(self, name, sts, image, owner_uid):
        pod = self._add(name, sts, image, self.loop.now)
        pod.owner_uid = owner_uid
        if owner_uid != sts.uid or sts.state == "deleted":
            self.loop.after(self.setup.controller_lag, self._collect, sts, owner_uid, False)
        self.story.end("uncreated", self.loop.now, name)
        self._enter(pod, "unready")
        self.scheduler.schedule(pod)

    def _add(self, name, sts, image, at):
        pod = self.pods[name] = Pod(name, sts, f"{next(self._uids):013}", image, at, at, sts.uid)
        self.story.revisions[pod.uid] = image
        if self.setup.claims and f"data-{name}" not in self.claims:
            self.add_claim(f"data-{name}")
        return pod

    def add_claim(self, name):
        self.claims[name] = Claim(f"{next(self._uids)}")
        self.story.claims_before.setdefault(name, self.claims[name].uid)

    def probe(self, pod):
        if pod.state == "unready" and pod.name not in self.sick and (pod.node or not self.setup.zones):
            pod.started = True
            if is_bad(pod.image):
                self.changed("pods", pod)
                if pod.image == CHURNING:
                    self.loop.after(_FAILS_AFTER, self._fail, pod)
            else:
                pod.transition = self.loop.now
                self._enter(pod, "ready")

    def _fail(self, pod):
        if pod.state == "unready":
            pod.failed = True
            self.changed("pods", pod)

    def fail_probe(self, pod):
        if pod.state == "ready":
            pod.transition = self.loop.now
            self._enter(pod, "unready")

    def delete(self, pod, *, by=None):
        """`by` is the rollout that causes it, if any."""
        if pod.state == "terminating":
            return
        if by:
            self.restrictions.rollouts[pod.uid] = by
        else:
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
        if self.members:
            self.members.entered(pod)
        if state == "ready" and self.setup.min_ready:
            self.loop.after(self.setup.min_ready, self._reconcile)

    # The controllers

    def _reconcile(self):
        self._reconciling = False
        for sts in [sts for sts in self.sets.values() if sts.state == "live"]:
            self._adopt(sts)
            if sts.observed != sts.generation:
                sts.observed, sts.update_image = sts.generation, sts.image
                sts.history = [*(image for image in sts.history if image != sts.image), sts.image]
                self.changed("statefulsets", sts)
            self._own_claims(sts)
            if self._scale(sts) and sts.strategy["type"] == "RollingUpdate":
                self._roll(sts)
        self._count_budgets()

    def _adopt(self, sts):
        for pod in self.pods.values():
            if pod.owner is sts and pod.owner_uid is None and pod.state != "terminating":
                pod.owner_uid = sts.uid
                self.changed("pods", pod)

    def pods_of(self, sts):
        return sorted((pod for pod in self.pods.values() if pod.owner_uid == sts.uid), key=lambda pod: pod.ordinal)

    def _available(self, pod):
        return pod.state == "ready" and self.loop.now >= pod.transition + self.setup.min_ready

    def _own_claims(self, sts):
        for pod in self.pods_of(sts) if self.setup.claims == "Delete" else ():
            claim = self.claims[f"data-{pod.name}"]
            claim.owned_at = (claim.owned_at or self.loop.now) if pod.ordinal >= sts.replicas else None

    def _scale(self, sts):
        """False while OrderedReady or a refused pod makes the controller wait."""
        created = True
        for ordinal in range(sts.replicas):
            if (name := f"{sts.name}-{ordinal}") not in self.pods:
                created &= self._try_create(name, sts, ordinal)
            elif self.pods[name].failed:
                self.delete(self.pods[name])
            if self.setup.ordered and not (created and self._available(self.pods[name])):
                return False
        if not created:
            return False
        for pod in reversed(self.pods_of(sts)):
            if pod.ordinal >= sts.replicas:
                self.delete(pod)
                if self.setup.ordered:
                    return False
        return True

    def _try_create(self, name, sts, ordinal):
        image = sts.current_image if ordinal < sts.partition else sts.update_image
        if not (refusal := self.refusal(image)):
            self.create(name, sts, image, sts.uid)
            return True
        self.complaints[name] = failed_create(self, sts, name, f'pods "{name}" is forbidden: {refusal}')
        self.story.begin("uncreated", self.loop.now, name)
        if not self._retrying:
            self._retrying = True
            self.loop.after(_RETRY_CREATE, self._retry)
        return False

    def _retry(self):
        self._retrying = False
        self._reconcile()

    def _roll(self, sts):
        for pod in reversed(self.pods_of(sts)):
            if pod.ordinal < sts.partition:
                if pod.image != sts.update_image:
                    return None
            elif pod.image != sts.update_image:
                return self.delete(pod, by=sts.last_edited_by)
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
