import pytest

from steadyroll.activities.kube.credentials import load_credentials

PROXY = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("server", "own", "proxy"),
    [
        ("https://cluster.test", "", PROXY),
        ("https://inside.test:6443", "", None),
        ("https://127.0.0.1:6443", "", None),
        ("https://inside.test", ", proxy-url: 'http://127.0.0.1:2'", "http://127.0.0.1:2"),
    ],
)
def test_which_proxy_is_chosen(server, own, proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", "inside.test")
    (path := tmp_path / "config").write_text(
        f"clusters: [{{name: c, cluster: {{server: '{server}'{own}}}}}]\n"
        "users: [{name: u, user: {token: t}}]\n"
        "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
        "current-context: x\n"
    )
    assert load_credentials(str(path), None).proxy == proxy
