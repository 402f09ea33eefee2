"""The addresses of `--notify-file`. They hold secrets, so errors and logs name a line and never quote it."""

import asyncio
import logging
import re
import time
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import aiohttp
from yarl import URL

from steadyroll.core.notification import Notification
from steadyroll.model.base import MAX_INPUT_BYTES, InputError
from steadyroll.model.progress import Phase
from steadyroll.network.http import HttpError, explained, session_through
from steadyroll.network.proxies import proxy_for
from steadyroll.telemetry.notification_text import as_text

if TYPE_CHECKING:
    from apprise import NotifyBase

MAX_RECEIVERS = 20
_CONNECT_TIMEOUT = 5.0
_ANSWER_TIMEOUT = 30.0
_LONGEST_TEXT = 2000
# Their own https addresses need their own format. Apprise would also claim some paths on any host.
_KNOWN_BY_HTTPS_ADDRESS = ("NotifySlack", "NotifyWorkflows")
_SEVERITIES = {
    Phase.STALLED: "failure",
    Phase.FAILED: "failure",
    Phase.ROLLED_BACK: "failure",
    Phase.BLOCKED: "warning",
    Phase.COMPLETED_WITH_SKIPS: "warning",
    Phase.COMPLETED: "success",
}


@dataclass(frozen=True)
class NotSent:
    why: str
    retry: bool = True


@dataclass(frozen=True)
class Receiver:
    line: int
    address: str = field(repr=False)
    through_apprise: bool

    async def send(self, notification: Notification, task_queue: str, threads: Executor) -> NotSent | None:
        began = time.monotonic()
        try:
            if self.through_apprise:
                loop = asyncio.get_running_loop()
                failure = await loop.run_in_executor(threads, self._send_by_apprise, notification, task_queue)
            else:
                failure = await self._post(notification, task_queue)
        except Exception as error:
            # Its text may quote the address.
            failure = NotSent(f"sending failed with {type(error).__name__}")
        if failure and time.monotonic() - began >= _ANSWER_TIMEOUT:
            return NotSent(f"it gave no answer in {_ANSWER_TIMEOUT:g} s, and may have the message", retry=False)
        return failure

    async def _post(self, notification: Notification, task_queue: str) -> NotSent | None:
        text = as_text(notification, task_queue, _LONGEST_TEXT)
        body = {"text": text, **notification.model_dump(mode="json", include={"target", "phase", "reason"})}
        timeout = aiohttp.ClientTimeout(total=_CONNECT_TIMEOUT + _ANSWER_TIMEOUT, connect=_CONNECT_TIMEOUT)
        try:
            with explained(proxy := proxy_for(self.address)):
                async with (
                    session_through(proxy, timeout=timeout) as session,
                    session.post(self.address, json=body, allow_redirects=False) as response,
                ):
                    status = response.status
        except (HttpError, InputError) as error:
            # A certificate's error names the host.
            why = str(error).replace(URL(self.address).raw_host or "", "its host")
            return NotSent(f"it {why}" if isinstance(error, HttpError) else why)
        if 200 <= status < 300:
            return None
        return NotSent(f"it answers HTTP {status}", retry=status >= 500 or status in (408, 429))

    def _send_by_apprise(self, notification: Notification, task_queue: str) -> NotSent | None:
        import apprise

        # One for each message, since several threads may send at once.
        service = _service(self.address)
        assert service is not None
        service.socket_connect_timeout, service.socket_read_timeout = _CONNECT_TIMEOUT, _ANSWER_TIMEOUT
        text = as_text(notification, task_queue, min(service.body_maxlen, _LONGEST_TEXT))
        form = "text"
        if service.resolve_format(form) == "markdown":
            # It holds no markup, and Apprise would put backslashes into its commands. Markdown joins adjacent lines.
            form, text = "markdown", text.replace("\n", "\n\n")
        severity = _SEVERITIES.get(notification.phase, "info")
        if apprise.Apprise(service).notify(text, notify_type=severity, body_format=form):
            return None
        return NotSent(f"{service.service_name} cannot be reached, or refuses it")


def read_receivers(path: str) -> tuple[Receiver, ...]:
    """Raises `InputError`."""
    found: dict[str, Receiver] = {}
    for number, line in enumerate(_read(path).split("\n"), 1):
        if (address := re.sub(r"(^|\s)#.*", "", line).strip()) and address not in found:
            if len(found) == MAX_RECEIVERS:
                raise InputError(f"it has more than {MAX_RECEIVERS} addresses; give fewer")
            found[address] = _receiver(number, address)
    if not found:
        raise InputError("it has no address; write one on each line")
    return tuple(found.values())


def _read(path: str) -> str:
    if "://" in path:
        raise InputError("an address is a secret, so put it into a file and give that file's path")
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path!r}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_INPUT_BYTES:
        raise InputError(f"it is longer than {MAX_INPUT_BYTES // 1024} KiB; give a file with only the addresses")
    return text


def _receiver(line: int, address: str) -> Receiver:
    if not address.isprintable() or re.search(r" |[,;]\w+://", address):
        raise InputError(f"line {line} has a space, an invisible character or two addresses; write one address alone")
    service = _service(address)
    if not re.match(r"https?://", address, re.IGNORECASE):
        if service:
            return Receiver(line, address, through_apprise=True)
    elif type(service).__name__ in _KNOWN_BY_HTTPS_ADDRESS:
        return Receiver(line, address, through_apprise=True)
    elif _has_host(address):
        return Receiver(line, address, through_apprise=False)
    raise InputError(
        f"line {line} is not an address that is understood; write an https URL, or an Apprise URL such as "
        "pagerduty://INTEGRATION_KEY@API_KEY, with no quotes"
    )


def _has_host(address: str) -> bool:
    try:
        return bool((url := URL(address)).host and url.port)
    except ValueError:
        return False


def _service(address: str) -> "NotifyBase | None":
    # Both quote addresses in their logs.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)

    import apprise

    asset = apprise.AppriseAsset(app_id="steadyroll", app_desc="steadyroll", image_url_mask="", image_url_logo="")
    asset.async_mode = False
    try:
        return apprise.Apprise.instantiate(address, asset=asset)
    except Exception:
        # Some of its parsers raise, and quote the address.
        return None
