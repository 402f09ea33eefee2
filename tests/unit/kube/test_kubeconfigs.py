"""A kubeconfig leads to the cluster that kubectl would choose, and to no other when it is read again."""

import asyncio
import os
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from steadyroll.cli.connection import namespace_of
from steadyroll.cli.options import ConnectionOptions
from steadyroll.kube import transport
from steadyroll.kube.api import Api
from steadyroll.kube.errors import KubeError, Refused
from tests.unit.kube.api_server import ApiServer


@pytest.fixture
async def servers():
    """Each accepts only the token `good`, and answers with its own name."""

    def server(name):
        async def answer(request):
            good = request.headers["Authorization"] == "Bearer good"
            return web.json_response({"name": name}, status=200 if good else 401)

        return RawTestServer(answer, host="127.0.0.1")

    async with server("a") as a, server("b") as b:
        yield SimpleNamespace(a=f"http://{a.host}:{a.port}", b=f"http://{b.host}:{b.port}")


@pytest.fixture
def kubeconfig(tmp_path):
    def write(current, token, **contexts):
        config = {
            "current-context": current,
            "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}} for name in contexts],
            "clusters": [{"name": name, "cluster": {"server": server}} for name, server in contexts.items()],
            "users": [{"name": "me", "user": {"token": token}}],
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return str(tmp_path / "config")

    return write


async def test_a_new_token_is_taken_from_the_first_context(servers, kubeconfig):
    async with Api(kubeconfig("one", "expired", one=servers.a, two=servers.b)) as api:
        kubeconfig("two", "good", one=servers.a, two=servers.b)
        assert await asyncio.gather(*(api.get("/") for _ in range(5))) == [{"name": "a"}] * 5


@pytest.mark.parametrize(("context", "says"), [("one", "now leads to .* Restart"), ("two", "Cannot use")])
async def test_a_context_that_has_moved_or_gone_is_not_followed(servers, kubeconfig, context, says):
    async with Api(kubeconfig("one", "expired", one=servers.a)) as api:
        kubeconfig(context, "good", **{context: servers.b})
        for _ in range(2):
            with pytest.raises(Refused, match=says):
                await api.get("/")
        assert api.host == servers.a


async def test_refusals_in_quick_succession_share_one_reading_of_the_kubeconfig(servers, kubeconfig):
    async with Api(kubeconfig("one", "expired", one=servers.a)) as api:
        with (
            patch.object(transport, "_RELOAD_PAUSE", 3600),
            patch.object(transport, "reload_access", wraps=transport.reload_access) as load,
        ):
            for _ in range(5):
                with pytest.raises(Refused, match="may have expired"):
                    await api.get("/")
    assert load.call_count == 1


@pytest.mark.parametrize("second", ["current-context: two", "current-context: ''", ""])
async def test_of_several_files_the_first_to_name_a_context_wins(servers, kubeconfig, tmp_path, second):
    (tmp_path / "second").write_text(second)
    paths = [tmp_path / "missing", kubeconfig("one", "good", one=servers.a, two=servers.b), tmp_path / "second"]
    async with Api(os.pathsep.join(map(str, paths))) as api:
        assert await api.get("/") == {"name": "a"}


async def test_a_kubeconfig_may_be_a_pipe(servers, kubeconfig):
    reading, writing = os.pipe()
    os.write(writing, Path(kubeconfig("one", "good", one=servers.a)).read_bytes())
    os.close(writing)
    with open(reading):
        async with Api(f"/dev/fd/{reading}") as api:
            assert await api.get("/") == {"name": "a"}


async def test_a_kubeconfig_that_comes_to_act_as_someone_else_is_not_followed(tmp_path):
    async with ApiServer(tmp_path) as server, Api(server.kubeconfig({"token": "expired", "as": "reader"})) as api:
        server.kubeconfig({"token": "good"})
        with pytest.raises(Refused, match="acts as someone else"):
            await api.get("/")
    assert server.seen == [{"Authorization": ["Bearer expired"], "Impersonate-User": ["reader"]}] * 2


@pytest.fixture
async def pod(tmp_path, monkeypatch):
    """The pod's own API server. Its account has the token `account`, and the namespace `runners`."""
    async with ApiServer(tmp_path) as server:
        (tmp_path / "token").write_text("account")
        (tmp_path / "namespace").write_text("runners")
        monkeypatch.setattr("steadyroll.kube.kubeconfig.SERVICE_ACCOUNT", tmp_path)
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.delenv("KUBECONFIG", raising=False)
        monkeypatch.delenv("POD_NAMESPACE", raising=False)
        (tmp_path / ".kube").mkdir()
        yield server


async def test_in_a_pod_the_kubeconfig_at_home_comes_first(pod, servers, kubeconfig, tmp_path):
    home = Path(kubeconfig("one", "good", one=servers.a)).rename(tmp_path / ".kube/config")
    async with Api() as api:
        assert await api.get("/") == {"name": "a"}
    assert namespace_of(ConnectionOptions()) == "runners"
    home.write_text(home.read_text().replace("user: me", "user: me\n    namespace: shop"))
    assert namespace_of(ConnectionOptions()) == "shop"


async def test_a_pod_without_a_kubeconfig_keeps_to_its_account(pod, servers, kubeconfig, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("expired")
    async with Api() as api:
        await api.transport.route()
        Path(kubeconfig("one", "good", one=servers.a)).rename(tmp_path / ".kube/config")
        (tmp_path / "token").write_text("rotated\n")
        assert await api.get("/") == {"Authorization": ["Bearer rotated"]}
    monkeypatch.setenv("POD_NAMESPACE", "jobs")
    assert namespace_of(ConnectionOptions()) == "jobs"


async def test_a_pod_does_not_take_its_own_cluster_for_one_that_is_named_and_missing(pod, tmp_path, monkeypatch):
    with pytest.raises(KubeError, match="no context 'prod'"):
        await Api(context="prod").__aenter__()
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "misspelt"))
    with pytest.raises(KubeError, match="missing or empty"):
        await Api().__aenter__()
