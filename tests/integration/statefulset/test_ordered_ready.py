"""Under OrderedReady, steadyroll does the controller's job for the pods above one in maintenance."""

import json
from asyncio import gather

from steadyroll.sandbox.behaviour import READY_AT
from tests.support import manifests

# All but the creation of pods.
RULES = [
    {"apiGroups": [""], "resources": ["pods", "persistentvolumeclaims"], "verbs": ["get", "list", "watch"]},
    {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
    {"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": ["get", "list", "watch", "patch"]},
    {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]},
]


async def blocked_set(cluster, name, replicas, **options):
    """A set whose pod 1 is down."""
    await cluster.make_set(name, replicas, strategy="RollingUpdate", policy="OrderedReady", claims=["data"], **options)
    await cluster.drain(f"{name}-1")


async def test_a_blocked_scale_up_finishes_with_its_claims(cluster, roll):
    await blocked_set(cluster, "cache", 3)
    assert (await cluster.scale("cache", 5))["status"]["replicas"] == 3, "Kubernetes alone is stuck"
    await (await roll(maintenance=[1])).ends("Completed", total=5, available=4)
    assert sorted(await cluster.claims()) == [f"data-cache-{ordinal}" for ordinal in range(5)]
    await cluster.undrain("cache-1")
    await cluster.wait_ready()
    assert (await cluster.audit()).removed == []


async def test_a_blocked_scale_down_finishes_and_keeps_the_claims(cluster, roll):
    await blocked_set(cluster, "cache", 5)
    claims = await cluster.claims()
    await cluster.scale("cache", 3)
    # Kubernetes itself may remove a surplus pod, but only while every other one is Ready.
    assert (await cluster.audit()).removed == [], "Kubernetes alone is stuck"
    await (await roll(maintenance=[1])).ends("Completed", total=3)
    assert (await cluster.audit()).removed == ["cache-4", "cache-3"]
    assert sorted(await cluster.images()) == ["cache-0", "cache-1", "cache-2"]
    assert await cluster.claims() == claims


async def test_no_pod_is_removed_whose_claim_would_go_with_it(cluster, roll):
    await blocked_set(cluster, "cache", 3, retention={"whenScaled": "Delete"})
    claims = await cluster.claims()
    await cluster.scale("cache", 2)
    run = await roll(maintenance=[1])
    await run.until("whenScaled", phase="Blocked", reason="ScalingBlocked")
    assert (await cluster.audit()).removed == []
    assert await cluster.claims() == claims


async def test_with_creation_off_or_without_the_right_it_blocks_before_an_outage(cluster, roll, start_worker, roll_own):
    account = await cluster.make_account(RULES)
    await gather(start_worker(kubeconfig=account), blocked_set(cluster, "off", 3), blocked_set(cluster, "denied", 3))
    spec = {"images": {"main": "app:v2"}, "maintenance": [1]}
    off, denied = await roll(name="off", createBlockedPods=False, **spec), await roll_own(name="denied", **spec)
    await off.until("createBlockedPods", phase="Blocked", reason="WouldNotBeRecreated")
    await denied.until("create pods", phase="Blocked", reason="MissingRight")
    assert (await cluster.audit()).removed == []
    assert (await cluster.get("statefulsets", "denied"))["metadata"]["generation"] == 1
    assert await cluster.get("leases", "steadyroll-statefulset-denied") is None


async def test_a_paused_rollout_still_creates_the_pod_that_it_owes(cluster, roll):
    await blocked_set(cluster, "cache", 3)
    await cluster.hold_stop("cache-2")
    run = await roll(images={"main": "app:v2"}, maintenance=[1])
    await cluster.wait_pod("cache-2", "terminating")
    await run.signal("pause")
    await run.until(phase="Paused")
    await cluster.let_stop("cache-2")
    await cluster.wait_pod("cache-2", image="app:v2")
    assert (await cluster.audit()).removed == ["cache-2"]


def rich_set():
    retention = {"whenDeleted": "Delete"}
    sts = manifests.statefulset("cache", 2, policy="OrderedReady", claims=["data", "logs"], retention=retention)
    template, claim = sts["spec"]["template"], sts["spec"]["volumeClaimTemplates"][0]
    claim["metadata"] |= {"labels": {"tier": "hot"}, "annotations": {"backup": "daily"}}
    claim["spec"]["storageClassName"] = "fast"
    template["metadata"] = {"labels": {"app": "cache", "tier": "db"}, "annotations": {"scrape": "true"}}
    template["spec"]["containers"][0] |= {
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [{"containerPort": 8482, "name": "http"}],
        "readinessProbe": {"httpGet": {"path": "/health", "port": "http"}},
        "resources": {"limits": {"memory": "1Gi"}},
    }
    template["spec"] |= {
        "initContainers": [{"name": "prepare", "image": "tools:v1"}],
        # The claim template of the same name wins over the first.
        "volumes": [{"name": "data", "emptyDir": {}}, {"name": "config", "configMap": {"name": "settings"}}],
        "hostname": "ignored",
        "tolerations": [{"key": "storage", "operator": "Exists"}],
        "securityContext": {"fsGroup": 2000},
        "terminationGracePeriodSeconds": 90,
    }
    return sts


def comparable(item, ordinal):
    """An object without its status, identity and times, and with its ordinal masked."""
    metadata = item["metadata"]
    for key in ("uid", "resourceVersion", "creationTimestamp", "managedFields"):
        del metadata[key]
    metadata.get("annotations", {}).pop(READY_AT, None)
    # The controller lists the claims' volumes in no fixed order.
    item["spec"].get("volumes", []).sort(key=lambda volume: volume["name"])
    text = json.dumps([metadata, item["spec"]]).replace(f'cache-{ordinal}"', 'cache-N"')
    return json.loads(text.replace(f'pod-index": "{ordinal}"', 'pod-index": "N"'))


async def test_a_created_pod_and_its_claims_equal_the_controllers(cluster, roll):
    await cluster.api.create(cluster.path("statefulsets"), rich_set())
    await cluster.wait_ready()
    await cluster.drain("cache-0")
    await cluster.scale("cache", 3)
    await (await roll(maintenance=[0])).ends("Completed")

    for plural, prefix in [("pods", ""), ("persistentvolumeclaims", "data-"), ("persistentvolumeclaims", "logs-")]:
        theirs, ours = [await cluster.get(plural, f"{prefix}cache-{ordinal}") for ordinal in (1, 2)]
        assert comparable(ours, 2) == comparable(theirs, 1)
