"""The commands in docs/maintenance.md, run as they are written beside a fake of the operator."""

import shlex
import sys
from pathlib import Path

from tests.docs.test_recipes import blocks
from tests.support.victoria_metrics import make_owned_set, make_owner, operator
from tests.support.waiting import until

NAME = "vmstorage-main"
ROLL, FINISH = blocks("maintenance.md", "VictoriaMetrics", "sh")


async def make_storage(cluster):
    """Pod 0 is in maintenance. Returns the resource's path."""
    storage = {"image": {"tag": "v1"}, "maintenanceInsertNodeIDs": [0], "maintenanceSelectNodeIDs": [0]}
    path, owner = await make_owner(cluster, "VMCluster", {"vmstorage": storage})
    labels = {"app.kubernetes.io/name": "vmstorage", "app.kubernetes.io/instance": "main"}
    await make_owned_set(cluster, NAME, 3, owner, pod_labels=labels)
    await cluster.label(NAME, labels)
    return path


async def test_the_pod_in_maintenance_goes_last_and_the_operator_removes_none(cluster, worker):
    path = await make_storage(cluster)
    program = shlex.quote(str(Path(sys.executable).with_name("steadyroll")))
    prelude = f'steadyroll() {{ {program} "$@" --task-queue {worker.task_queue} --request-timeout 60s; }}\n'

    async def follow(commands):
        await cluster.run("sh", "-ec", prelude + commands.replace("-n data", f"-n {cluster.namespace}"))

    async def operational():
        return (await cluster.api.get(path))["status"]["updateStatus"] == "operational"

    async with operator(cluster, path, NAME):
        await follow(ROLL)
        assert (await cluster.audit()).removed == [f"{NAME}-2", f"{NAME}-1"]
        await follow(FINISH)
        await until(operational)
    audit = await cluster.audit()
    assert audit.removed == [f"{NAME}-2", f"{NAME}-1", f"{NAME}-0"]
    audit.assert_max_unavailable(1)


async def test_without_the_budget_the_operator_evicts_the_pod_in_maintenance(cluster):
    path = await make_storage(cluster)
    lines = ROLL.replace("\\\n", "").replace("-n data", f"-n {cluster.namespace}").splitlines()
    async with operator(cluster, path, NAME):
        await cluster.run("sh", "-ec", "\n".join(line for line in lines[:-1] if " pdb " not in line))
    assert f"{NAME}-0" in (await cluster.audit()).removed
