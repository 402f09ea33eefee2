"""Events, metrics, logs, and what Temporal's UI shows."""

import json

import pytest
from temporalio.api.sdk.v1 import WorkflowMetadata

from tests.support.port import Port, until_total
from tests.support.waiting import until

SECRET = "hunter2-planted-in-the-environment"


async def events(cluster, name="cache"):
    found = await cluster.list("events", fieldSelector=f"involvedObject.name={name},source=steadyroll")
    return sorted(found, key=lambda event: int(event["metadata"]["resourceVersion"]))


async def reasons(cluster, name="cache", end="RolloutCompleted"):
    """Those of a rollout that has ended."""
    await until_event(cluster, end, name)
    return [event["reason"] for event in await events(cluster, name)]


async def until_event(cluster, reason, name="cache"):
    async def posted():
        return next((event for event in await events(cluster, name) if event["reason"] == reason), None)

    return await until(posted, interval=0.2)


async def test_a_rollout_tells_its_story_once_though_its_worker_is_killed(cluster, roll_own, start_worker, port):
    sts = await cluster.make_set("cache", 3)
    await cluster.set_image("cache", "app:v2")
    worker = await start_worker(port.flag, "--log-format=json")
    run = await roll_own(pauseAfter=[1])
    await run.until(reason="Checkpoint")
    held = await until_event(cluster, "RolloutPaused")
    assert held["message"].startswith("Checkpoint: ")
    assert held["involvedObject"]["uid"] == sts["metadata"]["uid"]
    await until_total([port], 1, "steadyroll_rollout", phase="Paused", reason="Checkpoint", name="cache")
    assert await port.total("steadyroll_rollout_pods_updated") == 1
    assert await port.total("steadyroll_pods_replaced_total", target_namespace=cluster.namespace) == 1
    assert await port.total("steadyroll_waited_milliseconds_total", reason="WaitingForPod") > 0
    assert await port.total("temporal_request_total") > 0

    length = (await run.handle.describe()).history_length
    await worker.restart()
    await until_total([port], 1, "steadyroll_rollout", phase="Paused")
    await run.progress()  # which the new worker answers by a replay
    assert await port.total("steadyroll_pods_replaced_total") == 0
    assert (await run.handle.describe()).history_length == length

    await run.signal("resume")
    assert (await run.result())["phase"] == "Completed"
    assert await reasons(cluster) == ["RolloutStarted", "RolloutPaused", "RolloutCompleted"]
    await until_total([port], 0, "steadyroll_rollout")
    assert await port.total("steadyroll_pods_replaced_total") == 2
    assert await port.total("steadyroll_rollouts_closed_total", phase="Completed") == 1
    assert await port.total("steadyroll_waited_milliseconds_total", phase="Paused") >= 5000

    assert await worker.terminate() == 0
    lines = [json.loads(line) for line in worker.log.splitlines()]
    assert {line["level"] for line in lines if line["logger"].startswith("steadyroll")} == {"info"}
    [end] = [line for line in lines if line.get("phase") == "Completed"]
    assert (end["workflow_id"], end["target"]) == (run.handle.id, "statefulset/cache")


@pytest.mark.short_history
async def test_each_set_of_a_group_hears_of_it_once_across_continue_as_new(cluster, roll_own, start_worker, port):
    for name in ("a", "b"):
        await cluster.make_set(name, 2, labels={"steadyroll/group": "zones"})
    await start_worker(port.flag)
    run = await roll_own(group="zones", restart=True)
    assert (await run.result())["phase"] == "Completed"
    assert (await run.handle.describe()).run_id != run.handle.first_execution_run_id
    for name in ("a", "b"):
        assert await reasons(cluster, name) == ["RolloutStarted", "RolloutCompleted"]
    assert await port.total("steadyroll_pods_replaced_total", kind="group", name="zones") == 4


async def test_a_terminated_rollout_leaves_no_gauge_but_that_of_its_takeover(cluster, roll_own, start_worker):
    await cluster.make_set("cache", 2, strategy="RollingUpdate")
    ports = [Port(), Port()]
    await start_worker(ports[0].flag)
    run = await roll_own(images={"main": "app:hang"}, readyTimeout="1s")
    # This one may never see the rollout.
    await start_worker(ports[1].flag, f"--survey={cluster.namespace}")
    await run.until(phase="Stalled")
    stalled = await until_event(cluster, "RolloutStalled")
    assert stalled["type"] == "Warning"
    assert stalled["message"].endswith("--cancel-open")
    await until_total(ports, 1, "steadyroll_rollout", phase="Stalled", reason="ReadyTimeout")

    await run.handle.terminate()
    await until_total(ports, 0, "steadyroll_rollout")
    await until_total(ports[1:], 1, "steadyroll_set_taken_over", name="cache", target_namespace=cluster.namespace)

    assert (await (await roll_own(images={"main": "app:v3"})).result())["phase"] == "Completed"
    await until_total(ports, 0, "steadyroll_set_taken_over")


async def test_events_that_hang_hold_up_neither_a_removal_nor_the_end(cluster, roll_own, start_worker, proxy):
    await cluster.make_set("cache", 2)
    hanging = proxy.hold("POST", "/events", times=100)
    await start_worker(kubeconfig=proxy.kubeconfig)
    assert (await (await roll_own(restart=True)).result())["phase"] == "Completed"
    await hanging.hit()
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]


async def test_a_planted_secret_gets_nowhere_and_users_text_stays_text(cluster, roll_own, start_worker, port):
    await cluster.make_set("cache", 3, strategy="RollingUpdate", policy="OrderedReady")
    container = {"name": "main", "image": "app:v1", "env": [{"name": "PASSWORD", "value": SECRET}]}
    await cluster.patch("statefulsets", "cache", {"spec": {"template": {"spec": {"containers": [container]}}}})

    async def planted():
        return all(SECRET in json.dumps(pod) for pod in await cluster.pods())

    await until(planted)
    await cluster.wait_ready()
    await cluster.drain("cache-0")
    worker = await start_worker(port.flag)
    # A takeover, a pod built from its revision, a stall and a rollback: all that handles a template.
    run = await roll_own(images={"main": "app:crash"}, maintenance=[0], onStall="rollback")
    await cluster.wait_pod("cache-2", "unready", image="app:crash")
    await run.signal("pause", "see\n\n![x](y) \x1b[2J")
    await until_event(cluster, "RolloutPaused")
    metadata = await run.handle.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)
    headline, _, message = metadata.current_details.split("\n")
    assert headline.startswith("Paused (Paused): ")
    assert message.startswith("    Paused: see ![x](y)")
    await run.signal("configure", {"readyTimeout": "1s"})
    await run.signal("resume")
    assert (await run.result())["phase"] == "RolledBack"

    history = (await run.handle.fetch_history()).events
    summaries = [json.loads(event.user_metadata.summary.data) for event in history if event.user_metadata.summary.data]
    assert "evict a pod of cache; replacing cache-2" in summaries
    assert SECRET in json.dumps(await cluster.get("pods", "cache-2"))
    assert (await reasons(cluster, end="RolloutRolledBack"))[:2] == ["RolloutStarted", "RolloutPaused"]
    assert all(SECRET.encode() not in event.SerializeToString() for event in history)
    for text in (worker.log, await cluster.list("events"), await cluster.list("leases"), await port.get("/metrics")):
        assert SECRET not in str(text)
    assert r"see\n\n![x](y) \x1b[2J" in worker.log
    assert "Activity not found" not in worker.log


async def test_a_pause_hides_no_stall_and_a_second_rollout_reports_only_its_own_failure(
    cluster, roll_own, start_worker, port
):
    await cluster.make_set("cache", 2, strategy="RollingUpdate")
    await start_worker(port.flag)
    run = await roll_own(images={"main": "app:crash"}, readyTimeout="1s")
    await run.until(phase="Stalled")
    await run.signal("pause")
    progress = await run.until(phase="Paused", pendingSignals=0)
    assert "cache-1 is still not Ready" in progress["warnings"][0]
    await until_total([port], 1, "steadyroll_rollout", phase="Paused")
    assert await port.total("steadyroll_rollout", phase="Stalled", reason="ReadyTimeout") == 1

    await (await roll_own()).ends("Failed", reason="LeaseHeld", warnings=[])
    assert (await until_event(cluster, "RolloutFailed"))["message"].startswith("LeaseHeld: ")
