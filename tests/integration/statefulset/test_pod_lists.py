"""The read of a large set, which takes from a watch what the API server shows to be current."""

import pytest

from steadyroll.kube import pod_lists
from steadyroll.kube.api import Api
from steadyroll.kube.statefulsets import read_sets


@pytest.mark.parametrize(("one_by_one", "reused"), [(0.6, {"cache-2", "cache-3"}), (0.1, set())])
async def test_a_watch_that_lags_hides_no_change(cluster, monkeypatch, one_by_one, reused):
    monkeypatch.setattr(pod_lists, "LARGE_SET", 1)
    monkeypatch.setattr(pod_lists, "_ONE_BY_ONE", one_by_one)
    await cluster.make_set("cache", 6)
    async with Api(str(cluster.kubeconfig)) as api:
        (sts,) = await read_sets(api, cluster.namespace, "cache")
        watched = await pod_lists.read_pods_of(api, cluster.namespace, sts, {})
        del watched["cache-4"]
        await cluster.scale("cache", 5)
        await cluster.wait_ready()
        await cluster.set_image("cache", "app:v2")
        await cluster.delete("pods", "cache-1")
        await cluster.wait_pod("cache-1", image="app:v2")
        await cluster.break_pod("cache-0")

        pods = await pod_lists.read_pods_of(api, cluster.namespace, sts, watched)
        assert pods == await pod_lists.read_pods_of(api, cluster.namespace, sts, {})
    assert sorted(pods) == [f"cache-{ordinal}" for ordinal in range(5)]
    assert not pods["cache-0"].ready
    assert {name for name, pod in pods.items() if pod is watched.get(name)} == reused
