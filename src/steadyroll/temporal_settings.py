"""Temporal's settings, as the `temporal` command reads them: `TEMPORAL_ADDRESS` and the rest, or a profile."""

import re
from typing import cast

from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.service import HttpConnectProxyConfig

from steadyroll.model.base import InputError
from steadyroll.network.proxies import proxy_for


class TemporalSettings(ClientConnectConfig, total=False):
    """Arguments of `Client.connect`."""

    http_connect_proxy_config: HttpConnectProxyConfig
    dns_load_balancing_config: None


def temporal_settings() -> TemporalSettings:
    """Raises `InputError`."""
    try:
        settings = cast(TemporalSettings, ClientConfig.load_client_connect_config())
    except OSError as error:
        why = f"{error.filename} cannot be read ({error.strerror})"
        raise InputError(f"{why}. Check the TEMPORAL_TLS_*_PATH variables, and the profile.") from None
    except (RuntimeError, ValueError) as error:
        # Only the first line: a parser goes on to quote the file, which may hold a key.
        why = str(error).partition("\n")[0]
        way = "Check the TEMPORAL_ variables, and the profile."
        raise InputError(f"Temporal's settings cannot be read ({why}). {way}") from None
    settings.setdefault("target_host", "localhost:7233")
    # A Secret made from a file keeps its line break, and the SDK then sends no key at all.
    if key := settings.get("api_key"):
        settings["api_key"] = key.strip()
    if proxy := _proxy_to(settings["target_host"]):
        # The proxy resolves the name. The SDK warns unless it is told so.
        settings["http_connect_proxy_config"], settings["dns_load_balancing_config"] = proxy, None
    return settings


def _proxy_to(address: str) -> HttpConnectProxyConfig | None:
    """gRPC takes `HTTPS_PROXY` with or without TLS, and speaks only plain HTTP to a proxy."""
    try:
        proxy = proxy_for(f"https://{address.rpartition('://')[2]}")
    except InputError as error:
        raise InputError(f"{error}. Correct it, or add Temporal's host to NO_PROXY.") from None
    except ValueError:
        # Connecting says what is wrong with the address.
        return None
    if proxy and proxy.scheme != "http":
        way = "Give an http proxy, or add Temporal's host to NO_PROXY."
        raise InputError(f"Temporal cannot be reached through {proxy}. {way}")
    return HttpConnectProxyConfig(proxy.address, proxy.login) if proxy else None


def described(address: str, proxy: HttpConnectProxyConfig | None) -> str:
    return f"{address} through the proxy {proxy.target_host} (HTTPS_PROXY)" if proxy else address


def proxy_failure(error: str) -> str | None:
    """From the words of the SDK's core, for a connection through a proxy."""
    way = "Check HTTPS_PROXY, or add Temporal's host to NO_PROXY"
    if status := re.search(r"CONNECT call failed with status: (\d+)", error):
        return f"the proxy answers HTTP {status[1]}. {way}"
    # A failure of TLS, which comes after the tunnel, has other words.
    away = re.search(r"client error \(Connect\)|dns error", error)
    return f"the proxy cannot be reached. {way}" if away else None
