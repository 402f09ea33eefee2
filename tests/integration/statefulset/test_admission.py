"""No pod is removed that cannot come back, and a pod that is not back is explained within seconds."""

import json
import sys
from asyncio import gather

from tests.integration.statefulset.test_ordered_ready import RULES
from tests.support.waiting import until

WITHOUT_CREATING = [
    *RULES,
    {"apiGroups": [""], "resources": ["events"], "verbs": ["list"]},
    {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list"]},
]
ZONE = {"labels": {"rollout-group": "zones"}, "annotations": {"rollout-max-unavailable": "50"}}


async def edit_pod_spec(cluster, name, **spec):
    await cluster.api.patch(cluster.path("statefulsets", name), {"spec": {"template": {"spec": spec}}}, strategic=True)
    await cluster.observed("statefulsets", name)


async def enforce(cluster, level):
    """Returns once the API server applies it."""
    labels = {"pod-security.kubernetes.io/enforce": level}
    await cluster.api.patch(f"/api/v1/namespaces/{cluster.namespace}", {"metadata": {"labels": labels}})
    probe = ["run", "probe", "--image=app", '--overrides={"spec": {"hostNetwork": true}}', "--dry-run=server"]

    async def applied():
        return bool((await cluster.kubectl(*probe, check=False)).returncode) == bool(level)

    await until(applied)


async def steadyroll(cluster, *args):
    return await cluster.run(sys.executable, "-c", "from steadyroll.cli.app import main; main()", *args, check=False)


async def test_a_template_that_admission_refuses_costs_no_pod_at_the_start_or_midway(cluster, roll):
    await gather(*(cluster.make_set(name, 4, **ZONE) for name in "ab"))
    await gather(enforce(cluster, "baseline"), *(edit_pod_spec(cluster, name, hostNetwork=True) for name in "ab"))
    run = await roll(group="zones", pauseAfter=["set"])
    plan = await steadyroll(cluster, "plan", "group/zones", "-o", "json")
    assert (plan.returncode, "PodSecurity" in json.loads(plan.stdout)["outcome"]["message"]) == (1, True), plan
    await run.until("hostNetwork", phase="Blocked", reason="WouldNotBeRecreated")
    assert (await cluster.audit()).removed == []

    await enforce(cluster, None)
    await run.until(reason="Checkpoint")
    await enforce(cluster, "baseline")
    await run.signal("resume")
    await run.until("b-3 stays", phase="Blocked")
    assert sorted((await cluster.audit()).removed) == ["a-0", "a-1", "a-2", "a-3"]


async def test_without_the_right_it_costs_one_pod_whatever_is_put_in_maintenance(cluster, start_worker, roll_own):
    account = await cluster.make_account(WITHOUT_CREATING)
    await gather(start_worker(kubeconfig=account), cluster.make_set("cache", 4), enforce(cluster, "baseline"))
    await edit_pod_spec(cluster, "cache", hostNetwork=True)
    run = await roll_own(maxUnavailable=50)
    await run.until("PodSecurity", phase="Blocked", reason="PodNotCreated")
    await run.signal("add_maintenance", 3)
    await run.until("PodSecurity", phase="Blocked", skipped=["cache-3"])
    assert (await cluster.audit()).removed == ["cache-3"]


async def test_a_pod_that_someone_else_removed_is_explained_too(cluster, roll):
    await gather(cluster.make_set("cache", 2), enforce(cluster, "baseline"))
    await edit_pod_spec(cluster, "cache", hostNetwork=True)
    await cluster.delete("pods", "cache-1")
    await (await roll()).until("PodSecurity", phase="Blocked", reason="PodNotCreated")


async def test_a_pod_that_the_set_no_longer_owns_is_not_called_missing(cluster, roll):
    await cluster.make_set("cache", 3)
    await cluster.set_image("cache", "app:v2")
    await cluster.label("cache-1", {"app": "debugging"}, "pods")
    run = await roll()
    await run.until("cache-1 exists, but StatefulSet cache does not own it", phase="Blocked")
    await cluster.label("cache-1", {"app": "cache"}, "pods")
    await run.ends("Completed")


async def test_a_stall_gives_the_pods_own_cause(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.hold_stop("cache-1")
    await cluster.drain("cache-1")
    run = await roll(restart=True, readyTimeout="2s", removal="delete")
    await cluster.wait_pod("cache-1", "terminating")
    await cluster.let_stop("cache-1")
    progress = await run.until("Its node is drained", phase="Stalled")
    assert "template" not in progress["message"]
    assert progress["message"].endswith(f"kubectl describe pod cache-1 -n {cluster.namespace}")


async def test_a_pruned_revision_is_promised_by_neither_plan_nor_undo(cluster, roll):
    await cluster.make_set("cache", 1)
    await cluster.patch("statefulsets", "cache", {"spec": {"revisionHistoryLimit": 0}})
    await (await roll(images={"main": "app:v2"})).ends("Completed")

    async def pruned():
        return len(await cluster.list("controllerrevisions")) == 1

    await until(pruned)
    progress = await (await roll(undo=True)).ends("Failed", reason="NoFormerRevision")
    assert progress["warnings"] == []
    plan = await steadyroll(cluster, "plan", "sts/cache", "--undo", "-o", "json")
    assert json.loads(plan.stdout)["outcome"]["reason"] == "NoFormerRevision"
