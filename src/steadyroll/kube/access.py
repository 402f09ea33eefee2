"""Where the API server is, and how to log in: from a kubeconfig or the pod's service account. Loading may block."""

import base64
import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from steadyroll.kube import kubeconfig
from steadyroll.kube.credentials import Fixed, Source, TokenFile
from steadyroll.kube.errors import KubeError
from steadyroll.kube.kubeconfig import DEFAULT_PATH, Entry, Kubeconfig, UnusableFile
from steadyroll.kube.oidc import Oidc
from steadyroll.kube.plugin import API_VERSIONS, MODES, Plugin
from steadyroll.model.base import InputError, quoted
from steadyroll.network.proxies import Proxy, proxy_for
from steadyroll.network.tls import Tls, read_pem

_ACCOUNT = "the pod's service account"


@dataclass(frozen=True)
class Access:
    """Equal to a later one as long as nothing that it was loaded from has changed."""

    host: str
    tls: Tls
    proxy: Proxy | None
    source: Source
    # The kubeconfig's files, and the names in it. None for the pod's service account.
    paths: str | None = None
    context: str | None = None
    user: str | None = None
    impersonation: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def origin(self) -> str:
        return self.paths or _ACCOUNT

    @property
    def is_anonymous(self) -> bool:
        return self.source == Fixed(None) and not self.tls.certificate


def load_access(flag: str | None, context: str | None) -> Access:
    """In kubectl's order: the flag, `KUBECONFIG`, `~/.kube/config`, and only then the pod's service account."""
    named = kubeconfig.named_paths(flag)
    paths = named or DEFAULT_PATH
    try:
        config = kubeconfig.read_kubeconfig(paths)
        if context := context or config.current_context:
            return _from_context(config, paths, context)
        # kubectl does this also for a KUBECONFIG with a typing error in it, and so acts on another cluster.
        if not named and kubeconfig.in_a_pod():
            return _from_service_account()
        raise InputError("it has no current-context" if config.entries else "it is missing or empty")
    except InputError as error:
        where = error.path if isinstance(error, UnusableFile) else paths
        raise KubeError(f"Cannot use {where}: {error}. Correct that, or set KUBECONFIG to another file.") from None


def reload_access(former: Access) -> Access:
    """The same user of the same cluster, whatever the current context is by now."""
    if former.paths is None:
        return _from_service_account()
    # A pipe can be read only once.
    if any(os.path.exists(file) and not os.path.isfile(file) for file in kubeconfig.files_of(former.paths)):
        return former
    loaded = load_access(former.paths, former.context)
    if loaded.host != former.host:
        raise KubeError(f"The kubeconfig now leads to {loaded.host}. Restart steadyroll to go there")
    # A private address or a tunnel's port may lead to another cluster by now.
    if not loaded.tls.trusts_the_same_as(former.tls):
        raise KubeError("The kubeconfig now trusts another authority or server name. Restart steadyroll to go there")
    if loaded.is_anonymous and not former.is_anonymous:
        raise KubeError("The kubeconfig's user has no credentials any more. Log in again")
    if (loaded.user, loaded.impersonation) != (former.user, former.impersonation):
        raise KubeError("The kubeconfig now acts as someone else. Restart steadyroll to do so")
    return loaded


def _from_service_account() -> Access:
    address, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    try:
        host = _checked_url(f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}")
        tls = Tls(read_pem(kubeconfig.SERVICE_ACCOUNT / "ca.crt"))
        return Access(host, tls, proxy_for(host), TokenFile(kubeconfig.SERVICE_ACCOUNT / "token"))
    except InputError as error:
        raise KubeError(f"Cannot use {_ACCOUNT}: {error}. Correct that, or set KUBECONFIG.") from None


def _from_context(config: Kubeconfig, paths: str, name: str) -> Access:
    context = config.entry("context", name)
    cluster = config.entry("cluster", str(context.fields.get("cluster") or ""))
    user_name, server = str(context.fields.get("user") or ""), _text(cluster, "server")
    # Over plain HTTP, as to `kubectl proxy`, nobody needs to log in.
    anonymous = not user_name or (("user", user_name) not in config.entries and server.startswith("http://"))
    user = Entry({}, context.folder) if anonymous else config.entry("user", user_name)
    tls = Tls(
        _pem(cluster, "certificate-authority"),
        _pem(user, "client-certificate"),
        _pem(user, "client-key"),
        _text(cluster, "tls-server-name") or None,
        _switch(cluster, "insecure-skip-tls-verify"),
    )
    host, proxy_url = _checked_url(server), _text(cluster, "proxy-url")
    proxy = Proxy.parse(proxy_url, "proxy-url") if proxy_url else proxy_for(host)
    return Access(host, tls, proxy, _source(user, cluster, tls), paths, name, user_name, _impersonation(user))


def _checked_url(server: str) -> str:
    try:
        parts = urlsplit(server)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return re.split("[?#]", server)[0].rstrip("/")
    except ValueError:
        pass
    raise InputError("its server is not a URL such as https://HOST:PORT")


def _source(user: Entry, cluster: Entry, tls: Tls) -> Source:
    token, token_file = _text(user, "token"), _text(user, "tokenFile")
    login = f"{_text(user, 'username')}:{_text(user, 'password')}"
    if token_file:
        return TokenFile(user.folder / token_file, token)
    if token:
        return Fixed(f"Bearer {token}")
    if login != ":":
        return Fixed(f"Basic {base64.b64encode(login.encode()).decode()}")
    if user.fields.get("auth-provider"):
        return _auth_provider(_part(user, "auth-provider"))
    # kubectl runs no plugin for a user that has a certificate.
    if user.fields.get("exec") and not tls.certificate:
        return _plugin(_part(user, "exec"), cluster, tls)
    return Fixed(None)


def _auth_provider(provider: Entry) -> Oidc:
    if (name := _text(provider, "name")) != "oidc":
        plugin = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}.get(name, "a credential plugin")
        raise InputError(f"the auth-provider {quoted(name)} is gone from kubectl too; use {plugin} under exec")
    config = _part(provider, "config")
    keys = ("idp-issuer-url", "client-id", "client-secret", "id-token", "refresh-token")
    issuer, client, secret, id_token, refresh_token = (_text(config, key) for key in keys)
    return Oidc(issuer, client, Tls(_pem(config, "idp-certificate-authority")), secret, id_token, refresh_token)


def _plugin(given: Entry, cluster: Entry, tls: Tls) -> Plugin:
    command, version = _text(given, "command"), _text(given, "apiVersion")
    mode = _text(given, "interactiveMode") or "IfAvailable"
    if not command:
        raise InputError("its exec has no command")
    if version not in API_VERSIONS:
        raise InputError(f"the apiVersion of its exec is not {' or '.join(API_VERSIONS[:2])}")
    if mode not in MODES:
        raise InputError(f"the interactiveMode of its exec is not one of {', '.join(MODES)}")
    env = {_text(each, "name"): _any_text(each, "value") for each in _parts(given, "env")}
    return Plugin(
        # A bare name is looked up on PATH.
        command=os.path.normpath(given.folder / command) if os.sep in command else command,
        args=_texts(given, "args"),
        env=env,
        api_version=version,
        mode=mode,
        cluster=_cluster_info(cluster, tls) if _switch(given, "provideClusterInfo") else None,
        install_hint=" ".join(_any_text(given, "installHint").split()),
    )


def _cluster_info(cluster: Entry, tls: Tls) -> dict[str, Any]:
    keys = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    info = {key: cluster.fields.get(key) for key in keys}
    info["certificate-authority-data"] = base64.b64encode(tls.authority).decode()
    extensions = {_text(each, "name"): each.fields.get("extension") for each in _parts(cluster, "extensions")}
    given = {key: value for key, value in info.items() if value}
    return given | {"config": extensions.get("client.authentication.k8s.io/exec")}


def _impersonation(user: Entry) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-Group", group) for group in _texts(user, "as-groups")]
    if uid := _text(user, "as-uid"):
        headers.append(("Impersonate-Uid", uid))
    extra = _part(user, "as-user-extra")
    for key in extra.fields:
        headers += [(f"Impersonate-Extra-{quote(str(key), safe='')}", value) for value in _texts(extra, key)]
    if name := _text(user, "as"):
        headers.insert(0, ("Impersonate-User", name))
    elif headers or user.fields.get("as"):
        raise InputError("it has as-groups, as-uid or as-user-extra, but no user in as")
    if not all(value.isprintable() for _, value in headers):
        raise InputError("each item of its as-groups and as-user-extra must be one line of text")
    return tuple(headers)


def _any_text(entry: Entry, key: str) -> str:
    if not isinstance(value := entry.fields.get(key), str | None):
        raise InputError(f"its {key} is not text; put it in quotes")
    return value or ""


def _text(entry: Entry, key: str) -> str:
    """Most go into every request, which would otherwise fail far from the cause."""
    if not (text := _any_text(entry, key).strip()).isprintable():
        raise InputError(f"its {key} is not one line of text")
    return text


def _texts(entry: Entry, key: str) -> tuple[str, ...]:
    values = entry.fields.get(key) or []
    if not isinstance(values, list) or not all(isinstance(each, str) for each in values):
        raise InputError(f"its {key} is not a list of texts")
    return tuple(values)


def _switch(entry: Entry, key: str) -> bool:
    if not isinstance(value := entry.fields.get(key), bool | None):
        raise InputError(f"its {key} is neither true nor false")
    return bool(value)


def _part(entry: Entry, key: str) -> Entry:
    if not isinstance(fields := entry.fields.get(key) or {}, dict):
        raise InputError(f"its {key} is not a mapping")
    return Entry(fields, entry.folder)


def _parts(entry: Entry, key: str) -> list[Entry]:
    items = entry.fields.get(key) or []
    if not isinstance(items, list) or not all(isinstance(each, dict) for each in items):
        raise InputError(f"its {key} is not a list of mappings")
    return [Entry(each, entry.folder) for each in items]


def _pem(entry: Entry, key: str) -> bytes:
    if data := _any_text(entry, f"{key}-data"):
        try:
            return base64.b64decode("".join(data.split()), validate=True)
        except ValueError:
            raise InputError(f"its {key}-data is not base64") from None
    return read_pem(entry.folder / path if (path := _text(entry, key)) else None)
