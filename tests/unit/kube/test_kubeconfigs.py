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

from steadyroll.kube import api as api_module
from steadyroll.kube.api import Api
from steadyroll.kube.errors import Refused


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
            patch.object(api_module, "_RELOAD_PAUSE", 3600),
            patch.object(api_module, "load_credentials", wraps=api_module.load_credentials) as load,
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
