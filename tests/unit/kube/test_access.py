import os

import pytest

from steadyroll.kube.access import load_access
from steadyroll.kube.errors import KubeError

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
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", "inside.test")
    (path := tmp_path / "config").write_text(
        f"clusters: [{{name: c, cluster: {{server: '{server}'{own}}}}}]\n"
        "users: [{name: u, user: {token: t}}]\n"
        "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
        "current-context: x\n"
    )
    chosen = load_access(str(path), None).proxy
    assert (chosen and f"http://{chosen.address}") == proxy


GOOD = """
clusters: [{name: c, cluster: {server: 'https://cluster.test'}}]
users: [{name: u, user: {token: hunter2}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
current-context: x
"""


def load(folder, *texts):
    for number, text in enumerate(texts):
        (folder / str(number)).write_text(text)
    return load_access(os.pathsep.join(str(folder / str(number)) for number in range(len(texts))), None)


@pytest.mark.parametrize("blank", ["", "\n", " \t\r\n", "# nothing yet\n", "---\n", "\ufeff\n", "{}"])
def test_a_blank_file_is_passed_over(blank, tmp_path):
    assert load(tmp_path, blank, GOOD, blank).host == "https://cluster.test"
    with pytest.raises(KubeError, match="missing or empty"):
        load(tmp_path, blank)


def test_the_first_file_to_give_a_name_wins_and_the_last_key_in_a_file(tmp_path):
    first = "current-context: y\nusers: [{name: u, user: {token: first}}]\ncurrent-context: x"
    assert load(tmp_path, first, GOOD.replace("context: x", "context: z")).source.authorization == "Bearer first"


BOMB = "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(17))
BAD = {
    "nested merge keys": (GOOD + BOMB, "merge keys expand"),
    "deep": (GOOD + "a: " + "[" * 2000, "nested more than"),
    "an odd tag": (GOOD.replace("hunter2", "!!bool hunter2"), "no kubeconfig"),
    "a list": ("[hunter2]", "no kubeconfig"),
    "a user without a name": (GOOD.replace("name: u, ", ""), "no kubeconfig"),
    "a misspelt key beside a token": (GOOD.replace("user: {", "usr: {"), "user 'u' is not under the key user"),
    "a user that is not there": (GOOD.replace("user: u", "user: v"), "it has no user 'v'"),
    "a cluster that is not there": (GOOD.replace("cluster: c", "cluster: d"), "it has no cluster 'd'"),
    "groups without a user": (GOOD.replace("hunter2", "hunter2, as-groups: [a]"), "no user in as"),
    "one group for a list": (GOOD.replace("hunter2", "hunter2, as: a, as-groups: b"), "as-groups is not a list"),
    "a provider that is gone": (GOOD.replace("token: hunter2", "auth-provider: {name: gcp}"), "gke-gcloud-auth-plugin"),
    "a plugin without a version": (GOOD.replace("token: hunter2", "exec: {command: a}"), "apiVersion of its exec"),
    "a missing certificate": (GOOD.replace("token:", "client-certificate: gone, token:"), "gone cannot be read"),
    "a key that is no base64": (GOOD.replace("token: hunter2", "client-key-data: hunter2!"), "is not base64"),
    "an odd proxy": (GOOD.replace("{server", "{proxy-url: 'ftp://a:hunter2@b', server"), "proxy-url is not an http"),
    "a switch in quotes": (GOOD.replace("{server", "{insecure-skip-tls-verify: 'false', server"), "neither true nor"),
    "a password in the server": (GOOD.replace("//", "//a:hunter2@"), "server is not a URL"),
    "a server without a scheme": (GOOD.replace("https://", ""), "server is not a URL"),
    "a token of two lines": (GOOD.replace("hunter2", r'"hunter2\nx"'), "token is not one line"),
    "a server that is no URL": (GOOD.replace("cluster.test", "["), "server is not a URL"),
}


@pytest.mark.parametrize(("text", "cause"), BAD.values(), ids=BAD)
def test_a_bad_file_is_refused_and_not_quoted(text, cause, tmp_path):
    with pytest.raises(KubeError, match=cause) as refusal:
        load(tmp_path, text)
    assert "hunter2" not in str(refusal.value)
