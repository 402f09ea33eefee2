"""The clients that a worker's activities share."""

import asyncio
from dataclasses import dataclass, field

from steadyroll.backends.lookups import Results
from steadyroll.backends.prometheus import Prometheus
from steadyroll.kube.api import Api
from steadyroll.kube.informer import SharedInformers


@dataclass(frozen=True)
class Clients:
    """What a worker can reach. It comes from the worker's own settings, never from input."""

    api: Api
    informers: SharedInformers
    # Empty means any namespace in which it has permissions.
    namespaces: frozenset[str] = frozenset()
    prometheus: Prometheus | None = None
    # Where a `workflow` action may start its child.
    hook_task_queues: frozenset[str] = frozenset()
    shared_lookups: Results = field(default_factory=dict)
    # By workflow ID, what makes the wait that is at rest on this worker send its next heartbeat now.
    resting: dict[str, asyncio.Event] = field(default_factory=dict)

    def serves(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces
