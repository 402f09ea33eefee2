"""A model of the scheduler and the nodes. Each pod has a node of its own in every zone, and one without the label."""

import random
from collections import defaultdict

LABEL = "topology.kubernetes.io/zone"
ZONES = "xyz"


class Scheduler:
    def __init__(self, cluster, seed):
        self.cluster, self.setup, self.loop = cluster, cluster.setup, cluster.loop
        self.random = random.Random(seed)
        # By pod: the zone of its next node, or None for one without the label; and until when no node fits it.
        self.bound_for, self.unschedulable_until = dict.fromkeys(self.setup.unlabelled), defaultdict(float)
        # By node, its zone.
        self.nodes = {}
        self.may_read_nodes = self.setup.may_read_nodes

    def schedule(self, pod):
        if self.setup.zones:
            self.loop.after(self.setup.scheduling, self._try, pod)
        else:
            self.loop.after(self.setup.boot, self.cluster.probe, pod)

    def _try(self, pod):
        if pod.state != "unready":
            return
        wait = self.unschedulable_until[pod.name] - self.loop.now
        pod.unschedulable = wait > 0
        if pod.unschedulable:
            self.loop.after(wait, self._try, pod)
        else:
            if self.setup.roaming and self.random.random() < 0.5:
                self.bound_for[pod.name] = self.random.choice(ZONES[: self.setup.zones])
            self.bind(pod)
            self.loop.after(self.setup.boot, self.cluster.probe, pod)
        self.cluster.changed("pods", pod)

    def bind(self, pod):
        zone = self.bound_for.get(pod.name, self._home(pod))
        pod.node = f"node-{pod.name}-{zone or 'plain'}"
        self.nodes.setdefault(pod.node, zone)
        if self.setup.zones_from == "pods":
            pod.zone = self.nodes[pod.node]
        self._note(pod)

    def _home(self, pod):
        return ZONES[pod.ordinal % self.setup.zones]

    def _note(self, pod):
        self.cluster.restrictions.zones[pod.name].append((self.loop.now, self.nodes[pod.node]))

    def relocate(self, change):
        self.bound_for[change[0]] = change[1]

    def cordon(self, change):
        self.unschedulable_until[change[0]] = self.loop.now + change[1]

    def label_nodes(self):
        for pod in self.cluster.pods.values():
            if pod.node and self.nodes[pod.node] is None:
                self.nodes[pod.node] = self._home(pod)
                self._note(pod)
