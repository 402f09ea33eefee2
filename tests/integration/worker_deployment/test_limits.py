"""The limits of a WorkerDeployment's versions: applied, kept, and refused when they make no sense."""

from datetime import UTC, datetime

import pytest

from steadyroll.kube.api import Api
from steadyroll.kube.worker_deployments import read_versions
from steadyroll.model.worker_deployment_spec import WorkerDeploymentSpec
from steadyroll.sandbox import samples
from steadyroll.worker_deployment.preview import preview_versions
from steadyroll.worker_deployment.state import VersionsState
from tests.support.proxy import FaultProxy
from tests.support.replay import new_replayer
from tests.support.waiting import until
from tests.support.worker_deployments import DEFAULT, Orders
from tests.support.workflows import runs_of


async def generations(cluster):
    return {each["metadata"]["name"]: each["metadata"]["generation"] for each in await cluster.list("deployments")}


@pytest.mark.parametrize("kind", ["WorkerDeployment", "TemporalWorkerDeployment"])
async def test_only_the_strategy_of_owned_deployments_is_written(cluster, temporal, worker, kind):
    orders = await Orders.create(cluster, {"v0": 0, "v1": 2, "stray": 0, "foreign": 0}, kind=kind)
    other = await samples.create_sample(cluster.api, cluster.namespace, "billing", versions={}, kind=kind)
    await cluster.patch("deployments", "orders-stray", {"metadata": {"ownerReferences": None}})
    await cluster.patch(
        "deployments", "orders-foreign", {"metadata": {"ownerReferences": [samples.owner_reference(other)]}}
    )
    await orders.patch("v0", {"strategy": {"type": "Recreate", "rollingUpdate": None}})
    before, spec = await generations(cluster), (await orders.deployment("v1"))["spec"]

    for _ in range(2):
        run = await orders.start(temporal, worker.task_queue, maxUnavailablePerVersion="2", enforce=False)
        await run.ends("CompletedWithSkips", skipped=["orders-v0"])
        assert await generations(cluster) == before | {"orders-v1": before["orders-v1"] + 1}
    spec["strategy"]["rollingUpdate"]["maxUnavailable"] = 2
    assert (await orders.deployment("v1"))["spec"] == spec
    assert await orders.restarts("v1") == 0
    (await cluster.audit()).assert_nothing_removed()


@pytest.mark.short_history
async def test_limits_stick_through_continue_as_new_and_the_histories_replay(cluster, temporal, worker):
    orders = await Orders.create(cluster, {"v1": 2})
    run = await orders.start(
        temporal, worker.task_queue, roles={"deprecated": {"maxUnavailable": "100%"}}, restart=True
    )
    await run.until("Restarted orders-v1", phase="Enforcing")

    await orders.add_version("v2")
    await orders.limited("v2", 1)
    await orders.set_roles(current="v2", deprecated=["v1"])
    await orders.limited("v1", "100%")
    await run.signal("configure", {"maxUnavailablePerVersion": 3})
    await orders.limited("v2", 3)
    await orders.drift("v2")
    await orders.limited("v2", 3)
    await run.until(phase="Enforcing")

    await run.handle.cancel()
    await run.ends("Cancelled")
    assert (await orders.limits("v2"))["maxUnavailable"] == 3
    assert await orders.restarts("v1") == 1
    assert not (await cluster.get("leases", "steadyroll-workerdeployment-orders"))["spec"].get("holderIdentity")

    replayer = new_replayer()
    histories = await runs_of(temporal, run.handle)
    for history in histories:
        await replayer.replay_workflow(history)
        assert b"orders:v1" not in b"".join(each.SerializeToString() for each in history.events)
    assert len(histories) > 2


async def test_a_fight_is_named_and_other_versions_stay_covered(cluster, temporal, worker):
    orders = await Orders.create(cluster, {"v1": 0})
    run = await orders.start(temporal, worker.task_queue)

    async def fight():
        if await orders.limits("v1") != DEFAULT:
            await orders.drift("v1", manager="other-controller")
        return (progress := await run.progress())["reason"] == "LimitContested" and progress

    progress = await until(fight)
    assert "'other-controller'" in progress["message"]
    assert progress["nextAt"]
    await orders.add_version("v2")
    await orders.limited("v2", 1)
    await run.signal("configure", {"maxUnavailablePerVersion": 1})
    await orders.limited("v1", 1)


async def test_the_annotations_give_live_defaults_and_brake(cluster, temporal, worker):
    orders = await Orders.create(cluster, {"v1": 0}, annotations={"steadyroll/spec": "maxUnavailablePerVersion: 5%"})
    run = await orders.start(temporal, worker.task_queue, maxUnavailablePerVersion=None)
    await orders.limited("v1", "5%")
    second = await (await orders.start(temporal, worker.task_queue)).result()
    assert second["reason"] == "LeaseHeld"
    assert run.handle.id in second["message"]

    await orders.annotate({"steadyroll/paused": "true", "steadyroll/spec": "maxUnavailablePerVersion: 10%"})
    await run.signal("restart")
    progress = await run.until(reason="PausedByAnnotation", pendingSignals=0)
    assert progress["versions"][0]["limits"] == "Pending"
    assert ((await orders.limits("v1"))["maxUnavailable"], await orders.restarts("v1")) == ("5%", 0)
    await orders.annotate({"steadyroll/paused": None})
    await run.until("Restarted orders-v1", phase="Enforcing")
    assert (await orders.limits("v1"))["maxUnavailable"] == "10%"

    await run.signal("restart", {"roles": ["curent"]})
    await run.until("did you mean current?", phase="Paused", reason="BadSignal")


async def test_it_follows_a_migration_to_the_new_kind_and_ends_with_the_resource(cluster, temporal, worker):
    await samples.install_kind(cluster.api)
    old = await Orders.create(cluster, {"v1": 0}, kind="TemporalWorkerDeployment")
    run = await old.start(temporal, worker.task_queue, uid=old.resource["metadata"]["uid"])
    await run.until(phase="Enforcing")

    new = await Orders.create(cluster, {})
    owners = [samples.owner_reference(new.resource)]
    await cluster.patch("deployments", "orders-v1", {"metadata": {"ownerReferences": owners}})
    await cluster.api.delete(old.path)
    await new.drift("v1")
    await new.limited("v1", 1)
    await run.until("1 version of WorkerDeployment orders", phase="Enforcing")

    await cluster.api.delete(new.path)
    await run.ends("Completed", reason="ResourceDeleted")


async def test_bad_input_fails_before_any_write(cluster, temporal, worker):
    orders = await Orders.create(cluster, {"v1": 0})
    await orders.patch("v1", {"strategy": {"rollingUpdate": {"maxSurge": 0}}})
    before = await generations(cluster)
    for spec, reason, words in [
        ({"maxUnavailablePerVersion": "2.5%"}, "InvalidInput", "maxUnavailablePerVersion: '2.5%'"),
        ({"maxUnavailablePerVersion": 0}, "InvalidInput", "For orders-v1, maxUnavailable and maxSurge are both 0"),
        ({"maxUnavailablePerVersion": None}, "InvalidInput", "maxUnavailablePerVersion is required"),
        ({"name": "order"}, "NotFound", "no WorkerDeployment order in"),
        ({"uid": "another"}, "UidMismatch", "another cluster"),
    ]:
        await (await orders.start(temporal, worker.task_queue, **spec)).ends("Failed", words, reason=reason)
    assert await generations(cluster) == before
    assert await cluster.list("leases") == []


async def test_a_missing_right_blocks_and_a_missing_crd_fails(cluster, temporal, start_worker):
    orders = await Orders.create(cluster, {"v1": 0})
    reads = ["get", "list", "watch"]
    rules = [
        {"apiGroups": ["temporal.io"], "resources": ["workerdeployments"], "verbs": reads},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": reads},
    ]
    async with FaultProxy(await cluster.make_account(rules)) as proxy:
        # Other tests need the definitions, so the proxy hides them.
        hidden = proxy.answer("GET|WATCH", "/apis/temporal.io/", 404, "404 page not found", html=True)
        worker = await start_worker(kubeconfig=proxy.kubeconfig)
        await (await orders.start(temporal, worker.task_queue)).ends("Failed", reason="NotInstalled")
        hidden.lift()

        run = await orders.start(temporal, worker.task_queue)
        await run.until("may not patch deployments", phase="Blocked", reason="MissingRight")
        rules[-1]["verbs"] = [*reads, "patch"]
        await cluster.patch("roles", "worker", {"rules": rules})
        await run.until(phase="Enforcing")
        assert (await orders.limits("v1"))["maxUnavailable"] == 1


async def test_a_dry_run_says_what_it_would_write(cluster):
    await Orders.create(cluster, {"v1": 2})
    before = await generations(cluster)
    spec = WorkerDeploymentSpec(
        namespace=cluster.namespace, name="orders", max_unavailable_per_version="50%", restart=True
    )
    async with Api(str(cluster.kubeconfig)) as api:
        preview = preview_versions(spec, await read_versions(api, VersionsState(spec=spec)), datetime.now(UTC))
    assert preview.writes == ("Give orders-v1 maxUnavailable 50%.", "Restart orders-v1.")
    assert preview.progress.versions[0].max_unavailable == 1
    assert await generations(cluster) == before
