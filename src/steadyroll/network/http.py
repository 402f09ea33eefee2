"""aiohttp, through any kind of proxy, and with failures in words that hold no secret."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import aiohttp

from steadyroll.network.proxies import Proxy, proxy_for


def session_through(proxy: Proxy | None, **options: Any) -> aiohttp.ClientSession:
    """It has no limit on connections: each watch keeps one, and must never make a removal wait."""
    if proxy and proxy.is_socks:
        from aiohttp_socks import ProxyConnector

        username, password = proxy.login or (None, None)
        socks = ProxyConnector(proxy.host, proxy.port, username=username, password=password, rdns=True, limit=0)
        return aiohttp.ClientSession(connector=socks, **options)
    url = None
    if proxy:
        login = ":".join(quote(each, safe="") for each in proxy.login) + "@" if proxy.login else ""
        url = f"{proxy.scheme}://{login}{proxy.address}"
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), proxy=url, **options)


class HttpError(Exception):
    """A request that got no reply. The message ends a sentence about the server."""

    def __init__(self, why: str, proxy: Proxy | None) -> None:
        super().__init__(f"does not answer{f' through {proxy}: {why}' if proxy else f' ({why})'}")


@contextmanager
def explained(proxy: Proxy | None) -> Iterator[None]:
    """Turns each failure of a request into an `HttpError`."""
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        raise HttpError(why_failed(error), proxy) from None
    except ValueError:
        raise HttpError("its address or the proxy's login has a character that cannot be sent", proxy) from None
    except Exception as error:
        if proxy and proxy.is_socks and (why := _why_socks_failed(error)):
            raise HttpError(why, proxy) from None
        raise


def why_failed(error: BaseException) -> str:
    """Never an HTTP error's own text, which may hold a URL, a header or a body."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answers HTTP {error.status}"
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    why = type(error).__name__
    if isinstance(cause, ssl.SSLCertVerificationError):
        why = f"its certificate is not trusted: {cause.verify_message.rstrip('.')}"
    elif alert := next((each for each in (cause, cause.__cause__) if isinstance(each, ssl.SSLError)), None):
        why = f"TLS fails: {str(alert.reason).lower().replace('_', ' ')}"
    elif isinstance(error, aiohttp.ClientConnectorError):
        number = error.errno or 0
        why = os.strerror(number) if number > 0 else error.strerror or type(cause).__name__
    return f"the proxy cannot be reached ({why})" if isinstance(error, aiohttp.ClientProxyConnectionError) else why


def _why_socks_failed(error: Exception) -> str | None:
    from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

    if isinstance(error, ProxyConnectionError | ProxyTimeoutError):
        return "the proxy cannot be reached"
    return f"the proxy refuses ({error})" if isinstance(error, ProxyError | EOFError) else None


async def fetch(method: str, url: str, *, timeout: float, **options: Any) -> tuple[int, bytes]:
    """One request, through the environment's proxy. Raises `HttpError`, or `InputError` for an unusable proxy."""
    proxy = proxy_for(url)
    with explained(proxy):
        async with (
            session_through(proxy, timeout=aiohttp.ClientTimeout(total=timeout)) as session,
            session.request(method, url, allow_redirects=False, **options) as response,
        ):
            return response.status, await response.read()
