"""The chart on a real API server, with a worker that has only what the chart gives its pod."""

import asyncio
import json
from dataclasses import replace
from urllib.parse import urlsplit

from steadyroll.sandbox.api import Access
from steadyroll.sandbox.samples import create_sample
from tests.integration.deploy import chart
from tests.integration.deploy.test_chart import EVERYTHING
from tests.integration.statefulset.test_operator_owned import make_owned_set, make_owner
from tests.integration.telemetry.test_reporting import until_event
from tests.support.cluster import Cluster
from tests.support.waiting import until
from tests.support.worker import ROOT

# The one thing that a test cannot give a process is the path at which the kubelet mounts the account.
MOUNT = """
from pathlib import Path
from steadyroll.kube import kubeconfig
kubeconfig.SERVICE_ACCOUNT = Path("{0}")
"""


async def grant(cluster, *rights):
    """A release with just these rights. The validation is slow, and the first test has it."""
    await chart.install(cluster, {"replicas": 0, "rights": dict.fromkeys(rights, True)}, "--disable-openapi-validation")


async def mount_token(home, bound_to):
    """A token of the chart's account, which is good for as long as the Secret `bound_to` exists."""
    await home.api.create(home.path("secrets"), {"metadata": {"name": bound_to}})
    request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": bound_to}}}
    token = (await home.api.create(home.path("serviceaccounts", "steadyroll/token"), request))["status"]["token"]
    (home.folder / "next").write_text(token)
    (home.folder / "next").rename(home.folder / "token")
    return token


async def test_the_charts_pod_is_restricted_and_its_account_rolls_through_a_rotation_of_its_token(
    sandbox, cluster, roll_own, start_worker, task_queue, port
):
    for values in (chart.REQUIRED, chart.REQUIRED | EVERYTHING):
        await cluster.helm("lint", "--strict", chart.CHART, "--values=-", stdin=json.dumps(values))
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:v2")
    async with Cluster.create(sandbox) as home:
        restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
        await home.api.patch(f"/api/v1/namespaces/{home.namespace}", restricted)
        admitted = await home.kubectl("run", "plain", "--image=app:v1", "--dry-run=server", check=False)
        assert "violates PodSecurity" in admitted.stderr
        values = {"taskQueue": task_queue, "temporal": {"address": cluster.env["TEMPORAL_ADDRESS"]}}
        assert "push it" in await chart.install(home, values)

        async def both_run():
            return (await home.get("poddisruptionbudgets", "steadyroll"))["status"]["currentHealthy"] == 2

        await until(both_run)
        [container] = (await home.get("deployments", "steadyroll"))["spec"]["template"]["spec"]["containers"]
        access = Access.read(home.kubeconfig)
        first = await mount_token(home, "first")
        (home.folder / "ca.crt").write_text(access.authority)
        (home.folder / "sitecustomize.py").write_text(MOUNT.format(home.folder))
        server = urlsplit(access.server)
        env = {each["name"]: each["value"] for each in container["env"]} | {
            "KUBECONFIG": "",
            "HOME": str(home.folder),
            "KUBERNETES_SERVICE_HOST": server.hostname,
            "KUBERNETES_SERVICE_PORT": str(server.port),
            "PYTHONPATH": str(home.folder),
        }
        args = [port.flag if arg.startswith("--listen=") else arg for arg in container["args"][1:]]
        worker = await start_worker(*args, env=env)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            await port.until(container[probe]["httpGet"]["path"], 200)

        run = await roll_own(pauseAfter=[1])
        await run.until(f"add {cluster.namespace} to namespaces", phase="Blocked", reason="MissingRight")
        await chart.install(home, values | {"namespaces": [cluster.namespace]})
        await run.until(reason="Checkpoint")

        await mount_token(home, "second")
        await home.delete("secrets", "first")

        async def revoked():
            async with replace(access, token=first).session() as session, session.get("/api") as reply:
                return reply.status == 401

        await until(revoked, interval=0.5)
        await run.signal("resume")
        assert (await run.result())["phase"] == "Completed"
        assert (await cluster.audit()).removed == ["cache-1", "cache-0"]
        await until_event(cluster, "RolloutCompleted")
        assert first not in worker.log

        # With its Secrets mounted, the pod is admitted too.
        everything = EVERYTHING | {"namespaces": [], "watch": [], "monitoring": {}}
        [deployment] = await chart.objects("Deployment", everything)
        pod = {"metadata": {"name": "full"}, "spec": deployment["spec"]["template"]["spec"]}
        assert (await home.api.create(home.path("pods"), pod))["spec"]["volumes"]


async def test_each_ability_is_blocked_without_its_grant_and_works_with_it_alone(cluster, roll_own, start_worker):
    async def make_victoria_metrics():
        path, owner = await make_owner(cluster, "VMCluster", {"paused": True})
        await cluster.api.patch(f"{path}/status", {"status": {"updateStatus": "paused"}})
        await make_owned_set(cluster, "vmstorage", 1, owner)

    await asyncio.gather(
        grant(cluster),
        *(cluster.make_set(name, 1) for name in ("deleted", "undone", "advanced")),
        cluster.make_set("taken", 1, strategy="RollingUpdate"),
        cluster.make_set("ordered", 2, policy="OrderedReady", claims=["data"]),
        create_sample(cluster.api, cluster.namespace, versions={"v2": 1}, target=None),
        make_victoria_metrics(),
    )
    await asyncio.gather(cluster.drain("ordered-0"), *(cluster.set_image(n, "app:v2") for n in ("undone", "advanced")))
    await start_worker(kubeconfig=await cluster.kubeconfig_for("steadyroll"))

    # This one ability only tidies up, so that a rollout without it ends, and warns.
    for name in ("undone", "advanced"):
        result = await (await roll_own(name=name)).result()
        assert result["phase"] == "Completed"
        assert "rights.advanceRevision=true" in "".join(result["warnings"])

    orders = {"workflow": "WorkerDeploymentRollout", "name": "orders", "maxUnavailablePerVersion": 1, "enforce": False}
    runs = {
        "deletePods": await roll_own(name="deleted", restart=True, removal="delete"),
        "patchSets": await roll_own(name="taken", images={"main": "app:v2"}),
        "rollback": await roll_own(name="undone", undo=True),
        "createPods": await roll_own(name="ordered", restart=True, maintenance=[0]),
        "victoriaMetrics": await roll_own(name="vmstorage", restart=True),
        "workerDeployments": await roll_own(**orders),
    }
    for value, run in runs.items():
        await run.until(f"rights.{value}=true", phase="Blocked", reason="MissingRight")
    assert sorted((await cluster.audit()).removed) == ["advanced-0", "undone-0"]

    for value, run in runs.items():
        assert (await run.progress())["phase"] == "Blocked", value
        await grant(cluster, value)
        assert (await run.result())["phase"].startswith("Completed"), value
    await grant(cluster, "advanceRevision")
    await cluster.set_image("advanced", "app:v3")
    assert (await (await roll_own(name="advanced")).result())["warnings"] == []

    removed = (await cluster.audit()).removed[2:]
    assert removed == ["deleted-0", "taken-0", "undone-0", "ordered-1", "vmstorage-0", "advanced-0"]
    assert await cluster.images("taken") | await cluster.images("undone") == {"taken-0": "app:v2", "undone-0": "app:v1"}
    await cluster.wait_pod("ordered-1")
    status = (await cluster.get("statefulsets", "advanced"))["status"]
    assert status["currentRevision"] == status["updateRevision"]
    assert (await cluster.get("deployments", "orders-v2"))["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 1
    await until_event(cluster, "RolloutCompleted", "orders")


async def test_the_uninstall_recipe_leaves_no_takeover_no_pod_owed_and_no_open_rollout(
    cluster, temporal, roll_own, start_worker, task_queue
):
    await asyncio.gather(
        grant(cluster, "patchSets", "createPods"),
        cluster.make_set("owing", 2, strategy="RollingUpdate", policy="OrderedReady"),
        cluster.make_set("halfway", 2, strategy="RollingUpdate"),
        cluster.make_set("untouched", 1),
    )
    await cluster.drain("owing-0")
    await cluster.patch("pods", "owing-1", {"metadata": {"finalizers": ["test/hold"]}})
    await start_worker(kubeconfig=await cluster.kubeconfig_for("steadyroll"))
    halfway = await roll_own(name="halfway", images={"main": "app:v2"}, pauseAfter=[1])
    owing = await roll_own(name="owing", restart=True, maintenance=[0])
    await cluster.wait_pod("owing-1", "terminating")
    await owing.handle.terminate()
    await cluster.patch("pods", "owing-1", {"metadata": {"finalizers": None}})
    await halfway.until(reason="Checkpoint")

    async def strategies():
        sets = await cluster.list("statefulsets")
        return {each["metadata"]["name"]: each["spec"]["updateStrategy"]["type"] for each in sets}

    assert set((await strategies()).values()) == {"OnDelete"}
    recipe = (ROOT / "deploy/wind-down.sh", task_queue, cluster.namespace)
    misspelt = await cluster.run(recipe[0], f"{task_queue}-typo", cluster.namespace, check=False)
    assert (misspelt.returncode, "No worker polls" in misspelt.stderr) == (1, True), misspelt
    refused = await cluster.run(*recipe, check=False)
    assert refused.returncode == 1, refused
    assert "would make Kubernetes restart halfway-0" in refused.stderr
    assert (await halfway.progress())["phase"] == "Cancelled"
    assert sorted((await cluster.audit()).removed) == ["halfway-1", "owing-1"]

    assert (await (await roll_own(name="halfway")).result())["phase"] == "Completed"
    assert "untouched" not in (await cluster.run(*recipe)).stdout
    await cluster.helm("uninstall", "steadyroll")
    await cluster.wait_pod("owing-1")
    assert await strategies() == {"owing": "RollingUpdate", "halfway": "RollingUpdate", "untouched": "OnDelete"}
    assert not any(each["metadata"].get("annotations") for each in await cluster.list("statefulsets"))
    assert await cluster.list("leases") == await cluster.list("roles") == []

    async def none_is_open():
        query = f"TaskQueue = '{task_queue}' AND ExecutionStatus = 'Running'"
        return (await temporal.count_workflows(query)).count == 0

    await until(none_is_open)
