"""With the same kubeconfig, a server cannot tell steadyroll from the real kubectl."""

import asyncio
import base64
import json
import subprocess

import pytest

from steadyroll.kube.api import Api
from steadyroll.sandbox.programs import program
from tests.unit.kube.api_server import NAME, ApiServer, Plugin
from tests.unit.network.proxy_server import ProxyServer

TOKEN = {"token": "plain"}
PLUGIN = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", "interactiveMode": "Never"}}
CERTIFICATE = {"client-certificate": "tls.crt", "client-key": "tls.key"}
ID_TOKEN = "e30." + base64.urlsafe_b64encode(b'{"exp":99999999999}').decode().strip("=") + ".x"
AS = {"as": "ann", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"acme.test/team": ["red", "blue"]}}


def bearer(token):
    return {"Authorization": [f"Bearer {token}"]}


@pytest.fixture
async def server(tmp_path):
    async with ApiServer(tmp_path) as server:
        yield server


async def both(kubeconfig):
    """Who the server takes each to be."""
    command = [await program("kubectl"), "--kubeconfig", kubeconfig, "get", "--raw", "/"]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    async with Api(kubeconfig) as api:
        return json.loads(done.stdout), await api.get("/")


USERS = {
    "a token file beside a token": (TOKEN | {"tokenFile": "token"}, bearer("file")),
    "a missing token file beside a token": (TOKEN | {"tokenFile": "gone"}, bearer("plain")),
    "a password": ({"username": "a", "password": "b"}, {"Authorization": ["Basic YTpi"]}),
    "a plugin beside the kubeconfig": (PLUGIN, bearer("plugin") | {"certificate": "plugin.test"}),
    "a plugin beside a token": (PLUGIN | TOKEN, bearer("plain")),
    "a plugin beside a certificate": (PLUGIN | CERTIFICATE, {"certificate": "file.test"}),
    "oidc": (
        {
            "auth-provider": {
                "name": "oidc",
                "config": {"idp-issuer-url": "https://127.0.0.1", "client-id": "a", "id-token": ID_TOKEN},
            }
        },
        bearer(ID_TOKEN),
    ),
    "as": (
        TOKEN | AS,
        bearer("plain")
        | {"Impersonate-User": ["ann"], "Impersonate-Uid": ["7"], "Impersonate-Group": ["a", "b"]}
        | {"Impersonate-Extra-Acme.Test%2Fteam": ["red", "blue"]},
    ),
}


@pytest.mark.parametrize(("user", "who"), USERS.values(), ids=USERS)
async def test_it_is_the_same_user(server, tmp_path, user, who):
    (tmp_path / "token").write_text("file\n")
    for name, pem in zip(("tls.crt", "tls.key"), server.client("file.test"), strict=True):
        (tmp_path / name).write_text(pem)
    certificate, key = server.client("plugin.test")
    Plugin(tmp_path).prints(token="plugin", clientCertificateData=certificate, clientKeyData=key)
    assert await both(server.kubeconfig(user)) == (who, who)


async def test_a_plugin_is_told_the_same_and_runs_in_the_same_folder(server, tmp_path):
    plugin = Plugin(tmp_path)
    plugin.prints(f'echo "$(pwd) $1 $REGION" >> {tmp_path}/calls', token="plugin")
    user = plugin.user(provideClusterInfo=True, args=["get"], env=[{"name": "REGION", "value": "eu"}])
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    await both(server.kubeconfig(user, {"tls-server-name": NAME, "extensions": extensions}))
    for theirs, ours in (plugin.runs, (tmp_path / "calls").read_text().splitlines()):
        assert ours == theirs
    assert plugin.runs[1]["spec"]["cluster"]["config"] == {"audience": "a"}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("setting", ["proxy-url", "HTTPS_PROXY"])
async def test_it_takes_the_same_proxy_and_checks_the_same_name(server, monkeypatch, scheme, setting):
    await program("kubectl")
    async with ProxyServer(server.port, scheme) as proxy:
        cluster = {"server": "https://private.test:6443", "tls-server-name": NAME}
        if setting == "proxy-url":
            cluster[setting] = proxy.url()
        else:
            monkeypatch.setenv(setting, proxy.url())
            monkeypatch.setenv("NO_PROXY", "*.private.test")
        assert await both(server.kubeconfig(TOKEN, cluster)) == (bearer("plain"),) * 2
    assert proxy.asked == {"private.test:6443"}
