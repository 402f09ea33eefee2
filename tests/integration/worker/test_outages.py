"""Credentials and proxies that fail in the middle of a rollout, against the real servers."""

import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from steadyroll.client import InputError, Rollouts, UnreachableError
from steadyroll.kube.api import Api
from steadyroll.kube.errors import Denied
from steadyroll.sandbox.api import Access
from tests.integration.cli.conftest import Cli
from tests.support.waiting import until
from tests.unit.kube.api_server import Plugin
from tests.unit.network.proxy_server import ProxyServer


def changed(cluster, user, **server):
    config = yaml.safe_load(Path(cluster.kubeconfig).read_text())
    config["users"][0]["user"] = user
    config["clusters"][0]["cluster"] |= server
    (path := cluster.folder / "changed").write_text(json.dumps(config))
    return path


async def test_a_rollout_names_each_cause_waits_and_goes_on_by_itself(cluster, roll_own, start_worker, task_queue):
    await cluster.make_set("cache", 2)
    await cluster.set_image("cache", "app:v2")
    access, plugin = Access.read(cluster.kubeconfig), Plugin(cluster.folder)
    proxy = ProxyServer(urlsplit(access.server).port, "socks5")
    behind = {"server": "https://cluster.test", "tls-server-name": "127.0.0.1", "proxy-url": proxy.url()}
    kubeconfig = changed(cluster, plugin.user(), **behind)
    # It has expired when it is printed, so the plugin is run again and again.
    good = {"token": access.token, "expirationTimestamp": "2000-01-01T00:00:00Z"}
    plugin.does("echo 'Log in first.' >&2; exit 1")
    worker = await start_worker(kubeconfig=kubeconfig)
    run = await roll_own(pauseAfter=[1])
    await run.until("failed with exit code 1: Log in first", phase="Blocked", reason="Unreachable")
    await Cli(cluster, task_queue).refuses("plan", "sts/cache", "--kubeconfig", kubeconfig, exits=5, saying="Log in")
    plugin.prints(**good)
    await run.until(f"{proxy.address} (proxy-url): the proxy cannot be reached", reason="Unreachable")
    async with proxy:
        await run.until(reason="Checkpoint")
        runs = len(plugin.runs)
        plugin.prints(token="hunter2")
        await until(lambda: len(plugin.runs) > runs + 1)
        await run.signal("resume")
        await run.until(f"does not accept the credentials from the credential plugin {plugin.path}")
        plugin.prints(token=access.token)
        await run.ends("Completed")
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]
    told = b"".join(event.SerializeToString() for event in await run.events()) + worker.log.encode()
    assert b"hunter2" not in told
    assert access.token.encode() not in told


async def test_as_has_only_the_rights_of_that_user(cluster):
    await cluster.make_account([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}], "reader")
    user = {"token": Access.read(cluster.kubeconfig).token, "as": f"system:serviceaccount:{cluster.namespace}:reader"}
    async with Api(str(changed(cluster, user))) as api:
        assert (await api.get(cluster.path("pods")))["kind"] == "PodList"
        with pytest.raises(Denied, match="statefulsets"):
            await api.get(cluster.path("statefulsets"))


async def test_temporal_is_reached_through_the_proxy_that_its_own_command_takes(
    cluster, roll_own, start_worker, task_queue, monkeypatch
):
    await cluster.make_set("cache", 1)
    await cluster.sandbox.program("temporal")
    proxy = ProxyServer(int(cluster.env["TEMPORAL_ADDRESS"].rpartition(":")[2]))
    env = {"TEMPORAL_ADDRESS": "temporal.test:7233", "HTTPS_PROXY": proxy.url(), "NO_PROXY": "*.temporal.test"}
    worker = await start_worker(env=env, wait=False)
    await until(lambda: f"{proxy.address} (HTTPS_PROXY): the proxy cannot be reached" in worker.log)
    async with proxy:
        await cluster.temporal("workflow", "count", env=env)
        await (await roll_own(restart=True)).ends("Completed")
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        assert await (await Rollouts.connect(task_queue)).workers()
        monkeypatch.setenv("HTTPS_PROXY", proxy.url("you:hunter2"))
        with pytest.raises(UnreachableError, match="the proxy answers HTTP 407"):
            await Rollouts.connect()
    assert proxy.asked == {"temporal.test:7233"}
    assert "hunter2" not in worker.log
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://{proxy.address}")
    with pytest.raises(InputError, match="Give an http proxy, or add Temporal's host to NO_PROXY"):
        await Rollouts.connect()
