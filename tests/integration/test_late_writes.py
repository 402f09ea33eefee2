"""A patch that is late, since its worker froze or the network held it, undoes nothing and surprises nobody."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from temporalio.client import AsyncActivityCancelledError
from temporalio.testing import ActivityEnvironment

from steadyroll.activities.statefulset.write import Write
from steadyroll.activities.worker_deployment.write_versions import WriteVersions
from steadyroll.backends.clients import Clients
from steadyroll.core.lease import Holder, Lease, LeaseRecord
from steadyroll.kube.api import Api
from steadyroll.kube.leases import put_lease
from steadyroll.model.worker_deployment_spec import Limits
from steadyroll.statefulset.activity_types import WriteInput
from steadyroll.statefulset.ledger import Ledger, SetLedger
from steadyroll.statefulset.steps import EditSet, Patch
from steadyroll.worker_deployment.activity_types import WriteVersionsInput
from steadyroll.worker_deployment.steps import ApplyLimits, RestartVersion, VersionLimits
from tests.support.waiting import until
from tests.support.worker_deployments import DEFAULT, Orders

SAID = {"reason": "", "message": ""}
NOW = datetime(2026, 1, 1, tzinfo=UTC)
PASSED, AHEAD = NOW - timedelta(seconds=1), NOW + timedelta(hours=1)


async def test_late_limits_do_not_overwrite_newer_ones(cluster, temporal, start_worker, proxy):
    orders = await Orders.create(cluster, {"v1": 0})
    worker = await start_worker(kubeconfig=proxy.kubeconfig)
    held = proxy.hold("PATCH", "deployments/orders-v1")
    run = await orders.start(temporal, worker.task_queue, maxUnavailablePerVersion="50%", enforce=False)
    late = await held.hit()
    worker.kill()
    await run.signal("configure", {"maxUnavailablePerVersion": 1})
    await worker.restart()
    await run.ends("Completed")

    held.lift()
    await until(lambda: late.status)
    assert (await orders.limits("v1"))["maxUnavailable"] == 1


@pytest.mark.parametrize("unheard", ["the worker died", "the gateway gave up"])
async def test_paused_waits_for_limits_that_may_still_land(cluster, temporal, start_worker, proxy, unheard):
    orders = await Orders.create(cluster, {"v1": 0})
    worker = await start_worker(kubeconfig=proxy.kubeconfig)
    held = proxy.hold("PATCH", "deployments/orders-v1")
    run = await orders.start(temporal, worker.task_queue)
    await held.hit()
    await run.signal("pause")
    if unheard == "the worker died":
        worker.kill()
        await worker.restart()
    else:
        proxy.answer("PATCH", "deployments/orders-v1", 504)
        held.lift()
    await run.until(phase="Rolling", reason="RemovalPending")

    # Any change of the spec shuts the patch out.
    await orders.patch("v1", {"minReadySeconds": 1})
    await run.until(phase="Paused")
    if unheard == "the worker died":
        held.lift()
        await until(lambda: held.hits[0].status)
        assert await orders.limits("v1") == DEFAULT


@asynccontextmanager
async def worker_at(proxy, wanted=lambda: True):
    """Runs single activities at `NOW`. Temporal confirms them for as long as `wanted()`."""

    async def heartbeat():
        if not wanted():
            raise AsyncActivityCancelledError

    environment = ActivityEnvironment(
        SimpleNamespace(get_async_activity_handle=lambda **_: SimpleNamespace(heartbeat=heartbeat))
    )
    environment.info = replace(environment.info, started_time=NOW, workflow_run_id="run")
    async with Api(str(proxy.kubeconfig)) as api:
        yield environment.run, Clients(api, informers=None)


async def versions_write(cluster, kind, deadline):
    orders = await Orders.create(cluster, {"v1": 0})
    meta = (await orders.deployment("v1"))["metadata"]
    version = VersionLimits(
        name=meta["name"],
        uid=meta["uid"],
        owner_uid=orders.resource["metadata"]["uid"],
        generation=meta["generation"],
        limits=Limits(max_unavailable="25%" if kind == "restart" else 1),
    )
    async with Api(str(cluster.kubeconfig)) as api:
        record = LeaseRecord(holder=Holder(temporal_namespace="default", workflow_id="mine", run_id="run"))
        await put_lease(api, cluster.namespace, Lease("lease"), record)
    restart = RestartVersion(**SAID, version=version, revision=1, stamp="2026-01-01T00:00:00Z")
    step = restart if kind == "restart" else ApplyLimits(**SAID, versions=(version,))
    return WriteVersionsInput(namespace=cluster.namespace, lease="lease", step=step, deadline=deadline)


async def test_a_restart_that_times_out_while_it_reads_the_lease_writes_nothing(cluster, proxy):
    request = await versions_write(cluster, "restart", AHEAD)
    async with worker_at(proxy, wanted=lambda: not proxy.requests) as (run, clients):
        outcome = await run(WriteVersions(clients), request)
    assert proxy.writes == []
    assert "did not confirm" in outcome.refusal.message


@pytest.mark.parametrize(
    ("meanwhile", "cause"),
    [({"minReadySeconds": 1}, "stale"), ({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}, None)],
)
async def test_limits_that_another_edit_overtakes_are_not_called_invalid(cluster, proxy, meanwhile, cause):
    request = await versions_write(cluster, "limits", AHEAD)
    held = proxy.hold("PATCH", "deployments/orders-v1")
    async with worker_at(proxy) as (run, clients):
        writing = asyncio.create_task(run(WriteVersions(clients), request))
        late = await held.hit()
        await cluster.patch("deployments", "orders-v1", {"spec": meanwhile})
        held.lift()
        outcome = await writing
    assert (late.status, outcome.refusal and outcome.refusal.cause) == (422, cause)


@pytest.mark.parametrize("deadline", [AHEAD, PASSED], ids=["in time", "late"])
@pytest.mark.parametrize("kind", ["restart", "limits", "images"])
async def test_no_patch_is_sent_after_the_deadline_of_its_workflow(cluster, proxy, kind, deadline):
    async with worker_at(proxy) as (run, clients):
        if kind == "images":
            await cluster.make_set("cache", 0)
            uid = (await cluster.get("statefulsets", "cache"))["metadata"]["uid"]
            step = Patch(
                **SAID, change=EditSet(name="cache", uid=uid, generation=1, revision="", images={"main": "v2"})
            )
            ledger = Ledger(sets={"cache": SetLedger(uid=uid)})
            request = WriteInput(namespace=cluster.namespace, ledger=ledger, step=step, deadline=deadline)
            await run(Write(clients), request)
        else:
            await run(WriteVersions(clients), await versions_write(cluster, kind, deadline))
    assert [each.status for each in proxy.writes if each.method == "PATCH"] == ([200] if deadline == AHEAD else [])
