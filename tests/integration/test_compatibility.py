"""Today's worker and client work with those of the last release, which is taken from the git history."""

import json
import sys
from asyncio import gather

import pytest

from tests.support.release import check_out_release, installed
from tests.support.worker import ROOT

CLI = "from steadyroll.cli.app import main; main()"
PROGRAM = """
import asyncio, sys
from steadyroll.client import Rollouts, StatefulSetSpec
from steadyroll.model.base import InputError
from steadyroll.model.fleet_spec import WorkerDeploymentSpec
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import Gate
from steadyroll.model.target import Target
from steadyroll.workflows.statefulset import StatefulSetRollout
from steadyroll.workflows.worker_deployment import WorkerDeploymentRollout

async def main(queue, namespace):
    rollouts = await Rollouts.connect(queue)
    spec = StatefulSetSpec(namespace=namespace, name="cache", images={"main": "app:v2"}, paused=True)
    rollout = await rollouts.start(spec)
    await rollout.add_maintenance(0, reason="disk swap")
    await rollout.configure(max_unavailable=2)
    assert (await (await rollouts.find(spec.target)).progress()).phase is Phase.PAUSED
    await rollout.resume("go")
    print((await rollout.result()).model_dump_json())

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return check_out_release(tmp_path_factory.mktemp("release"))


async def test_a_rollout_that_the_released_worker_began_ends_on_todays(cluster, start_worker, roll_own, release):
    released, _ = await gather(
        start_worker(root=release, env=installed(release)), cluster.make_set("cache", 4, strategy="RollingUpdate")
    )
    await cluster.hold_stop("cache-2")
    run = await roll_own(images={"main": "app:v2"}, delay="1s")
    await cluster.wait_pod("cache-2", "terminating")
    assert "workerVersion" not in await run.until("cache-2", reason="WaitingForPod")
    await released.terminate()
    await cluster.let_stop("cache-2")

    await start_worker()
    assert (await run.ends("Completed", updated=4))["workerVersion"]
    assert (await cluster.strategy("cache"))["type"] == "RollingUpdate"
    audit = await cluster.audit()
    assert audit.removed == ["cache-3", "cache-2", "cache-1", "cache-0"]
    audit.assert_max_unavailable(1, delay=1)


@pytest.mark.parametrize("old", ["client", "worker"])
async def test_a_client_steers_a_rollout_on_a_worker_of_the_other_release(cluster, start_worker, release, old):
    client_root, worker_root = (release, ROOT) if old == "client" else (ROOT, release)
    worker, _ = await gather(start_worker(root=worker_root, env=installed(worker_root)), cluster.make_set("cache", 3))

    async def python(*args):
        return (await cluster.run(sys.executable, "-c", *args, env=installed(client_root))).stdout

    async def cli(command, *args):
        return await python(
            CLI, command, "sts/cache", "-n", cluster.namespace, "--task-queue", worker.task_queue, *args
        )

    result = json.loads(await python(PROGRAM, worker.task_queue, cluster.namespace))
    assert (result["phase"], result["skipped"]) == ("CompletedWithSkips", ["cache-0"])
    assert sorted((await cluster.audit()).removed) == ["cache-1", "cache-2"]

    mark = await cluster.mark()
    await cli("restart", "--delay", "100ms")
    assert json.loads(await cli("status", "-o", "json"))["phase"] == "Completed"
    audit = (await cluster.audit()).since(mark)
    assert audit.removed == ["cache-2", "cache-1", "cache-0"]
    audit.assert_max_unavailable(1, delay=0.1)

    if old == "worker":
        command = (
            "start",
            "sts/cache",
            "--restart",
            "--leader-selector=role=primary",
            "--task-queue",
            worker.task_queue,
        )
        refused = await cluster.run(sys.executable, "-c", CLI, *command, check=False)
        assert (refused.returncode, "worker is too old" in refused.stderr) == (2, True), refused.stderr
