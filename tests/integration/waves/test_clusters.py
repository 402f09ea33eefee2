"""`WaveRollout` with workers of its own: on two control planes, killed, of the last release, and with a codec."""

import re
from asyncio import gather
from contextlib import ExitStack
from dataclasses import replace

import pytest
from temporalio.client import Client
from temporalio.converter import DataConverter

from steadyroll.client import ConflictError, NoWorkerError, Rollouts, WaveSpec
from steadyroll.sandbox.api import SandboxApi
from steadyroll.sandbox.control_plane import ControlPlane
from steadyroll.sandbox.process import temporary_folder
from steadyroll.temporal_codec import with_codec
from tests.integration.cli.conftest import STEADYROLL
from tests.integration.test_compatibility import installed, release  # noqa: F401
from tests.integration.worker.codec import ForEachWorkflow
from tests.support.cluster import Cluster
from tests.support.receiver import Receiver
from tests.support.replay import new_replayer
from tests.support.waiting import until
from tests.support.waves import child_of, start_waves
from tests.support.worker import ROOT, WorkerProcess
from tests.support.workflows import terminate_open


@pytest.fixture
async def other_cluster(sandbox):
    """A namespace on a second control plane."""
    with temporary_folder() as folder:
        async with (
            ControlPlane.start(folder / "kubeconfig"),
            SandboxApi(folder / "kubeconfig") as api,
            Cluster.create(replace(sandbox, folder=folder, api=api)) as cluster,
        ):
            yield cluster


@pytest.fixture
async def second_worker(temporal, task_queue):
    """`await second_worker(cluster)` starts a worker on a task queue of its own."""
    with ExitStack() as stack:

        async def start(cluster, *args, env=None, **where):
            log = cluster.folder / "second-worker.log"
            worker = WorkerProcess(f"{task_queue}-2", *args, env=cluster.env | (env or {}), log=log, **where)
            stack.callback(worker.kill)
            await worker.start()
            return worker

        yield start
    await terminate_open(temporal, f"{task_queue}-2")


async def test_two_clusters_roll_in_waves_and_pause_only_once_both_have(
    cluster, other_cluster, temporal, start_worker, second_worker
):
    staging, production = cluster, other_cluster
    first, second, *_ = await gather(
        start_worker(),
        second_worker(production),
        *(each.make_set(name, 2) for each, name in ((staging, "cache"), (staging, "web"), (production, "cache"))),
    )
    assert await staging.api.list(production.path("statefulsets")) == []
    remote = {"taskQueue": second.task_queue, "namespace": production.namespace, "name": "cache"}
    await gather(staging.hold_stop("web-1"), production.hold_stop("cache-1"))
    run = await start_waves(
        staging, temporal, first.task_queue, ["cache"], {"targets": ["web", remote], "approve": True}
    )
    await run.until(reason="AwaitingApproval")
    await staging.wait_ready(image="app:v2")
    assert await production.template_image() == "app:v1"
    await run.signal("resume", {"wave": 2})
    await gather(staging.wait_pod("web-1", "terminating"), production.wait_pod("cache-1", "terminating"))
    await child_of(production, temporal, second.task_queue).until(reason="WaitingForPod")

    await second.terminate()
    with pytest.raises(NoWorkerError, match=f"task queue {second.task_queue}"):
        await (await Rollouts(temporal).by_id(run.handle.id)).pause("incident")
    await child_of(staging, temporal, first.task_queue, "web").until(phase="Paused")
    await run.until(f"No worker answers on task queue {second.task_queue}.", phase="Blocked", reason="NoWorker")
    await gather(staging.let_stop("web-1"), production.let_stop("cache-1"))
    await gather(staging.wait_ready("web"), production.wait_ready())
    await second.start()
    await run.until("incident", phase="Paused")
    assert (await staging.audit()).removed == ["cache-1", "cache-0", "web-1"]
    assert (await production.audit()).removed == ["cache-1"]

    await run.signal("resume")
    await run.ends("Completed", updated=6)
    await gather(staging.wait_ready("web", image="app:v2"), production.wait_ready(image="app:v2"))
    for audit in (await staging.audit(), await production.audit()):
        audit.assert_no_pod_removed_twice()
        audit.assert_max_unavailable(1)


async def test_the_parents_worker_may_die_in_each_state_and_needs_no_cluster(
    cluster, temporal, proxy, start_worker, second_worker
):
    proxy.refuse()
    async with Receiver() as receiver:
        parent, worker, *_ = await gather(
            start_worker("--notify-file", receiver.file_in(cluster.folder), kubeconfig=proxy.kubeconfig),
            second_worker(cluster),
            *(cluster.make_set(name, 2) for name in ("staging", "eu", "us")),
        )
        staging, eu, us = ({"taskQueue": worker.task_queue, "name": name} for name in ("staging", "eu", "us"))
        await gather(*(cluster.hold_stop(f"{name}-1") for name in ("staging", "eu", "us")))

        async def dies_in(reason):
            await run.until(reason=reason)
            await parent.restart()

        parent.kill()
        waves = {"targets": [staging], "soak": "10s"}, {"targets": [eu, us], "approve": True}
        run = await start_waves(cluster, temporal, parent.task_queue, *waves, onFailure="rollback")
        await parent.start()
        await cluster.wait_pod("staging-1", "terminating")
        await dies_in("RollingWave")
        await run.signal("pause")
        await dies_in("Paused")
        await run.signal("resume")
        await cluster.let_stop("staging-1")
        await dies_in("Soak")
        asked = await receiver.wait_for(reason="AwaitingApproval")
        assert re.search(rf"steadyroll resume {run.handle.id} --wave 2\b", asked["text"])
        await dies_in("AwaitingApproval")
        await cluster.hold_stop("staging-1")
        await run.signal("resume", {"wave": 2})
        await gather(cluster.wait_pod("eu-1", "terminating"), cluster.wait_pod("us-1", "terminating"))

        # The failure is seen while the sibling's worker cannot answer, so that the state lasts.
        worker.freeze()
        await child_of(cluster, temporal, worker.task_queue, "eu").handle.terminate()
        await run.until("Wave 2 failed")
        await parent.restart()
        worker.thaw()
        await gather(cluster.let_stop("eu-1"), cluster.let_stop("us-1"))
        await cluster.wait_pod("staging-1", "terminating")
        await dies_in("RollingBack")
        await cluster.let_stop("staging-1")
        await run.ends("Failed", "statefulset/eu. See each target", reason="RollbackIncomplete")
        await until(lambda: receiver.messages[-1]["reason"] == "RollbackIncomplete")

    await gather(cluster.wait_ready("staging", image="app:v1"), cluster.wait_ready("us", image="app:v1"))
    audit = await cluster.audit()
    assert audit.only("staging").removed == ["staging-1", "staging-0"] * 2
    audit.assert_never_removed("eu-0", "us-0")
    audit.assert_max_unavailable(1)
    await new_replayer().replay_workflow(await run.handle.fetch_history())


async def test_children_on_a_released_worker_are_steered_and_never_undone_on_a_guess(
    cluster,
    temporal,
    start_worker,
    second_worker,
    release,  # noqa: F811
):
    parent, old, *_ = await gather(
        start_worker(),
        second_worker(cluster, root=release, env=installed(release)),
        *(cluster.make_set(name, 2) for name in ("free", "checkpoint")),
    )
    free, checkpoint = (child_of(cluster, temporal, old.task_queue, name) for name in ("free", "checkpoint"))
    targets = {"name": "free", "delay": "1h"}, {"name": "checkpoint", "pauseAfter": [1]}
    wave = [{"taskQueue": old.task_queue, **each} for each in targets]
    run = await start_waves(cluster, temporal, parent.task_queue, wave, onFailure="rollback")
    await run.until("checkpoint. It is Paused (Checkpoint)")
    await free.until(reason="Delay")
    await run.signal("pause")
    await run.until(phase="Paused")
    assert (await free.progress())["phase"] == "Paused"
    await run.signal("resume")
    await gather(run.until(reason="RollingWave"), free.until(reason="Delay"))
    assert (await checkpoint.progress())["reason"] == "Checkpoint"

    await checkpoint.handle.cancel()
    result = await run.ends("Failed", reason="RollbackIncomplete")
    assert all("older than 0.2.0" in each["message"] for each in result["waves"][0]["targets"])
    assert sorted((await cluster.audit()).removed) == ["checkpoint-1", "free-1"]

    spec = WaveSpec.parse({"name": cluster.namespace, "waves": [{"targets": wave}]})
    with pytest.raises(ConflictError, match="too old for waves"):
        await Rollouts(temporal, old.task_queue).start(spec)
    assert (await temporal.get_workflow_handle(str(spec.target)).describe()).close_time


async def test_a_codec_with_a_key_for_each_workflow_reads_all_that_passes_between_them(cluster, start_worker):
    env = {"STEADYROLL_CODEC": "tests.integration.worker.codec:ForEachWorkflow", "PYTHONPATH": str(ROOT)}
    worker, _ = await gather(start_worker(env=env), cluster.make_set("cache", 2))
    converter = with_codec(DataConverter.default, ForEachWorkflow())
    rollouts = Rollouts(
        await Client.connect(cluster.env["TEMPORAL_ADDRESS"], data_converter=converter), worker.task_queue
    )
    template = {"namespace": cluster.namespace, "images": {"main": "app:v2"}}
    waves = [{"targets": [{"taskQueue": worker.task_queue, "name": name}]} for name in ("cache", "missing")]
    await cluster.hold_stop("cache-0")
    spec = WaveSpec.parse({"name": cluster.namespace, "template": template, "waves": waves, "onFailure": "rollback"})
    rollout = await rollouts.start(spec, reason="secret")

    async def has_replaced_one():
        return (await rollout.progress()).updated == 1

    await until(has_replaced_one)
    assert (await rollout.pause()).phase == "Paused"
    await cluster.let_stop("cache-0")
    await rollout.resume()
    result = await rollout.result()
    assert (result.phase, result.note, result.waves[1].targets[0].reason) == ("RolledBack", "secret", "NotFound")
    await cluster.wait_ready(image="app:v1")
    told = await cluster.run(STEADYROLL, "history", str(spec.target), env=env)
    assert "There is no StatefulSet missing" in told.stdout
    # Whoever lacks the key can still look for other waves.
    assert str(spec.target) in (await cluster.run(STEADYROLL, "list", "--closed", "20")).stdout
    assert (await cluster.run(STEADYROLL, "history", "waves/other", check=False)).returncode == 2
