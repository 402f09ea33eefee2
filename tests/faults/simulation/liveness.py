"""A rollout that could go on does. This compares what it says that it waits for with the model cluster.

That each rollout ends is the auditor's promise. But people help it there, and so would hide a needless wait.
"""

import math
from collections import Counter

from steadyroll.model import keys
from tests.support.promises import Broken

# An idle rollout notices a change or a timeout up to 5 s late, and its watch may lag.
_NOTICES_WITHIN = 8
# After a fault, a removal that got no reply holds its slot for up to 45 s.
RECOVERS_WITHIN = 50
# How long a wait may stay with a dead or frozen worker: while a pod is being replaced, and otherwise.
FAILOVER, FAILOVER_AT_REST = 10, 90
_WAITS_FOR_A_POD = ("WaitingForPod", "PodUnavailable", "OtherSetUnavailable")


def _is_braked(sts):
    return sts.annotations.get(keys.PAUSED) == "true"


class Liveness:
    def __init__(self, world):
        self.world, self.setup, self.cluster, self.story = world, world.setup, world.cluster, world.story
        self.faulty_until, self.broken = -math.inf, []
        self._complaint, self._since = None, 0
        # By each wait whose worker does not run, the seconds for which another worker could have had it.
        self._stranded = Counter()

    def watch(self):
        """Once a second."""
        now, complaint = self.world.loop.now, None if self._awaits_failover() else self._needless_wait()
        # With quick pods and a lagging watch, each sample may fall between two removals.
        went = any(each.state == "terminating" and each.at > self._since for each in self.cluster.events[-20:])
        if complaint != self._complaint or went:
            self._complaint, self._since = complaint, now
        # A plan asks who leads, and is made again from a consistent read.
        if complaint and now - self._since >= _NOTICES_WITHIN + 2 * self.setup.leader_answers_in:
            self.broken.append(Broken("goes on", f"From {self._since:.3f} to {now:.3f} {complaint}."))
        else:
            self.world.loop.after(1, self.watch)

    def _awaits_failover(self):
        world = self.world
        waits = [each for each in world.temporal.waits if each.wanted and not each.worker.running]
        for wait in waits if world.temporal.has_worker and world.loop.now >= world.server.down_until else ():
            self._stranded[wait] += 1
            seconds, pods = self._stranded[wait] - 2, self._in_flight(wait)
            world.counts["waits that failed over at rest"] += seconds == FAILOVER
            if seconds == (FAILOVER if pods else FAILOVER_AT_REST):
                said = f"At {world.loop.now:.3f} no worker had watched for {seconds} s, with {pods} being replaced."
                self.broken.append(Broken("failover", said))
        return bool(waits)

    def _in_flight(self, wait):
        """The pods that its rollout has removed, and that are neither back, overdue nor excused."""
        cluster, now, removed = self.cluster, self.world.loop.now, {}
        for each in cluster.events:
            if each.state == "terminating" and cluster.restrictions.rollouts.get(each.uid) is wait.rollout:
                removed[each.pod] = each.at
            elif each.state == "ready":
                removed.pop(each.pod, None)
        return [
            pod
            for pod, at in removed.items()
            if now < at + self.setup.ready_timeout
            and int(pod[2:]) < min(self.story.values("replicas", pod[0], at, now))
            and not self.story.during("maintenance", pod, at, now)
        ]

    def _needless_wait(self):
        operator, now = self.world.operator, self.world.loop.now
        runs, progress = operator.open_runs, operator.progress
        if now < self.faulty_until or len(runs) != 1 or progress is None:
            return None
        rollout = operator.rollouts[runs[0].first]
        if any(sts.state != "live" for sts in self.cluster.sets.values()):
            return None
        if progress.reason == "OutsideWindow":
            self.world.counts["seconds judged: waiting for a window"] += 1
            if progress.phase != "Rolling":
                return f"the rollout was {progress.phase} while it waited for a window"
            return "the rollout waited for a window that did not hold it" if self._is_open(rollout) else None
        if progress.reason == "PausedByAnnotation" and not any(map(_is_braked, self.cluster.sets.values())):
            return "the rollout was paused by an annotation that no set had"
        if progress.reason.endswith("DisruptionBudget"):
            self.world.counts["seconds judged: waiting for a disruption budget"] += 1
            return None if self._busy() else "the rollout waited for a disruption budget that had room"
        if progress.phase == "Stalled" and rollout.windows and not self._busy():
            return "the rollout was Stalled, though every pod was available"
        if progress.reason in _WAITS_FOR_A_POD and rollout.may_begin(now, now):
            self.world.counts["seconds judged: waiting for a pod"] += 1
            if not (busy := self._busy()):
                return "the rollout waited for a pod, though every pod was available"
            if rollout.only and self._chosen_are_done(busy, rollout):
                return f"the rollout waited for {sorted(busy)}, though the chosen pods were done"
            if pod := next((pod for pod in self.cluster.pods.values() if self._could_go(pod, busy, rollout)), None):
                return f"the rollout waited for {sorted(busy)}, though {pod.name} of their zone could go"
        return None

    def _is_open(self, rollout):
        """A rollback that someone has followed with a fix waits again."""
        now = self.world.loop.now
        return rollout.lifted <= now or any(opens <= now < closes for opens, closes in rollout.windows)

    def _delay(self):
        return max(self.story.values("delay", "a", 0, math.inf))

    def _busy(self):
        """The pods that are down, may hold a slot, or are being scaled away."""
        pods, settled = self.cluster.pods, self.world.loop.now - max(self._delay(), self.setup.min_ready)
        wanted = {f"{sts.name}-{ordinal}" for sts in self.cluster.sets.values() for ordinal in range(sts.replicas)}
        serving = {name for name, pod in pods.items() if pod.state == "ready" and pod.transition < settled}
        return (wanted | pods.keys()) - (wanted & serving - self.world.members.owed)

    def _chosen_are_done(self, busy, rollout):
        """A pod that an earlier rollout removed is waited for all the same."""
        cluster, chosen = self.cluster, [self.cluster.pods.get(name) for name in rollout.only]
        removed = {each.pod for each in cluster.events if each.uid in cluster.restrictions.rollouts}
        done = all(pod and pod.image == pod.owner.image and pod.uid not in rollout.restarts for pod in chosen)
        return done and not busy & {*rollout.only, *removed, *self.world.members.owed}

    def _could_go(self, pod, busy, rollout):
        """Only where zones and `maxUnavailable` are all that could hold it back."""
        setup, story, cluster, now = self.setup, self.story, self.cluster, self.world.loop.now
        others = setup.ordered, setup.checks, setup.leader, setup.hooks, setup.checkpoint, setup.pause_after_zone
        if any(others) or not setup.may_create or cluster.complaints or self.world.counts["move brake"]:
            return False
        # A later rollout, or one that began while a pod was away, has not seen where that pod was.
        if len(self.world.operator.rollouts) > 1 or any(self._was_unseen(name) for name in busy):
            return False
        zones = {zone for name in (pod.name, *busy) for zone in cluster.restrictions.zones_of(name, 0, now)}
        [budget] = story.values("budget", pod.owner.name, now, now)
        return (
            len(zones) == 1
            and len(busy) < budget
            and pod.name not in (*busy, *setup.last)
            and pod.image != pod.owner.image
            and pod.ordinal >= setup.partition
            and rollout.chooses(pod.name)
            and not story.during("maintenance", pod.name, now, now)
            # A broken pod is repaired first.
            and all(cluster.pods[name].image == pod.owner.image for name in busy if name in cluster.pods)
            and all(each.at < now - self._delay() for each in cluster.events if each.state == "terminating")
        )

    def _was_unseen(self, name):
        """It was scaled away or is new, or went before the rollout's first look."""
        story, began = self.story, self.setup.starts_at
        went = [each for each in self.cluster.events if each.pod == name and each.state == "terminating"]
        early = any(each.uid in story.outside and each.at < began + 1 for each in went)
        return early or int(name[2:]) >= min(story.values("replicas", name[0], 0, math.inf))
