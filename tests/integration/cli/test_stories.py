"""The commands as processes, against the sandbox. What happened to pods is judged from the test's own record."""

import json
import sys
from functools import partial
from pathlib import Path

import pytest

from steadyroll.client import ConflictError, Phase, Rollouts, StatefulSetSpec
from steadyroll.sandbox.samples import create_sample
from tests.integration.cli.conftest import together
from tests.support.rollouts import Run, start
from tests.support.waiting import until

ROOT = Path(__file__).parents[3]


async def test_start_does_what_plan_predicts_and_undo_goes_back(cli, cluster, proxy, tmp_path):
    await cluster.make_set("cache", 5, strategy="RollingUpdate", labels={"rollout-delay": "100ms"})
    await cluster.make_pdb("cache")
    spec = tmp_path / "rollout.yaml"
    spec.write_bytes(b'\xef\xbb\xbf---\r\n# the leader\r\nlast: [3]\r\nmax_unavailable: "2"\r\norder: descending\r\n')
    flags = ["sts/cache", "-f", spec, "--image", "main=app:v2", "--order", "ascending", "--maintenance", "1"]
    flags += ["--no-wait-for-maintenance"]

    plan = await cli.json("plan", *flags, "--kubeconfig", proxy.kubeconfig, "-n", cluster.namespace)
    assert proxy.requests
    assert all("dryRun=All" in each.path or "accessreviews" in each.path for each in proxy.writes)
    assert plan["pods"] == ["cache-0", "cache-2", "cache-4", "cache-3"]
    assert list(plan["skipped"]) == ["cache-1"]
    assert "Take over cache" in plan["steps"][0]["action"]
    assert {"name": "delay", "value": "0.1s", "from": "rollout-delay"} in plan["settings"]
    assert any("PodDisruptionBudget cache" in each for each in plan["warnings"])
    assert not any("Lease" in each for each in plan["warnings"])
    assert plan["leastTime"] == "0.3s"

    done = await cli("start", *flags, "--strict", exits=3)
    assert (await cluster.audit()).removed == plan["pods"]
    assert f"{plan['outcome']['phase']} (PodsSkipped) 4/5 updated" in done.stdout.splitlines()[-2]

    # The first image is an earlier revision, which the skipped pod still runs.
    back, _ = await together(
        cli("plan", "sts/cache", "--image", "main=app:v1", "--max-unavailable", "1"),
        cli("release", "sts/cache", exits=1),
    )
    assert "Replace 4 pods in this order: cache-4, cache-3, cache-2, cache-0." in back.stdout
    assert "Hand cache back" in back.stdout
    mark = await cluster.mark()
    await cli("undo", "sts/cache")
    assert (await cluster.audit()).since(mark).removed == ["cache-4", "cache-3", "cache-2", "cache-0"]
    assert set((await cluster.images()).values()) == {"app:v1"}


async def test_a_rollout_under_another_id_is_found_and_steered(cli, cluster, temporal):
    await cluster.make_set("cache", 4)
    await cluster.set_image("cache", "app:v2")
    run = await start(cluster, temporal, cli.task_queue, delay="1h")
    await run.until(reason="Delay")
    await until(partial(Rollouts(temporal, cli.task_queue).list, cluster.namespace))

    following = cli.background("start", "sts/cache", "--delay", "60m")
    await following.says("Attached to")
    await following.says("Rolling (Delay) 1/4 updated")
    await following.interrupt()
    assert f"goes on. To pause it: steadyroll pause statefulset/cache -n {cluster.namespace}" in following.log

    await cli("pause", "sts/cache", "--reason", "[red]look\x1b[2J")
    paused = await cluster.mark()
    watching = cli.background("status", "sts/cache", "--watch")
    await together(
        cli.refuses("start", "sts/cache", "--delay", "5s", saying="another value of delay"),
        cli("configure", "sts/cache", "--delay", "0"),
        cli("maintenance", "add", "sts/cache", "0,cache-1", "--reason", "disk swap", "--duration", "2h"),
    )
    status, listed, _ = await together(
        cli("status", "sts/cache", env={"FORCE_COLOR": "", "NO_COLOR": "1"}),
        cli("list"),
        cli("maintenance", "remove", "sts/cache", "1"),
    )
    assert "[red]look\\x1b[2J" in status.stdout
    assert "\x1b" not in status.stdout
    assert "disk swap" in status.stdout
    # Other tests' waves are listed too, since those belong to no namespace.
    (row,) = (line for line in listed.stdout.splitlines()[1:] if not line.startswith("waves/"))
    assert row.split()[:4] == ["statefulset/cache", "Paused", "Paused", "1/4"]
    await cli.refuses("maintenance", "add", "sts/cache", "9", saying="no pod 'cache-9'")
    (await cluster.audit()).assert_nothing_removed(paused, await cluster.mark())

    await cli("resume", "sts/cache")
    await watching.exits(0)
    assert (await cluster.audit()).removed == ["cache-3", "cache-2", "cache-1"]
    await cli.refuses("pause", "sts/cache", exits=1, saying="has ended")


async def test_wait_takes_no_earlier_result_for_this_one(cli, cluster, temporal):
    roll = partial(
        start, cluster, temporal, cli.task_queue, id=f"{cli.task_queue}/{cluster.namespace}/statefulset/cache"
    )
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:v2")
    assert (await (await roll()).result())["phase"] == "Completed"

    await cluster.set_image("cache", "app:v3")
    waiting = cli.background("wait", "sts/cache", "--strict", "--start-timeout", "5m")
    await cli("wait", "sts/cache", "--start-timeout", "1s", exits=1)
    await waiting.says("Waiting up to")
    run = await roll(maintenance=[0], waitForMaintenance=True, readyTimeout="1s")
    await waiting.exits(3)
    assert await cluster.images() == {"cache-0": "app:v2", "cache-1": "app:v3"}

    await run.until(phase="Deferred")
    await cluster.set_image("cache", "app:crash")
    assert "Stalled" in (await cli("wait", "sts/cache", exits=1)).stdout

    await run.signal("pause")
    await run.until(phase="Paused")
    await cli("wait", "sts/cache", "--timeout", "1s", exits=4)
    await run.handle.terminate()
    assert "Terminated" in (await cli("status", "sts/cache", exits=1)).stdout.splitlines()[0]


async def test_a_group_restarts_up_to_a_checkpoint_and_is_cancelled(cli, cluster, temporal):
    for zone in ("zone-a", "zone-b"):
        await cluster.make_set(zone, 2, labels={"steadyroll/group": "ingester"})
    plan, _ = await together(
        cli.json("plan", "group/ingester", "--restart", "--pause-after", "set"),
        cli("restart", "group/ingester", "--pause-after", "set", "--detach"),
    )
    assert [step["pods"] for step in plan["steps"]] == [["zone-a-1"], ["zone-a-0"], [], ["zone-b-1"], ["zone-b-0"]]

    [rollout] = await until(partial(Rollouts(temporal, cli.task_queue).list, cluster.namespace))
    await Run(temporal.get_workflow_handle(rollout.workflow_id)).until(reason="Checkpoint")
    status, _ = await together(
        cli.json("status", "group/ingester"), cli.refuses("pause", "sts/zone-a", saying="Open there: group/ingester")
    )
    assert status["reason"] == "Checkpoint"
    assert "Cancelled" in (await cli("cancel", "group/ingester")).stdout
    assert (await cluster.audit()).removed == ["zone-a-1", "zone-a-0"]


async def test_a_worker_deployment_is_limited_and_restarted(cli, cluster):
    await create_sample(cluster.api, cluster.namespace, versions={"v2": 2, "v3": 1})
    flags = ["workerdeployment/orders", "--max-unavailable-per-version", "1", "--role", "target=0,2"]
    assert "Give orders-v3 maxUnavailable 0 and maxSurge 2" in (await cli("plan", *flags)).stdout
    assert "Enforcing" in (await cli("start", *flags)).stdout
    limited = await cluster.get("deployments", "orders-v3")
    assert limited["spec"]["strategy"]["rollingUpdate"] == {"maxUnavailable": 0, "maxSurge": 2}

    done = await cli("restart", "workerdeployment/orders", "--only-role", "target", "-o", "json")
    assert json.loads(done.stdout.splitlines()[-1])["phase"] == "Enforcing"
    templates = {each["metadata"]["name"]: json.dumps(each["spec"]) for each in await cluster.list("deployments")}
    assert {name for name, text in templates.items() if "restartedAt" in text} == {"orders-v3"}
    await cli("wait", "workerdeployment/orders")


async def test_doctor_says_whose_rights_it_checked(cli, cluster):
    await cluster.make_set("cache", 1, claims=["data"])
    reader = await cluster.make_account(
        [{"apiGroups": ["", "apps"], "resources": ["pods", "statefulsets"], "verbs": ["get", "list"]}]
    )
    own, theirs, plan = await together(
        cli("doctor"),
        cli.json("doctor", "--service-account", f"{cluster.namespace}/worker", exits=1),
        cli.json("plan", "sts/cache", "--restart", "--kubeconfig", reader),
    )
    assert "Your own" in own.stdout
    assert {line.split()[0] for line in own.stdout.splitlines() if line[0] != " "} == {"ok"}
    assert [each["result"] for each in theirs[:6]] == ["ok", "ok", "ok", "ok", "FAIL", "off"]
    assert "create pods/eviction" in theirs[4]["message"]
    # A reader cannot evict, but the worker may.
    assert (plan["pods"], plan["outcome"]["phase"]) == (["cache-0"], "Completed")
    assert "You may not get leases, get persistentvolumeclaims" in plan["warnings"][-1]


async def test_doctor_does_not_take_a_role_for_the_right_to_read_nodes(cli, cluster):
    await cluster.make_account([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}])
    reviews = {"apiGroups": ["authorization.k8s.io"], "resources": ["localsubjectaccessreviews"], "verbs": ["create"]}
    reviewer = await cluster.make_account([reviews], name="reviewer")
    doctor = ("doctor", "--service-account", f"{cluster.namespace}/worker")
    answers = await together(cli.json(*doctor, exits=1), cli.json(*doctor, "--kubeconfig", reviewer, exits=1))
    assert [each["result"] for checks in answers for each in checks if "its node" in each["message"]] == ["off", "skip"]


@pytest.mark.short_history
async def test_the_client_attaches_across_continue_as_new_and_keeps_to_its_rollout(cluster, temporal, worker):
    await cluster.make_set("cache", 2)
    rollouts = Rollouts(temporal, worker.task_queue)
    spec = StatefulSetSpec(namespace=cluster.namespace, name="cache", images={"main": "app:v2"}, pause_after=[1])
    first, stale = await rollouts.start(spec), await rollouts.find(spec.target)

    async def paused():
        return (await first.progress()).phase is Phase.PAUSED

    await until(paused, 180, show=first.progress)
    described = (await temporal.get_workflow_handle(first.workflow_id).describe()).raw_info
    assert described.first_run_id != described.execution.run_id
    assert not (await rollouts.start(spec)).started_here
    with pytest.raises(ConflictError, match="images"):
        await rollouts.start(spec.but(images={"main": "app:v3"}))
    # A signal that changes nothing is taken in too.
    assert (await first.configure(removal="evict")).phase is Phase.PAUSED

    await first.resume()
    assert (await first.result()).replaced == 2
    second = await rollouts.start(StatefulSetSpec(namespace=cluster.namespace, name="cache", paused=True))
    assert second.started_here
    assert (await stale.progress()).phase is Phase.COMPLETED


async def test_the_example_runs(cluster, worker):
    await cluster.make_set("cache", 3)
    args = ["cache", "main=app:v2", "--namespace", cluster.namespace, "--task-queue", worker.task_queue]
    done = await cluster.run(sys.executable, ROOT / "examples/canary.py", *args)
    assert "The canary is up" in done.stdout
    assert (await cluster.audit()).removed == ["cache-2", "cache-1", "cache-0"]
