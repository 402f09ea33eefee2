"""A Temporal namespace that encrypts its payloads."""

import json
from dataclasses import replace

import pytest
from aiohttp.test_utils import RawTestServer
from temporalio.client import Client
from temporalio.converter import DataConverter

from steadyroll.client import InputError, Rollouts, StatefulSetSpec, Target, UnreachableError
from tests.integration.cli.conftest import Cli
from tests.integration.worker.codec import CodecServer, ForEachWorkflow, Reversing
from tests.support.rollouts import start
from tests.support.waiting import until
from tests.support.worker import ROOT


@pytest.fixture
def connect(cluster, task_queue, monkeypatch):
    for name in ("TEMPORAL_ADDRESS", "TEMPORAL_CONFIG_FILE"):
        monkeypatch.setenv(name, cluster.env[name])
    return lambda **options: Rollouts.connect(task_queue, **options)


def cache(cluster):
    return Target(namespace=cluster.namespace, kind="statefulset", name="cache")


async def history(temporal, workflow_id):
    events = (await temporal.get_workflow_handle(workflow_id).fetch_history()).events
    return b"".join(event.SerializeToString() for event in events)


async def test_the_watcher_the_cli_and_the_client_share_a_codec_and_leave_nothing_plain(
    cluster, temporal, task_queue, start_worker, connect
):
    env = {"STEADYROLL_CODEC": "tests.integration.worker.codec:ForEachWorkflow", "PYTHONPATH": str(ROOT)}
    auto = {"labels": {"steadyroll/auto": "true"}, "annotations": {"steadyroll/spec": '{"pauseAfter": [1]}'}}
    await cluster.make_set("cache", 2, **auto)
    await cluster.set_image("cache", "app:v2")
    worker = await start_worker("--watch", cluster.namespace, env=env)
    rollouts, target = await connect(codec=ForEachWorkflow()), cache(cluster)
    await until(lambda: rollouts.list(cluster.namespace))
    rollout = await rollouts.start(StatefulSetSpec(namespace=cluster.namespace, name="cache"))

    async def paused():
        return (await rollout.progress()).reason == "Checkpoint"

    await until(paused)
    with pytest.raises(UnreachableError, match=r"need the codec that its worker has. Set STEADYROLL_CODEC"):
        await (await (await connect()).find(target)).progress()
    with pytest.raises(UnreachableError, match=r"Reversing cannot decode a payload \(ValueError\). Check its key"):
        await (await connect(codec=Reversing())).list()
    # Those who work on other task queues need no key.
    assert [each.target for each in await Rollouts(temporal, "other").elsewhere(cluster.namespace)] == [target]

    await Cli(cluster, task_queue)("resume", "sts/cache", "--reason", "looks fine", env=env)
    assert (await rollout.result()).phase == "Completed"
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]
    stored = await history(temporal, rollout.workflow_id)
    assert b"1-ehcac" in stored
    assert [each for each in (b"cache-1", b"looks fine", b"json/plain") if each in stored] == []

    failed = await rollouts.start(StatefulSetSpec(namespace=cluster.namespace, name="cache", images={"mian": "a"}))
    assert "did you mean main" in (await failed.result()).message
    assert b"mian" not in await history(temporal, failed.workflow_id)
    assert "Traceback" not in worker.log


async def test_a_codec_server_serves_temporal_and_the_worker_alike_and_its_outage_loses_nothing(
    cluster, temporal, task_queue, start_worker, connect, monkeypatch
):
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:v2", hold_boot=True)
    codec = CodecServer()
    async with RawTestServer(codec.handle, host="127.0.0.1") as server:
        endpoint = f"http://127.0.0.1:{server.port}/{{namespace}}"
        profile = cluster.folder / "temporal.toml"
        profile.write_text(f'[profile.default.codec]\nendpoint = "{endpoint}"\nauth = "Bearer hunter2"')
        env = {"TEMPORAL_CONFIG_FILE": str(profile), "STEADYROLL_CODEC": "server"}
        worker = await start_worker(env=env)
        spec = json.dumps({"namespace": cluster.namespace, "name": "cache"})
        flags = ["--type=StatefulSetRollout", f"--task-queue={task_queue}", f"--workflow-id={cluster.namespace}"]
        await cluster.temporal("workflow", "start", *flags, "--input", spec, env=env)
        await cluster.wait_pod("cache-1", "unready", image="app:v2")

        monkeypatch.setenv("TEMPORAL_CODEC_ENDPOINT", endpoint)
        assert (await connect()).temporal.data_converter.payload_codec is None
        monkeypatch.setenv("STEADYROLL_CODEC", "server")
        with pytest.raises(UnreachableError, match="codec server answers HTTP 401"):
            await (await connect()).by_id(cluster.namespace)
        monkeypatch.setenv("TEMPORAL_CODEC_AUTH", "Bearer hunter2")
        rollout = await (await connect()).by_id(cluster.namespace)

        codec.down = True
        await cluster.let_boot("cache-1")
        await until(lambda: ": the codec server answers HTTP 503" in worker.log)
        codec.down = False
        await cluster.let_boot("cache-0")
        assert (await rollout.result()).phase == "Completed"
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]
    assert b"json/plain" not in await history(temporal, cluster.namespace)
    assert "hunter2" not in worker.log


async def test_a_worker_without_the_codec_says_so(cluster, temporal_address, worker):
    converter = replace(DataConverter.default, payload_codec=Reversing())
    run = await start(cluster, await Client.connect(temporal_address, data_converter=converter), worker.task_queue)
    await run.ends("Failed", "'binary/encrypted'; give the worker the sender's codec", reason="InvalidInput")


@pytest.mark.parametrize(
    ("variable", "value", "says"),
    [
        ("STEADYROLL_CODEC", "no_such_module:Codec", "no module no_such_module on PYTHONPATH"),
        ("STEADYROLL_CODEC", "json:Codec", r"cannot be loaded \(AttributeError\)"),
        ("STEADYROLL_CODEC", "json:JSONDecoder", "gives no PayloadCodec"),
        ("STEADYROLL_CODEC", "server", "TEMPORAL_CODEC_ENDPOINT is not a URL"),
    ],
)
async def test_an_unusable_codec_is_never_taken_for_none(connect, monkeypatch, variable, value, says):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=says):
        await connect()
