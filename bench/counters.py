"""Reads the servers' own counters. They count every client, so the sandbox must be the benchmark's alone."""

from collections import Counter

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from steadyroll.sandbox.api import Access

HEARTBEATS, QUERIES = "grpc_RecordActivityTaskHeartbeat", "grpc_QueryWorkflow"


async def actions(sandbox) -> Counter:
    """By type, what Temporal counts as an Action."""
    async with aiohttp.ClientSession() as session:
        samples = await _samples(session, sandbox.temporal.metrics_url, "action")
    counted = Counter()
    for each in samples:
        counted[each.labels["action_type"]] += each.value * (each.labels["namespace"] == "default")
    return counted


async def pod_list_bytes(sandbox) -> float:
    """As sent: the API server compresses a large reply."""
    async with Access.read(sandbox.kubeconfig).session() as session:
        samples = await _samples(session, "/metrics", "apiserver_response_sizes_sum")
    return sum(each.value for each in samples if (each.labels["resource"], each.labels["verb"]) == ("pods", "LIST"))


async def _samples(session, url, name):
    async with session.get(url, raise_for_status=True) as reply:
        lines = [line for line in (await reply.text()).splitlines() if line.startswith(f"{name}{{")]
    assert lines, f"{url} has no metric {name}"
    return [sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples]
