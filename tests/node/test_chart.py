"""The image from deploy/Dockerfile, installed with the chart's defaults, rolls a set from inside the cluster."""

import asyncio
import json

import pytest

from tests.integration.deploy import chart
from tests.node.harness import dockerfile
from tests.node.harness.relay import Relay
from tests.node.logs import print_logs
from tests.support import rollouts
from tests.support.cluster import Cluster
from tests.support.port import Port, until_total
from tests.support.recorder import state_of
from tests.support.waiting import until

# A worker compiles the standard library each time that it starts, which is slow on a busy machine.
STARTING = 240
DELAY = 2


async def prepare():
    await dockerfile.build()


@pytest.fixture(scope="module")
def image(node):
    asyncio.run(node.import_image(dockerfile.archive()))
    return dockerfile.IMAGE


@pytest.fixture
async def home(sandbox):
    """The release's namespace, which admits only restricted pods."""
    async with Cluster.create(sandbox) as home:
        restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
        await home.api.patch(f"/api/v1/namespaces/{home.namespace}", restricted)
        yield home
        await print_logs(home)


async def workers(home, count=2, state="ready"):
    """The worker pods, once there are just `count`, all in this state."""

    async def settled():
        pods = await home.list("pods")
        assert [state_of(pod) for pod in pods] == [state] * count
        return pods

    return await until(settled, STARTING)


def ports(pods):
    return [Port(f"{pod['status']['podIP']}:9090") for pod in pods]


def restarts(home):
    """Of all the workers that there have been."""
    pods = home.recorder.by_uid.values()
    return sum(each["restartCount"] for pod in pods for each in pod["status"].get("containerStatuses", ()))


async def test_a_rollout_survives_the_loss_of_both_workers_and_an_upgrade(
    cluster, home, node, app, image, temporal, task_queue
):
    values = {"image": image, "taskQueue": task_queue, "namespaces": [cluster.namespace]}
    values["temporal"] = {"address": node.temporal_address}
    await chart.install(home, values)
    await app.make_set(cluster, "cache", 5, stop=1)
    await cluster.make_pdb("cache")
    await cluster.set_image("cache", app.V2, hold_boot=True)
    first = await workers(home)

    status = (await home.kubectl("exec", "deployment/steadyroll", "--", "cat", "/proc/1/status", "/proc/mounts")).stdout
    lines = [line.split() for line in status.splitlines()]
    for confined in (["Uid:", "65532"], ["CapBnd:", "0" * 16], ["NoNewPrivs:", "1"], ["Seccomp:", "2"]):
        assert confined in [line[:2] for line in lines]
    assert [line[3].split(",")[0] for line in lines if line[1:2] == ["/"]] == ["ro"]

    run = await rollouts.start(cluster, temporal, task_queue, delay=f"{DELAY}s")
    await app.let_boot(cluster, "cache-4")

    # Each disruption comes while a replacement boots, so the next worker must know that its slot is taken.
    await cluster.wait_pod("cache-3", "unready", image=app.V2)
    await home.kubectl("delete", "pods", "--all", "--timeout=60s")
    second = await workers(home)
    for pod in first:
        [container] = home.recorder.by_uid[pod["metadata"]["uid"]]["status"]["containerStatuses"]
        assert container["state"]["terminated"]["exitCode"] == 0, "It did not end by itself on SIGTERM."
    await run.until("cache-3", phase="Rolling")
    await app.let_boot(cluster, "cache-3")

    await cluster.wait_pod("cache-2", "unready", image=app.V2)
    upgrading = await home.mark()
    await chart.install(home, values | {"podAnnotations": {"upgraded": "true"}})
    await app.let_boot(cluster, "cache-2")
    await home.kubectl("rollout", "status", "deployment/steadyroll", timeout=2 * STARTING)
    third = await workers(home)
    assert len({pod["metadata"]["uid"] for pod in (*first, *second, *third)}) == 6
    assert (await home.audit()).since(upgrading).least_ready() == 2

    await cluster.wait_pod("cache-1", "unready", image=app.V2)
    labels = {"task_queue": task_queue, "target_namespace": cluster.namespace, "name": "cache"}
    await until_total(ports(third), 2, "steadyroll_worker_ready")
    await until_total(ports(third), 5, "steadyroll_rollout_pods", **labels)
    await app.let_boot(cluster, "cache-1")
    await app.let_boot(cluster, "cache-0")
    await run.ends("Completed")
    await until_total(ports(third), 1, "steadyroll_rollouts_closed_total", phase="Completed", **labels)

    await cluster.wait_ready("cache", image=app.V2)
    audit = await cluster.audit()
    assert audit.removed == [f"cache-{ordinal}" for ordinal in (4, 3, 2, 1, 0)]
    assert audit.peak_unavailable("cache") == 1
    audit.assert_max_unavailable(1, delay=DELAY)
    assert restarts(home) == 0
    for pod in third:
        log = (await home.kubectl("logs", pod["metadata"]["name"])).stdout
        assert {json.loads(line)["level"].lower() for line in log.splitlines()} <= {"info", "warning"}, log


async def test_a_worker_is_unready_but_not_restarted_while_temporal_is_away(home, node, image, task_queue, sandbox):
    async with Relay(node.address, sandbox.temporal_address) as relay:
        values = {"image": image, "taskQueue": task_queue, "replicas": 1, "temporal": {"address": relay.address}}
        await chart.install(home, values)
        [port] = ports(await workers(home, 1))

        await relay.close()
        await workers(home, 1, "unready")
        assert [(await port.get(path))[0] for path in ("/livez", "/readyz")] == [200, 503]
        assert await port.total("steadyroll_worker_ready") == 0

        await relay.open()
        await workers(home, 1)
    assert restarts(home) == 0
