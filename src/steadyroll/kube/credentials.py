"""Where the API server is, and who we are: from a kubeconfig or the pod's service account. All of it may block."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from steadyroll.kube.errors import KubeError
from steadyroll.model.base import InputError
from steadyroll.model.documents import LimitError, decode

_LARGEST = 16 * 2**20


@dataclass(frozen=True)
class Credentials:
    host: str
    # None for the pod's service account.
    context: str | None
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    _configuration: Any

    def authorization(self) -> str | None:
        """The client's hook reads a rotated token, or runs an exec plugin again, when it is due."""
        token: str | None = self._configuration.get_api_key_with_prefix("BearerToken", alias="authorization")
        return token.strip() if token else None


def load_credentials(kubeconfig: str | None, context: str | None) -> Credentials:
    # Imported late, since it is slow. The synchronous loader, since only that one refreshes exec plugins' tokens.
    from kubernetes import client, config

    configuration = client.Configuration(proxy="")
    path = kubeconfig or os.environ.get("KUBECONFIG")
    try:
        if not path and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
            path = "the pod's service account"
            config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
        else:
            path = path or "~/.kube/config"
            context = _load_kubeconfig(path, context, configuration)
        tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
        # The certificate authorities of older clusters lack extensions that Python 3.13 asks for, and kubectl does not.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if configuration.cert_file:
            tls.load_cert_chain(configuration.cert_file, configuration.key_file)
        _check_texts(configuration)
        proxy = configuration.proxy or _ambient_proxy(configuration.host)
    except Exception as error:
        # The client checks no types, so any error may come of a bad file. Most would quote it, credentials and all.
        told = isinstance(error, config.ConfigException | OSError | InputError)
        why = str(error).rstrip(".") if told else "it is no kubeconfig"
        raise KubeError(f"Cannot use {path}: {why}. Set KUBECONFIG to a file that kubectl accepts.") from None
    if not configuration.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return Credentials(configuration.host, context, tls, configuration.tls_server_name, proxy, configuration)


def read_kubeconfig(file: Path) -> dict[str, Any]:
    """One file, which may be blank. Raises `OSError`, or an `InputError` that quotes nothing of it."""
    with file.open("rb") as stream:
        text = stream.read(_LARGEST + 1)
    if len(text) > _LARGEST:
        raise InputError(f"it is larger than {_LARGEST // 2**20} MiB")
    try:
        document = decode(text, unique_keys=False)
    except LimitError:
        raise
    except InputError:
        raise InputError("it is no kubeconfig") from None
    if not isinstance(document, dict | None):
        raise InputError("it is no kubeconfig")
    return document or {}


def _load_kubeconfig(paths: str, context: str | None, configuration: Any) -> str | None:
    """Returns the context. As in kubectl, the first file to give a name wins.

    The client's own merger would refuse a blank file, expand aliases without limit, and quote credentials in errors.
    """
    from kubernetes.config import ConfigException, kube_config

    node: Any = kube_config.ConfigNode
    files = [Path(each).expanduser() for each in paths.split(os.pathsep) if each]
    documents = {str(file): read_kubeconfig(file) for file in files if file.exists()}
    if not any(documents.values()):
        raise ConfigException("it is missing or empty")
    merged = {}
    for section in ("clusters", "contexts", "users"):
        named: dict[str, object] = {}
        for file, document in documents.items():
            for entry in document.get(section) or ():
                named.setdefault(entry["name"], node(f"{file}/{section}[name={entry['name']}]", entry, file))
        merged[section] = list(named.values())
    context = context or next(filter(None, (each.get("current-context") for each in documents.values())), None)
    loader = kube_config.KubeConfigLoader(node(paths, merged), context, config_base_path=None)  # type: ignore[no-untyped-call]
    loader.load_and_set(configuration)  # type: ignore[no-untyped-call]
    return context


def _check_texts(configuration: Any) -> None:
    """These go into every request, which would otherwise fail far from the cause."""
    texts = {
        "server": configuration.host,
        "proxy-url": configuration.proxy,
        "tls-server-name": configuration.tls_server_name,
        "token": configuration.api_key.get("BearerToken"),
    }
    for field, text in texts.items():
        if text is not None and not (isinstance(text, str) and text.strip().isprintable()):
            raise InputError(f"its {field} is not one line of text")


def _ambient_proxy(host: str) -> str | None:
    """`HTTPS_PROXY`, looked up once: aiohttp would do it in a thread for each request. As kubectl, not for loopback."""
    url = urlsplit(host)
    direct = url.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.netloc)
    return None if direct else getproxies().get(url.scheme)
