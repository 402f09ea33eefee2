"""Steering an open rollout: signals, annotations and cancellation."""

import json
from asyncio import gather

from temporalio.api.common.v1 import Payload
from temporalio.client import WorkflowExecutionStatus
from temporalio.common import RawValue

from tests.support.rollouts import Run
from tests.support.waiting import until


async def test_the_plain_temporal_command_starts_steers_and_queries(cluster, temporal, worker):
    async def command(verb, *flags):
        return (await cluster.temporal("workflow", verb, "-w", cluster.namespace, *flags)).stdout

    async def signal(name, *payload):
        await command("signal", "--name", name, *(flag for each in payload for flag in ("--input", each)))

    await cluster.make_set("cache", 4)
    spec = json.dumps({"namespace": cluster.namespace, "name": "cache", "images": {"main": "app:v2"}, "delay": "1h"})
    await command("start", "--type", "StatefulSetRollout", "--task-queue", worker.task_queue, "--input", spec)
    run = Run(temporal.get_workflow_handle(cluster.namespace))
    await run.until(reason="Delay")

    await signal("pause", '"a look"')
    await run.until("a look", phase="Paused")
    paused = await cluster.mark()
    await signal("configure", '{"delay": "0s"}')
    await signal("add_maintenance", "[1, 2]")
    await signal("remove_maintenance", '"cache-2"')
    await run.until(phase="Paused", skipped=["cache-1"], pendingSignals=0)
    resumed = await cluster.mark()
    await signal("resume")
    await run.ends("CompletedWithSkips", skipped=["cache-1"])

    answer = json.loads(await command("query", "--name", "progress", "-o", "json"))["queryResult"][0]
    assert (answer["phase"], answer["updated"]) == ("CompletedWithSkips", 3)
    assert (await run.handle.describe()).raw_description.workflow_execution_info.memo.fields["target"]
    audit = await cluster.audit()
    assert audit.removed == ["cache-3", "cache-2", "cache-0"]
    audit.assert_nothing_removed(paused, resumed)
    audit.assert_max_unavailable(1)


async def test_a_signal_that_is_not_understood_pauses_and_warns(cluster, roll):
    text = RawValue(Payload(metadata={"encoding": b"text/plain"}, data=b"cache-0"))
    cases = [
        ("add_maintenance", [text], "not JSON"),
        ("add_maintenance", [], "pods"),
        ("add_maintenance", [0, 1], "2 payloads"),
        ("add_maintenance", [7], "cache-7"),
        ("add_maintenance", [{"pods": [0], "duration": "long"}], "duration"),
        ("remove_maintenance", ["cash-0"], "cash-0"),
        ("configure", [{"dealy": 0}], "did you mean delay"),
        ("resume", ["x" * 70_000], "64 KiB"),
        ("add_maintenence", [0], "did you mean add_maintenance"),
    ]
    await cluster.make_set("cache", 2)
    run = await roll(restart=True, delay="1h")
    for name, args, cause in cases:
        await run.until(reason="Delay", pendingSignals=0)
        await run.signal(name, *args)
        progress = await run.until(cause, phase="Paused", reason="BadSignal", pendingSignals=0)
        assert any(cause in warning for warning in progress["warnings"])
        await run.signal("resume")
    await run.until(reason="Delay", pendingSignals=0)
    assert (await cluster.audit()).removed == ["cache-1"]


async def test_the_annotation_pauses_even_a_repair_and_resume_does_not_lift_it(cluster, roll):
    await cluster.make_set("cache", 2, annotations={"steadyroll/paused": "true"})
    await cluster.break_pod("cache-0", "crash")
    run = await roll(restart=True)
    await run.until(reason="PausedByAnnotation")
    await run.signal("resume")
    await run.until(reason="PausedByAnnotation", pendingSignals=0)
    assert (await cluster.audit()).removed == []
    await cluster.annotate("cache", {"steadyroll/paused": None})
    await run.ends("Completed", updated=2)


async def test_a_pod_that_is_marked_in_its_own_wait_is_no_longer_waited_for(cluster, roll):
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:v2", hold_boot=True)
    run = await roll()
    await cluster.wait_pod("cache-1", "unready")
    await run.signal("add_maintenance", 1)
    await cluster.let_boot("cache-0")
    await run.ends("Completed", updated=2, available=1)


async def test_cancelling_closes_the_workflow_and_frees_the_set(cluster, roll):
    async def case(name, waits, **spec):
        await cluster.make_set(name, 2)
        run = await roll(name=name, restart=True, **spec)
        await run.until(reason=waits, total=2)
        await run.handle.cancel()
        await run.ends("Cancelled")
        assert (await run.handle.describe()).status == WorkflowExecutionStatus.CANCELED
        await (await roll(name=name)).ends("Completed")

    await gather(case("delayed", "Delay", delay="1h"), case("paused", "Paused", paused=True))
    assert (await cluster.audit()).removed == ["delayed-1"]


async def test_an_unreachable_api_server_blocks_and_pause_still_works(cluster, start_worker, roll_own, proxy):
    await gather(cluster.make_set("cache", 2), start_worker(kubeconfig=proxy.kubeconfig))
    await cluster.set_image("cache", "app:v2", hold_boot=True)
    run = await roll_own()
    await cluster.wait_pod("cache-1", "unready")
    await until(lambda: any(each.status == 201 and "/eviction" in each.path for each in proxy.requests))
    outage = proxy.refuse()
    await run.until(phase="Blocked", reason="Unreachable")
    await run.signal("pause")
    await run.until(phase="Paused", pendingSignals=0)

    await cluster.let_boot("cache-1")
    outage.lift()
    await run.until(phase="Paused", available=2, updated=1)
    assert (await cluster.audit()).removed == ["cache-1"]
    await run.signal("resume")
    await cluster.let_boot("cache-0")
    await run.ends("Completed")


async def test_a_shorter_delay_takes_effect_without_cancelling_the_timer(cluster, roll):
    """A cancellation that meets the timer's firing can leave a history that does not replay."""
    await cluster.make_set("cache", 2)
    run = await roll(restart=True, delay="1h")
    await run.until("stay Ready", reason="Delay")
    await run.signal("configure", {"delay": "2s"})
    await run.ends("Completed")
    (await cluster.audit()).assert_delay(2)
    assert not any(event.HasField("timer_canceled_event_attributes") for event in await run.events())
