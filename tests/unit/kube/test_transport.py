"""What is said when a proxy or TLS is in the way."""

import pytest
import trustme

from steadyroll.kube import transport
from steadyroll.kube.access import load_access, reload_access
from steadyroll.kube.api import Api
from steadyroll.kube.errors import KubeError, Unreachable
from tests.unit.kube.api_server import NAME, ApiServer
from tests.unit.network.proxy_server import ProxyServer

USER = {"token": "good"}


@pytest.fixture
async def server(tmp_path):
    async with ApiServer(tmp_path) as server:
        yield server


@pytest.mark.parametrize(("scheme", "refusal"), [("http", "answers HTTP 407"), ("socks5", "refuses")])
async def test_a_proxy_that_is_away_or_refuses_is_named(server, scheme, refusal):
    proxy = ProxyServer(server.port, scheme)

    def kubeconfig(url):
        return server.kubeconfig(USER, {"server": f"https://{NAME}", "proxy-url": url})

    async def fails(api, says):
        with pytest.raises(Unreachable) as raised:
            await api.get("/")
        assert f"through the proxy {scheme}://{proxy.address} (proxy-url): the proxy {says}" in str(raised.value)
        assert "hunter2" not in str(raised.value)

    async with Api(kubeconfig(proxy.url())) as api, Api(kubeconfig(proxy.url("you:hunter2"))) as stranger:
        kubeconfig(proxy.url())
        await fails(api, "cannot be reached")
        async with proxy:
            assert await api.get("/") == {"Authorization": ["Bearer good"]}
            await fails(stranger, refusal)
            # Meanwhile it has read the corrected kubeconfig.
            assert await stranger.get("/")


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_route_serves_a_websocket_too(server, scheme):
    async with ProxyServer(server.port, scheme) as proxy:
        cluster = {"server": "https://private.test", "tls-server-name": NAME, "proxy-url": proxy.url()}
        async with Api(server.kubeconfig(USER | {"as": "ann"}, cluster)) as api:
            route = await api.transport.route()
            async with route.session.ws_connect(api.host, headers=route.headers, ssl=route.ssl) as socket:
                assert await socket.receive_json() == {"Authorization": ["Bearer good"], "Impersonate-User": ["ann"]}


async def test_an_untrusted_server_gets_no_token(server, tmp_path):
    async with Api(server.kubeconfig(USER, {"tls-server-name": "other.test"})) as api:
        with pytest.raises(Unreachable, match="certificate is not trusted: Hostname mismatch"):
            await api.get("/")
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.crt")
    async with Api(server.kubeconfig(USER)) as api:
        with pytest.raises(Unreachable, match="certificate is not trusted"):
            await api.get("/")
    assert server.seen == []


async def test_a_key_of_another_certificate_is_refused_at_the_start(server, tmp_path):
    (tmp_path / "crt").write_text(server.client("a.test")[0])
    (tmp_path / "key").write_text(server.client("b.test")[1])
    with pytest.raises(KubeError, match="not a matching"):
        await Api(server.kubeconfig({"client-certificate": "crt", "client-key": "key"})).__aenter__()


async def test_a_user_who_logs_out_is_not_taken_for_nobody(server, monkeypatch):
    monkeypatch.setattr(transport, "_RELOAD_PAUSE", 0)
    async with Api(server.kubeconfig({"token": "expired"})) as api:
        server.kubeconfig({})
        with pytest.raises(KubeError, match="has no credentials any more"):
            await api.get("/")
        server.kubeconfig(USER)
        assert await api.get("/") == {"Authorization": ["Bearer good"]}


def test_a_kubeconfig_may_rotate_its_authority_but_not_lead_to_another_cluster(server, tmp_path):
    former, authority = load_access(server.kubeconfig(USER), None), tmp_path / "ca.crt"
    server.kubeconfig(USER, {"tls-server-name": "other.test"})
    with pytest.raises(KubeError, match="another authority or server name"):
        reload_access(former)
    server.kubeconfig(USER)
    authority.write_bytes(authority.read_bytes() + (new := trustme.CA().cert_pem.bytes()))
    rotating = reload_access(former)
    authority.write_bytes(new)
    assert reload_access(rotating).tls.authority == new
    with pytest.raises(KubeError, match="another authority"):
        reload_access(former)


async def test_a_proxy_login_that_cannot_be_sent_is_named(server):
    cluster = {"server": f"https://{NAME}", "proxy-url": f"http://a%3Ab:%E2%82%AC@127.0.0.1:{server.port}"}
    async with Api(server.kubeconfig(USER, cluster)) as api:
        with pytest.raises(Unreachable, match="proxy's login"):
            await api.get("/")
