"""The parts of the harness that other tests rely on."""

import asyncio
import json

import aiohttp
import pytest
from temporalio.client import WorkflowExecutionStatus

from steadyroll.sandbox.api import ApiError, SandboxApi
from tests.support.recorder import Recorder
from tests.support.waiting import until
from tests.support.workflows import terminate_open


@pytest.fixture
async def client(proxy):
    async with SandboxApi(proxy.kubeconfig) as api:
        yield api


def config_map(name):
    return {"metadata": {"name": name}}


async def test_until_quotes_the_condition_and_the_state():
    with pytest.raises(AssertionError, match=r"(?s)lambda: 1 > 2.*State: stuck"):
        await until(lambda: 1 > 2, 0, show=lambda: "stuck")


async def test_an_account_has_its_rules_and_no_more(cluster):
    kubeconfig = await cluster.make_account([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}])
    async with SandboxApi(kubeconfig) as api:
        assert await api.list(cluster.path("pods")) == []
        with pytest.raises(ApiError, match="403"):
            await api.list(cluster.path("secrets"))


async def test_programs_work_in_the_namespace(cluster):
    await cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", **config_map("applied")})
    assert await cluster.get("configmaps", "applied")
    assert json.loads((await cluster.helm("list", "--output=json")).stdout) == []


async def test_a_workflow_that_a_program_started_is_found_and_ended(cluster, temporal, task_queue):
    await cluster.temporal("workflow", "start", "--type=Any", f"--task-queue={task_queue}", f"-w={task_queue}")

    async def ended():
        await terminate_open(temporal, task_queue)
        return (await temporal.get_workflow_handle(task_queue).describe()).status == WorkflowExecutionStatus.TERMINATED

    await until(ended)


async def test_a_write_lands_though_its_reply_is_dropped(cluster, proxy, client):
    proxy.drop_reply("POST", "/configmaps")
    with pytest.raises(aiohttp.ClientError):
        await client.create(cluster.path("configmaps"), config_map("first"))
    assert await cluster.get("configmaps", "first")
    await client.create(cluster.path("configmaps"), config_map("second"))
    assert [request.status for request in proxy.writes] == [201, 201]


async def test_a_held_write_lands_after_its_sender_has_gone(cluster, proxy, client):
    rule = proxy.hold("POST", "/configmaps")
    sender = asyncio.create_task(client.create(cluster.path("configmaps"), config_map("late")))
    await rule.hit()
    sender.cancel()
    assert not await cluster.get("configmaps", "late")
    rule.lift()
    await until(lambda: cluster.get("configmaps", "late"))


async def test_the_proxy_answers_and_refuses(cluster, proxy, client):
    proxy.answer("GET", "/pods", 502, "Bad Gateway", html=True, times=1)
    with pytest.raises(ApiError, match=r"502.*<html>"):
        await client.list(cluster.path("pods"))
    rule = proxy.refuse()
    with pytest.raises(aiohttp.ClientError):
        await client.list(cluster.path("pods"))
    rule.lift()
    assert await client.list(cluster.path("pods")) == []


async def test_the_recorder_misses_nothing_when_its_watch_is_cut(cluster, proxy, client):
    async with Recorder(client, cluster.namespace) as recorder:
        swallow = proxy.swallow_events()
        await cluster.make_set("cache", 1)
        await swallow.hit()
        assert recorder.events == []

        held = proxy.hold("WATCH", "/pods")
        assert proxy.cut_watches() == 1
        await held.hit()
        swallow.lift()
        held.lift()
        await recorder.sync()
        assert [event.state for event in recorder.events] == ["unready", "ready"]


async def test_the_recorder_admits_a_hole(cluster, proxy, client):
    async with Recorder(client, cluster.namespace) as recorder:
        swallow = proxy.swallow_events()
        await cluster.make_set("cache", 1)
        await swallow.hit()
        proxy.expire_watches()
        with pytest.raises(RuntimeError, match="missed events"):
            await recorder.sync()
