"""A ResourceQuota costs no pod, and blocks only the replacements that would not fit."""

import pytest

from tests.integration.statefulset.test_admission import edit_pod_spec
from tests.support import manifests
from tests.support.waiting import until

REFUSED = {"phase": "Blocked", "reason": "WouldNotBeRecreated"}


def cpu(amount):
    return [{"name": "main", "resources": {"requests": {"cpu": amount}}}]


async def make_set(cluster, replicas, **spec):
    """Each of its pods requests 100m."""
    sts = manifests.statefulset("cache", replicas)
    sts["spec"]["template"]["spec"]["containers"][0] |= cpu("100m")[0]
    sts["spec"]["template"]["spec"] |= spec
    await cluster.api.create(cluster.path("statefulsets"), sts)
    await cluster.wait_ready()


async def make_quota(cluster, name, hard, **spec):
    await cluster.api.create(
        cluster.path("resourcequotas"), {"metadata": {"name": name}, "spec": {"hard": hard, **spec}}
    )

    async def counted():
        return (await cluster.get("resourcequotas", name))["status"].get("used")

    await until(counted)


@pytest.mark.parametrize(("hard", "scopes"), [({"pods": "3"}, []), ({}, ["NotTerminating"])])
async def test_it_refuses_only_what_would_not_fit_without_the_old_pod(cluster, roll, hard, scopes):
    await make_set(cluster, 3)
    await make_quota(cluster, "small", {"cpu": "550m", **hard}, scopes=scopes)
    await edit_pod_spec(cluster, "cache", containers=cpu("250m"))
    await (await roll(maxUnavailable=3)).until("small", available=3, **REFUSED)
    assert (await cluster.audit()).removed == ["cache-2"]


async def test_a_pod_outside_its_scope_frees_nothing(cluster, roll):
    await make_set(cluster, 2)
    await make_quota(cluster, "no-best-effort", {"pods": "0"}, scopes=["BestEffort"])
    await edit_pod_spec(cluster, "cache", containers=[{"name": "main", "resources": None}])
    await (await roll(maxUnavailable=2)).until("no-best-effort", **REFUSED)
    assert (await cluster.audit()).removed == []


async def test_what_a_limit_range_adds_counts(cluster, roll):
    await cluster.make_set("cache", 3)
    await make_quota(cluster, "small", {"cpu": "300m"})
    defaults = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "200m"}}]}
    await cluster.api.create(cluster.path("limitranges"), {"metadata": {"name": "defaults"}, "spec": defaults})
    await (await roll(maxUnavailable=3, restart=True)).until("small", available=3, **REFUSED)
    assert (await cluster.audit()).removed == ["cache-2"]


async def test_a_full_one_hides_no_other(cluster, roll):
    await make_set(cluster, 2)
    await make_quota(cluster, "a-full", {"pods": "2"})
    await make_quota(cluster, "b-exceeded", {"cpu": "100m"})
    await (await roll(maxUnavailable=2, restart=True)).until("b-exceeded", **REFUSED)
    assert (await cluster.audit()).removed == []


async def test_a_pod_that_waits_for_room_is_not_given_that_of_a_serving_pod(cluster, roll):
    await cluster.make_set("cache", 2)
    await make_quota(cluster, "full", {"pods": "2"})
    await cluster.scale("cache", 3)
    await (await roll(maintenance=[2], restart=True)).until("exceeded quota", phase="Blocked", reason="PodNotCreated")
    assert (await cluster.audit()).removed == []
