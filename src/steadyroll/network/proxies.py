"""Which proxy leads to a server, by the rules of Go's programs, such as `kubectl` and `temporal`."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Self
from urllib.parse import unquote, urlsplit

from steadyroll.model.base import InputError

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class Proxy:
    scheme: str
    host: str
    port: int
    # The variable or the field that names it.
    setting: str
    login: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str, setting: str) -> Self:
        """The error does not quote the URL, which may hold a password."""
        with suppress(ValueError):
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            # With an unescaped slash in the password, the user's name would be taken for the host.
            if parts.scheme in _PORTS and parts.hostname and "@" not in parts.path + parts.query + parts.fragment:
                login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
                return cls(parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme], setting, login)
        raise InputError(f"{setting} is not an http, https or socks5 URL, such as http://proxy:3128")

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    def __str__(self) -> str:
        return f"the proxy {self.scheme}://{self.address} ({self.setting})"


def proxy_for(url: str) -> Proxy | None:
    """From `HTTPS_PROXY` or `HTTP_PROXY`, and `NO_PROXY`. Raises `InputError` if the one that applies is unusable."""
    parts = urlsplit(url)
    setting, proxy = _variable(f"{parts.scheme}_proxy")
    if not proxy or _is_direct(parts.hostname or "", parts.port or _PORTS[parts.scheme]):
        return None
    return Proxy.parse(proxy, setting)


def _variable(name: str) -> tuple[str, str]:
    """The upper case wins. In Python's own `urllib`, the lower case does."""
    return next(((each, value) for each in (name.upper(), name) if (value := os.environ.get(each))), ("", ""))


def _is_direct(host: str, port: int) -> bool:
    if host == "localhost" or ((ip := _ip(host)) and ip.is_loopback):
        return True
    return any(_covers(entry.strip(), host, port) for entry in _variable("no_proxy")[1].lower().split(","))


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    # A name is never resolved, so a range covers only a server that is given by its address.
    if ip := _ip(host):
        with suppress(ValueError):
            return ip in ip_network(entry, strict=False)
    name, colon, only_port = entry.rpartition(":")
    if not colon:
        name, only_port = entry, ""
    if not name or only_port not in ("", str(port)):
        return False
    if ip:
        return ip == _ip(name.strip("[]"))
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")


def _ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
