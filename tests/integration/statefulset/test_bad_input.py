"""Bad input fails the workflow at once, names the cause, and touches nothing."""

import json
from asyncio import gather

from temporalio.api.common.v1 import Payload
from temporalio.client import WorkflowExecutionStatus
from temporalio.common import RawValue

from tests.support.rollouts import Run


async def assert_untouched(cluster, before):
    assert (await cluster.get("statefulsets", "cache"))["metadata"]["generation"] == before["metadata"]["generation"]
    assert await cluster.list("leases") == []
    assert (await cluster.audit()).removed == []


def raw(encoding, data):
    return RawValue(Payload(metadata={"encoding": encoding}, data=data))


async def test_bad_input_fails_at_once_and_names_the_cause(cluster, temporal, worker):
    await cluster.make_set("cache", 1)
    before = await cluster.set_image("cache", "app:v2")
    good = {"namespace": cluster.namespace, "name": "cache"}
    cases = [
        ([good | {"dealy": "1s"}], "InvalidInput", "did you mean delay"),
        ([good | {"delay": "soon"}], "InvalidInput", "delay"),
        ([good | {"paused": "yes"}], "InvalidInput", "paused"),
        ([good | {"maxUnavailable": 0}], "InvalidInput", "maxUnavailable"),
        ([good | {"name": "../cache"}], "InvalidInput", "name"),
        ([good | {"maintenance": [7]}], "InvalidInput", "cache-7"),
        ([good | {"images": {"mian": "app:v3"}}], "InvalidInput", "did you mean main"),
        ([good | {"name": "cash"}], "NotFound", "cash"),
        ([good | {"uid": "another"}], "UidMismatch", "another"),
        ([good | {"last": ["cache-0"] * 9000}], "InvalidInput", "64 KiB"),
        ([], "InvalidInput", "there is none"),
        (["cache"], "InvalidInput", "JSON object"),
        ([good, good], "InvalidInput", "2 payloads"),
        (["continued", {}, {}], "InvalidInput", "3 payloads"),
        ([raw(b"text/plain", b"cache")], "InvalidInput", "not JSON"),
        ([raw(b"json/plain", b'{"name": ')], "InvalidInput", "not JSON"),
        ([raw(b"json/plain", b'{"name": "\xff"}')], "InvalidInput", "not JSON"),
        ([raw(b"json/plain", b"[" * 5000 + b"]" * 5000)], "InvalidInput", "Bad input"),
    ]

    async def case(number, args, reason, cause):
        options = {"id": f"{cluster.namespace}-{number}", "task_queue": worker.task_queue}
        run = Run(await temporal.start_workflow("StatefulSetRollout", args=args, **options))
        await run.ends("Failed", cause, reason=reason)
        assert (await run.handle.describe()).status == WorkflowExecutionStatus.FAILED

    await gather(*(case(number, *row) for number, row in enumerate(cases)))
    await assert_untouched(cluster, before)


async def test_the_temporal_command_exits_with_the_cause(cluster, worker):
    async def execute(name, *flags):
        command = ["workflow", "execute", "--type", "StatefulSetRollout", "--task-queue", worker.task_queue]
        done = await cluster.temporal(*command, "-w", f"{cluster.namespace}-{name}", *flags, check=False)
        assert done.returncode != 0
        return done.stdout

    typo = json.dumps({"namespace": cluster.namespace, "name": "cache", "maxUnavialable": 2})
    assert "did you mean maxUnavailable" in await execute("typo", "--input", typo)
    assert "there is none" in await execute("none")
    assert "not JSON" in await execute("text", "--input", "cache", "--input-meta", "encoding=text/plain")


async def test_more_than_ten_thousand_pods_are_refused(cluster, roll):
    # Under OrderedReady only the first of them is ever created.
    before = await cluster.make_set("cache", 10_001, policy="OrderedReady", image="app:hang", wait=False)
    await (await roll(restart=True)).ends("Failed", "at most 10000", reason="InvalidInput")
    await assert_untouched(cluster, before)


async def test_a_worker_refuses_other_namespaces_without_asking_the_cluster(cluster, start_worker, roll_own, proxy):
    before = await cluster.make_set("cache", 1)
    await start_worker("--namespaces", f"{cluster.namespace}-other", kubeconfig=proxy.kubeconfig)
    await (await roll_own(restart=True)).ends("Failed", "--namespaces", reason="NamespaceNotServed")
    assert not [request for request in proxy.requests if f"/{cluster.namespace}/" in request.path]
    await assert_untouched(cluster, before)


async def test_an_unreadable_maintenance_annotation_blocks_before_any_write(cluster, roll):
    before = await cluster.make_set("cache", 2, strategy="RollingUpdate", annotations={"steadyroll/maintenance": "0-1"})
    run = await roll(images={"main": "app:v2"}, waitForMaintenance=False)
    await run.until("steadyroll/maintenance", phase="Blocked", reason="UnreadableSetting")
    await assert_untouched(cluster, before)
    await cluster.annotate("cache", {"steadyroll/maintenance": "0,1"})
    await run.ends("CompletedWithSkips", skipped=["cache-0", "cache-1"])
    assert (await cluster.audit()).removed == []


async def test_nested_merge_keys_block_their_own_rollout_and_other_forms_then_work(cluster, roll):
    bomb = "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(18))
    before = await cluster.make_set("cache", 3, annotations={"steadyroll/spec": bomb})
    run = await roll(restart=True, onStall="Rollback", removal="Evict", maxUnavailable=1.0)
    await run.until("merge keys expand", phase="Blocked")
    await assert_untouched(cluster, before)
    await cluster.annotate("cache", {"steadyroll/spec": "{order: Ascending, maintenance: [1.0]}"})
    await run.ends("CompletedWithSkips", skipped=["cache-1"])
    assert (await cluster.audit()).removed == ["cache-0", "cache-2"]
