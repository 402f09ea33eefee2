"""Exit codes and last lines, against the state that produces them. The commands that they give are run as printed."""

import json
import shlex
from functools import partial

from steadyroll.client import Rollouts
from steadyroll.sandbox.samples import create_sample
from tests.integration.cli.conftest import STEADYROLL, Cli, together
from tests.support.rollouts import start
from tests.support.waiting import until


def last_command(text):
    return shlex.split(text.strip().splitlines()[-1].rpartition("steadyroll ")[2])


async def type_in(cluster, text):
    return await cluster.run(STEADYROLL, *last_command(text), "--request-timeout", "60s")


async def test_a_closed_run_is_not_taken_for_the_one_that_holds_the_lease(cli, cluster, temporal, start_worker):
    other, _ = await together(start_worker(), cluster.make_set("cache", 2, labels={"steadyroll/group": "all"}))
    await (await start(cluster, temporal, cli.task_queue)).ends("Completed")
    await cluster.set_image("cache", "app:v2")
    run = await start(cluster, temporal, other.task_queue, group="all", delay="1h")
    await run.until(reason="Delay")
    await until(partial(Rollouts(temporal, other.task_queue).list, cluster.namespace))
    there = f"group/all -n {cluster.namespace} --task-queue {other.task_queue}"

    blind = {"KUBECONFIG": str(cluster.folder / "none")}
    waiting = cli.background("wait", "sts/cache")
    cancel, guess, second = await together(
        cli("cancel", "sts/cache", exits=2),
        cli("maintenance", "add", "sts/cache", "0", "-n", cluster.namespace, env=blind, exits=2),
        cli("restart", "sts/cache", exits=1),
    )
    await waiting.says("Rolling (Delay)")
    await waiting.interrupt()
    assert "may serve another cluster" in guess.stderr
    assert last_command(guess.stderr)[:4] == ["maintenance", "add", "group/all", "cache-0"]
    assert "LeaseHeld" in second.stdout
    assert all(each.endswith(f"steadyroll cancel {there}\n") for each in (cancel.stderr, second.stderr, waiting.log))
    # The failure that the second rollout has left hides nothing.
    await cli.refuses("status", "sts/cache", saying=f"steadyroll status {there}")
    assert (await run.progress())["maintenance"] == []

    await type_in(cluster, cancel.stderr)
    await run.ends("Cancelled")
    lease = await cluster.get("leases", "steadyroll-group-all")
    record = json.loads(lease["metadata"]["annotations"]["steadyroll/record"])
    record["holder"]["runId"] = "00000000-0000-4000-8000-000000000000"
    held = {"metadata": {"annotations": {"steadyroll/record": json.dumps(record)}}, "spec": {"holderIdentity": "far"}}
    await cluster.patch("leases", "steadyroll-group-all", held)
    await Cli(cluster, other.task_queue).refuses("cancel", "group/all", saying="this Temporal cannot find")


async def test_restart_replaces_what_an_open_restart_has_replaced_already(cli, cluster, temporal):
    await cluster.make_set("cache", 2)
    usual = f"{cli.task_queue}/{cluster.namespace}/statefulset/cache"
    run = await start(cluster, temporal, cli.task_queue, id=usual, restart=True, pauseAfter=[1])
    await run.until(reason="Checkpoint")
    before = {pod["metadata"]["uid"] for pod in await cluster.list("pods")}

    attached, undo = await together(
        cli("start", "sts/cache", "--restart", "--detach"), cli("undo", "sts/cache", exits=2)
    )
    assert "Its restart was asked for " in attached.stderr
    assert last_command(undo.stderr)[:3] == ["undo", "statefulset/cache", "--cancel-open"]

    restarting = cli.background("restart", "sts/cache")
    await restarting.says("Paused (Checkpoint)")
    assert "signal" not in attached.stdout
    await type_in(cluster, attached.stdout)
    await restarting.exits(0)
    assert before.isdisjoint(pod["metadata"]["uid"] for pod in await cluster.list("pods"))

    text, model = await together(cli("wait", "sts/cache"), cli.json("wait", "sts/cache"))
    assert text.stdout == ""
    assert text.stderr.startswith("Nothing to roll. Every pod of statefulset/cache is updated and available. The last")
    assert model["phase"] == "Completed"


async def test_giving_up_says_that_the_rollout_is_open_and_a_pause_hides_no_stall(cli, cluster):
    await cluster.make_set("cache", 2)
    done = await cli("start", "sts/cache", "--image", "main=app:hang", "--ready-timeout", "1s", exits=1)
    assert "The rollout is still open" in done.stderr.splitlines()[-1]

    await cli("pause", "sts/cache")
    status, listed = await together(cli("status", "sts/cache"), cli("list"))
    assert "Paused, and Stalled (ReadyTimeout)" in status.stdout
    assert (
        f"steadyroll resume statefulset/cache -n {cluster.namespace} --task-queue {cli.task_queue}\n" in status.stdout
    )
    assert "Paused,Stalled:ReadyTimeout" in listed.stdout
    assert "Cancelled" in (await type_in(cluster, done.stderr)).stdout


async def test_plan_says_what_start_would_do(cli, cluster, temporal):
    await cluster.make_set("cache", 9)
    await create_sample(cluster.api, cluster.namespace, versions={"v2": 1})
    orders = {"workflow": "WorkerDeploymentRollout", "name": "orders", "maxUnavailablePerVersion": 2}
    await (await start(cluster, temporal, cli.task_queue, **orders)).until(phase="Enforcing")
    await until(partial(Rollouts(temporal, cli.task_queue).list, cluster.namespace))

    paced, restart, _ = await together(
        cli("plan", "sts/cache", "--restart", "--max-unavailable", "3", "--last", "1,4,7", env={"COLUMNS": "200"}),
        cli.json("plan", "workerdeployment/orders", "--restart"),
        cli.refuses("restart", "workerdeployment/orders", "--only-build-id", "v9", saying="no such version"),
    )
    assert "up to 3 together" in paced.stdout
    assert "one at a time: cache-1, cache-4, cache-7." in paced.stdout
    assert [each["action"] for each in restart["steps"]] == ["Restart orders-v2."]


async def test_a_restart_that_restarted_no_version_fails(cli, cluster):
    await create_sample(cluster.api, cluster.namespace, versions={"v2": 1})
    await cluster.patch("deployments", "orders-v2", {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}})
    done = await cli("restart", "workerdeployment/orders", "--max-unavailable-per-version", "1", exits=1)
    assert "No version of workerdeployment/orders was restarted" in done.stderr
