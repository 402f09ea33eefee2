"""Credential plugins, token files and OIDC: when they are asked, and what is said when they fail."""

import asyncio
import base64
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from steadyroll.kube.api import Api
from steadyroll.kube.errors import KubeError, Refused
from tests.support.waiting import until
from tests.unit.kube.api_server import ApiServer, Plugin

GOOD = {"Authorization": ["Bearer good"]}


@pytest.fixture
async def server(tmp_path):
    async with ApiServer(tmp_path) as server:
        yield server


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


@pytest.fixture
def no_pause(monkeypatch):
    monkeypatch.setattr("steadyroll.kube.credentials._FIRST_PAUSE", 0)


async def failure(api):
    with pytest.raises(KubeError) as raised:
        await api.request("POST", "/", {})
    assert "hunter2" not in str(raised.value)
    return raised.value


async def becomes(api, who):
    async def answers():
        with suppress(KubeError):
            return await api.get("/") == who

    await until(answers, 20)


async def test_a_plugin_that_fails_once_runs_once_for_all_and_is_tried_again(server, plugin):
    plugin.does("echo 'The SSO session has expired.' >&2; exit 3")
    async with Api(server.kubeconfig(plugin.user())) as api:
        errors = await asyncio.gather(*(failure(api) for _ in range(20)))
        assert (len(plugin.runs), server.seen) == (1, [])
        [message] = set(map(str, errors))
        assert f"plugin {plugin.path} failed with exit code 3: The SSO session has expired" in message
        assert errors[0].changed_nothing
        plugin.prints(token="good")
        await becomes(api, GOOD)
        assert await asyncio.gather(*(api.get("/") for _ in range(20))) == [GOOD] * 20
    assert len(plugin.runs) == 2


NONSENSE = {
    "echo hunter2": "something other than an ExecCredential",
    "true": "something other than an ExecCredential",
    r"printf '\377\376hunter2'": "something other than an ExecCredential",
    "yes hunter2": "more than 1 MiB",
    """echo '{"status": {}}'""": "neither a token",
    """echo '{"status": {"token": ["hunter2"]}}'""": "neither a token",
    """printf %s '{"status": {"token": "hunter2\\nx"}}'""": "neither a token",
    """echo '{"status": {"clientCertificateData": "hunter2"}}'""": "nor a certificate with its key",
    """echo '{"status": {"clientCertificateData": "a", "clientKeyData": "hunter2"}}'""": "not a matching",
    """echo '{"status": {"token": "hunter2", "expirationTimestamp": "soon"}}'""": "is no time",
    """echo '{"apiVersion": "v9", "status": {"token": "hunter2"}}'""": "Correct the apiVersion",
}


@pytest.mark.parametrize(("script", "says"), NONSENSE.items())
async def test_nonsense_is_named_and_not_quoted(server, plugin, script, says):
    plugin.does(script)
    async with Api(server.kubeconfig(plugin.user())) as api:
        assert says in str(await failure(api))
    assert server.seen == []


async def test_a_complaint_is_quoted_without_secrets_or_what_changes_each_time(server, plugin):
    said = "$(date -u +%FT%T.%NZ) $PROFILE: $2 $3 $API_KEY password=hunter2 Bearer hunter2 eyJhbGciOi.hunter2.c2lnbmVk"
    plugin.does(f'echo "{said}" >&2; exit 1')
    env = [{"name": "API_KEY", "value": "hunter2-a"}, {"name": "PROFILE", "value": "prod"}]
    user = plugin.user(env=env, args=["--client-secret", "hunter2-b", "--token=hunter2-c"])
    async with Api(server.kubeconfig(user)) as api:
        hidden = "[hidden] --token=[hidden] [hidden] password=[hidden] Bearer [hidden] [hidden]"
        assert f"code 1: prod: {hidden}." in str(await failure(api))


async def test_a_hint_without_a_credential_is_quoted_without_secrets(server, plugin):
    plugin.does('echo "no token: expired; password: hunter2 token: hunter2 https://bob:hunter2@proxy" >&2')
    async with Api(server.kubeconfig(plugin.user())) as api:
        assert "no token: expired; password: [hidden] token: [hidden] https://[hidden]." in str(await failure(api))


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"installHint": "Get it from\nthe wiki."}, "cannot be run (No such file or directory). Get it from the wiki"),
        ({"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
async def test_a_plugin_that_cannot_run_is_named(server, plugin, fields, says):
    async with Api(server.kubeconfig(plugin.user(**fields))) as api:
        assert says in str(await failure(api))


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("ended_by", ["its time limit", "the end of the command"])
async def test_a_plugin_that_hangs_is_ended_with_its_children(server, plugin, tmp_path, monkeypatch, ended_by):
    monkeypatch.setattr("steadyroll.kube.plugin._TIMEOUT", 1 if ended_by == "its time limit" else 60)
    plugin.does(f"sleep 60 & echo $! > {tmp_path}/child; wait")
    async with Api(server.kubeconfig(plugin.user())) as api:
        with pytest.raises(KubeError, match="No answer yet from the credential plugin"):
            await api.transport.route(patience=0.01)
        child = int(await until(lambda: (tmp_path / "child").exists() and (tmp_path / "child").read_text()))
        if ended_by == "its time limit":
            assert "did not finish within 1s" in str(await failure(api))
            assert len(plugin.runs) == 1
            plugin.prints(token="good")
            await becomes(api, GOOD)
    await until(lambda: is_gone(child), 10)


async def test_a_token_is_renewed_when_it_expires_or_is_refused(server, plugin):
    soon = datetime.now(UTC) + timedelta(seconds=1)
    plugin.prints(token="first", expirationTimestamp=soon.isoformat())
    async with Api(server.kubeconfig(plugin.user())) as api:
        await api.get("/")
        plugin.prints(token="expired")
        await until(lambda: datetime.now(UTC) > soon)
        assert f"from the credential plugin {plugin.path}; they may have expired" in str(await failure(api))
        plugin.prints(token="good")
        await becomes(api, GOOD)


async def test_a_plugin_whose_tokens_are_refused_is_not_run_for_each_request(server, plugin, monkeypatch):
    monkeypatch.setattr("steadyroll.kube.credentials._FIRST_PAUSE", 10)
    plugin.prints(token="expired")
    async with Api(server.kubeconfig(plugin.user())) as api:
        for _ in range(10):
            assert isinstance(await failure(api), Refused)
    assert len(plugin.runs) == 2


async def test_a_renewed_certificate_gets_a_new_connection(server, plugin):
    def issue(name):
        plugin.prints(**dict(zip(("clientCertificateData", "clientKeyData"), server.client(name), strict=True)))

    issue("expired.test")
    async with Api(server.kubeconfig(plugin.user())) as api:
        await api.transport.route()
        issue("new.test")
        assert await api.get("/") == {"certificate": "new.test"}


async def test_a_corrected_kubeconfig_is_picked_up(server, plugin, monkeypatch):
    monkeypatch.setattr("steadyroll.kube.transport._SLOW_RELOAD_PAUSE", 0)
    plugin.prints(token="good")
    async with Api(server.kubeconfig(plugin.user(command="./misspelt"))) as api:
        await failure(api)
        server.kubeconfig(plugin.user())
        await becomes(api, GOOD)


async def test_at_a_terminal_a_plugin_can_ask(server, plugin):
    plugin.does("""echo 'Code?' >&2; read code; echo '{"status": {"token": "'$code'"}}'""")
    program = (
        "import asyncio, sys; from steadyroll.kube.api import Api\n"
        "async def main():\n"
        "    async with Api(sys.argv[1]) as api: await api.transport.route(None); await api.get('/')\n"
        "asyncio.run(main())"
    )
    command = [sys.executable, "-c", program, server.kubeconfig(plugin.user(interactiveMode="Always"))]
    screen, terminal = os.openpty()
    with open(screen, "r+b", buffering=0) as user, open(terminal):
        user.write(b"good\n")
        await asyncio.to_thread(subprocess.run, command, stdin=terminal, stderr=terminal, check=True, timeout=60)
        assert b"Code?" in user.read(1024)
    assert (server.seen, plugin.runs[0]["spec"]) == ([GOOD], {"interactive": True})


async def test_a_token_file_is_read_again_and_its_last_token_outlasts_it(server, tmp_path, monkeypatch, no_pause):
    monkeypatch.setattr("steadyroll.kube.credentials._FILE_KEPT", 0)
    async with Api(server.kubeconfig({"tokenFile": "token"})) as api:
        assert f"{tmp_path}/token cannot be read" in str(await failure(api))
        for token in ("first", "good"):
            (tmp_path / "token").write_text(f"{token}\n")
            assert await api.get("/") == {"Authorization": [f"Bearer {token}"]}
        (tmp_path / "token").write_text("")
        assert await api.get("/") == GOOD


def jwt(seconds):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': time.time() + seconds}).encode()).decode().strip('=')}.x"


async def test_oidc_renews_an_expired_token_with_the_latest_refresh_token(server, no_pause):
    answers, asked = [None, jwt(-1), fresh := jwt(600)], []

    async def provider(request):
        if request.method == "GET":
            return web.json_response({"token_endpoint": str(request.url.with_path("/token"))})
        asked.append((request.headers["Authorization"], (await request.post())["refresh_token"]))
        token = answers.pop(0)
        return web.json_response({"id_token": token, "refresh_token": "next"}, status=200 if token else 400)

    issuer = RawTestServer(provider, host="127.0.0.1")
    await issuer.start_server(ssl=server.tls)
    config = {"idp-issuer-url": f"https://127.0.0.1:{issuer.port}", "client-id": "a", "client-secret": "b"}
    config |= {"id-token": jwt(-1), "refresh-token": "hunter2"}
    async with issuer:
        async with Api(server.kubeconfig({"auth-provider": {"name": "oidc", "config": config}})) as api:
            assert "certificate is not trusted" in str(await failure(api))
        config["idp-certificate-authority"] = "ca.crt"
        async with Api(server.kubeconfig({"auth-provider": {"name": "oidc", "config": config}})) as api:
            assert "HTTP 400. Log in again" in str(await failure(api))
            await becomes(api, {"Authorization": [f"Bearer {fresh}"]})
    assert asked == [("Basic YTpi", "hunter2"), ("Basic YTpi", "hunter2"), ("Basic YTpi", "next")]
