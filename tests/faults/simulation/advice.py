"""The way out, once the faults are over: people do what the message says, and only to what it names."""

import re

from tests.faults.simulation.clock import date
from tests.faults.simulation.cluster import REFUSAL
from tests.faults.simulation.objects import is_bad

# How long people leave a bad release alone unless the rollout reports a stall. Long enough for it to be overdue.
_WAIT_FOR_STALL = 30
# For a window that opens later than this, people do not wait.
_WAIT_FOR_WINDOW = 120


class Follower:
    def __init__(self, operator):
        self._operator, self._cluster = operator, operator.cluster
        self._began = operator.now

    def follow(self, progress):
        operator, message = self._operator, progress.message
        named = re.findall(r"\b[abc]-\d\b", message)
        deleted = [name for name in re.findall(r"\b[abc]\b(?!-)", message) if self._is_deleted(name)]
        if progress.reason == "OutsideWindow" and progress.next_at > date(operator.now + _WAIT_FOR_WINDOW):
            operator.lift_windows()
        # The parent's pause is lifted there.
        if progress.phase == "Rolling" or message.startswith("Paused: waves/"):
            return
        operator.world.say(f"following the advice for {progress.reason}")
        if progress.reason == "PausedByAnnotation":
            operator.unbrake(message.split()[0])
        elif "signal resume" in message or "steadyroll resume" in message:
            operator.resume()
        elif progress.reason == "NoLeader":
            # An orphan may lead.
            for name in self._cluster.sets:
                operator.create_set(name)
        elif "which last in" in message:
            operator.correct_last(named)
        elif progress.reason == "NoZones":
            self._cluster.scheduler.label_nodes()
        elif "may not get nodes" in message:
            self._cluster.scheduler.may_read_nodes = True
        elif "may not create pods" in message:
            self._cluster.may_create = True
        elif REFUSAL in message:
            operator.admit()
            for name in re.findall(r"cause, run: kubectl delete pod (\S+)", message):
                operator.heal(name)
                operator.evict(name)
        elif deleted and re.search("deleted|gone|vanished", message):
            for name in deleted:
                operator.create_set(name)
        elif "out of maintenance" in message or progress.reason == "UnreadableSetting":
            for pod in named:
                operator.heal(pod)
                operator.remove_maintenance(pod)
                operator.annotate_maintenance(pod, lift=True)
        elif re.search("removal:? delete", message):
            operator.remove_by_deleting()
        elif "delete the pod yourself" in message:
            operator.evict(named[0])
        else:
            for name in named:
                self._bring_back(name, progress)

    def _is_deleted(self, name):
        return name in self._cluster.sets and self._cluster.sets[name].state == "deleted"

    def _bring_back(self, name, progress):
        operator, cluster = self._operator, self._cluster
        pod, sts = cluster.pods.get(name), cluster.sets[name[0]]
        if name in cluster.sick:
            operator.heal(name)
        elif pod and is_bad(pod.image) and is_bad(sts.image):
            if progress.phase == "Stalled" or operator.now > self._began + _WAIT_FOR_STALL:
                for each in cluster.sets.values():
                    if is_bad(each.image):
                        operator.edit((each.name, "fixed"))
                        operator.fixed = True
        elif pod and pod.ordinal < sts.partition and is_bad(sts.current_image):
            # A set that was created again on a bad template has no good revision to keep below its partition.
            operator.lift_partition(sts.name)
        elif pod and is_bad(pod.image) and self._is_left_to_people(name, progress):
            operator.evict(name)

    def _is_left_to_people(self, name, progress):
        """Whoever gave `only` knows that no other pod is repaired."""
        operator = self._operator
        chosen = all(operator.rollouts[run.first].chooses(name) for run in operator.open_runs)
        return not chosen or re.search(r"[Bb]ring \S+( pod)? back|kubectl delete pod", progress.message)
