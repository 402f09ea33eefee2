"""The worker's metrics. The gauges are derived for each scrape, so none can go stale.

The counters are the workflows' own (see `workflows/telemetry.py`), and come with the SDK's metrics.
"""

import socket
from collections.abc import Collection, Iterator

import aiohttp
from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from temporalio.runtime import PrometheusConfig

from steadyroll.model.progress import Phase
from steadyroll.telemetry.events import EventReporter
from steadyroll.telemetry.health import Health
from steadyroll.telemetry.taken_over import TakenOverSets

_TARGET = ["task_queue", "target_namespace", "kind", "name"]


class Metrics:
    def __init__(
        self,
        task_queue: str,
        namespaces: Collection[str],
        health: Health,
        reporter: EventReporter,
        taken_over: TakenOverSets,
    ) -> None:
        self._queue, self._namespaces = task_queue, namespaces
        self._health, self._reporter, self._taken_over = health, reporter, taken_over
        self._process = ProcessCollector(registry=None)
        # The SDK only serves its metrics from a server of its own. That one stays on loopback, and is read from here.
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.sdk = PrometheusConfig(f"127.0.0.1:{free.getsockname()[1]}", durations_as_seconds=True)

    async def text(self) -> bytes:
        await self._taken_over.refresh({*self._namespaces, *self._reporter.namespaces})
        async with aiohttp.request("GET", f"http://{self.sdk.bind_address}/metrics") as response:
            return await response.read() + generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        ready = _gauge("worker_ready", "1 while it reaches Temporal and Kubernetes.", "task_queue")
        ready.add_metric([self._queue], not self._health.problems)
        rollouts = _gauge(
            "rollout", "1 for the phase of each open rollout, and for a stall behind it.", *_TARGET, "phase", "reason"
        )
        since = _gauge("rollout_phase_start_time_seconds", "When it entered its phase.", *_TARGET)
        pods = _gauge("rollout_pods", "The pods of its target.", *_TARGET)
        updated = _gauge("rollout_pods_updated", "Those that are up to date.", *_TARGET)
        for each in self._reporter.rollouts:
            labels = [self._queue, each.target.namespace, each.target.kind, each.target.name]
            rollouts.add_metric([*labels, each.phase, each.reason], 1)
            # Pausing a stalled rollout mends nothing, so its alert must go on.
            if each.stall and each.phase is not Phase.STALLED:
                rollouts.add_metric([*labels, Phase.STALLED, each.stall], 1)
            since.add_metric(labels, each.since.timestamp())
            pods.add_metric(labels, each.total)
            updated.add_metric(labels, each.updated)
        taken = _gauge("set_taken_over", "1 for each set that steadyroll has switched to OnDelete.", *_TARGET, "group")
        for namespace, sets in self._taken_over.taken_over.items():
            for sts in sets:
                taken.add_metric([self._queue, namespace, "statefulset", sts.name, sts.group or ""], 1)
        yield from (ready, rollouts, since, pods, updated, taken, *self._process.collect())


def _gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"steadyroll_{name}", description, labels=labels)
