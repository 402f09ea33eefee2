import pytest

from steadyroll.model.base import InputError
from steadyroll.network.proxies import proxy_for


@pytest.fixture(autouse=True)
def proxy(monkeypatch):
    for name in ("https_proxy", "http_proxy", "no_proxy", "HTTP_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")


@pytest.mark.parametrize(
    ("no_proxy", "server", "direct"),
    [
        ("192.0.2.0/24", "192.0.2.7:6443", True),
        ("192.0.2.9/24", "192.0.2.7", True),
        ("192.0.2.0/30", "192.0.2.7", False),
        ("192.0.2.0/24", "a.test", False),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("192.0.2.7:6443", "192.0.2.7", False),
        ("2.7", "192.0.2.7", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
        ("2001:db8::1", "[2001:db8:0::1]:6443", True),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        ("192.0.2.0/24", "[2001:db8::1]", False),
        ("*.a.test", "b.a.test", True),
        ("*.a.test", "a.test", False),
        (".a.test", "a.test", False),
        ("a.test", "b.a.test", True),
        ("a.test", "ba.test", False),
        ("*a.test", "ba.test", False),
        ("x.test, A.test:443", "a.TEST", True),
        ("a.test:6443", "a.test", False),
        ("x.test,*", "a.test", True),
        (",:443,", "a.test.", False),
        ("", "127.0.0.2", True),
        ("", "localhost:6443", True),
    ],
)
def test_no_proxy_means_what_it_means_to_go(no_proxy, server, direct, monkeypatch):
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (proxy_for(f"https://{server}") is None) == direct


def test_the_upper_case_wins_and_each_scheme_has_its_own(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://other.test")
    assert str(proxy_for("https://a.test")) == "the proxy http://proxy.test:3128 (HTTPS_PROXY)"
    assert proxy_for("http://a.test") is None


@pytest.mark.parametrize("url", ["socks4://me:hunter2@a", "http://me:hunter2", "http://me:12/hunter2@a", "http://"])
def test_an_unusable_proxy_is_named_and_not_quoted(url, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", url)
    with pytest.raises(InputError, match="HTTPS_PROXY is not") as refusal:
        proxy_for("https://a.test")
    assert "hunter2" not in str(refusal.value)
    assert proxy_for("https://localhost") is None
