"""Where the API server is, and who we are: from a kubeconfig or the pod's service account. All of it may block."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import yaml

from steadyroll.activities.kube.errors import KubeError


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
    except (config.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError) as error:
        # A parser's message quotes the file, which holds credentials.
        why = str(error).rstrip(".") if isinstance(error, config.ConfigException | OSError) else "it is no kubeconfig"
        raise KubeError(f"Cannot use {path}: {why}. Set KUBECONFIG to a file that kubectl accepts.") from None
    if not configuration.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return Credentials(
        configuration.host,
        context,
        tls,
        configuration.tls_server_name,
        configuration.proxy or _ambient_proxy(configuration.host),
        configuration,
    )


def _load_kubeconfig(paths: str, context: str | None, configuration: Any) -> str | None:
    """Returns the context. As in kubectl, the first file to name one wins; the client would take the last."""
    from kubernetes.config import ConfigException, kube_config

    files = [Path(each).expanduser() for each in paths.split(os.pathsep) if each]
    filled = [str(each) for each in files if not (each.is_file() and each.stat().st_size == 0)]
    merged = kube_config.KubeConfigMerger(os.pathsep.join(filled))  # type: ignore[no-untyped-call]
    if merged.config is None:
        raise ConfigException("it is missing or empty")
    context = context or next(
        filter(None, (each.get("current-context") for each in merged.config_files.values())), None
    )
    loader = kube_config.KubeConfigLoader(merged.config, context, config_base_path=None)  # type: ignore[no-untyped-call]
    loader.load_and_set(configuration)  # type: ignore[no-untyped-call]
    return context


def _ambient_proxy(host: str) -> str | None:
    """`HTTPS_PROXY`, looked up once: aiohttp would do it in a thread for each request. As kubectl, not for loopback."""
    url = urlsplit(host)
    direct = url.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.netloc)
    return None if direct else getproxies().get(url.scheme)
