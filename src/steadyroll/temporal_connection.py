"""The worker's link to Temporal. It waits out whatever is wrong, and says what that is."""

import asyncio
import re
from contextlib import suppress
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import HeaderCodecBehavior
from temporalio.converter import DataConverter
from temporalio.runtime import Runtime
from temporalio.service import RPCError, RPCStatusCode

from steadyroll.model.base import InputError
from steadyroll.telemetry.health import CHECK_EVERY, Health
from steadyroll.temporal_codec import CodecError, configured_codec, for_workflow, with_codec
from steadyroll.temporal_settings import TemporalSettings, described, proxy_failure, temporal_settings
from steadyroll.workflows.payloads import DATA_CONVERTER

_TIMEOUT = 10
_FAILURES = (RuntimeError, RPCError, ValueError, TimeoutError, CodecError)

# The core words a failure as a dump of its own types, with details that differ from one try to the next.
_CAUSES = {
    r"Unauthenticated|PermissionDenied|valid authentication|does not have permission": (
        "it does not accept the credentials. The key may have expired: check TEMPORAL_API_KEY and TEMPORAL_NAMESPACE"
    ),
    r"InvalidCertificate|invalid peer certificate": (
        "its certificate is not trusted. Check TEMPORAL_TLS_SERVER_CA_CERT_PATH and TEMPORAL_TLS_SERVER_NAME"
    ),
    r"AlertReceived|fatal alert": "it refuses the client certificate. Check TEMPORAL_TLS_CLIENT_CERT_PATH",
    r"PrivateKey|CertificateParse|NoCertificates|InconsistentKeys|client cert|[Pp]em": (
        "a certificate or key cannot be used. Check that the TEMPORAL_TLS_*_PATH files are PEM, and belong together"
    ),
    r"InvalidContentType|corrupt message": "it does not speak TLS. Check TEMPORAL_TLS",
    r"dns error": "the name is not known. Check TEMPORAL_ADDRESS",
    r"(?i)invalid (target )?ur[il]": "that is no HOST:PORT. Check TEMPORAL_ADDRESS",
    r"ConnectionRefused|tcp connect error": "nothing answers there. Start it, or check TEMPORAL_ADDRESS",
}


class TemporalConnection:
    def __init__(self, runtime: Runtime, health: Health) -> None:
        self._runtime, self._health = runtime, health
        self._settings = TemporalSettings()

    async def connect(self) -> Client:
        """The settings are read for each try, so that a certificate that is put right is picked up."""
        while True:
            if (settings := self._read_settings()) and (converter := self._converter(settings)):
                self._settings = settings
                try:
                    async with asyncio.timeout(_TIMEOUT):
                        client = await Client.connect(
                            **settings,
                            data_converter=converter,
                            # A header carries the rollout's status.
                            header_codec_behavior=HeaderCodecBehavior.CODEC,
                            runtime=self._runtime,
                        )
                    await _ask(client)
                    return client
                except _FAILURES as error:
                    self.failed(error)
            await asyncio.sleep(1)

    async def hold(self, client: Client) -> None:
        """Returns only when the link fails and the settings have changed. An outage the SDK rides out by itself."""
        while True:
            self._health.works("Temporal")
            await asyncio.sleep(CHECK_EVERY)
            while not await self._answers(client):
                if self._read_settings() not in (None, self._settings):
                    return
                await asyncio.sleep(1)

    def failed(self, error: BaseException) -> None:
        proxy = self._settings.get("http_connect_proxy_config")
        message = f"Waiting for Temporal at {described(self._settings['target_host'], proxy)}"
        self._health.failed("Temporal", f"{message}: {_cause(error, proxied=bool(proxy))}.")

    async def _answers(self, client: Client) -> bool:
        # A load balancer may cut a connection at any time, and only the second request gets a new one.
        with suppress(*_FAILURES):
            await _ask(client)
            return True
        try:
            await _ask(client)
        except _FAILURES as error:
            self.failed(error)
            return False
        return True

    def _read_settings(self) -> TemporalSettings | None:
        try:
            return temporal_settings()
        except InputError as error:
            self._health.failed("Temporal", f"Waiting for usable Temporal settings: {error}")
            return None

    def _converter(self, settings: TemporalSettings) -> DataConverter | None:
        try:
            return with_codec(DATA_CONVERTER, configured_codec(settings.get("namespace", "default")))
        except InputError as error:
            self._health.failed("Temporal", f"Waiting for usable Temporal settings: {error}")
            return None


async def _ask(client: Client) -> None:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    await client.workflow_service.describe_namespace(request, timeout=timedelta(seconds=_TIMEOUT))
    if client.data_converter.payload_codec:
        converter = for_workflow(client, "steadyroll")
        await converter.decode(await converter.encode(["ready"]))


def _cause(error: BaseException, *, proxied: bool) -> str:
    if isinstance(error, CodecError):
        return f"t{str(error)[1:]}"
    status = error.status if isinstance(error, RPCError) else None
    if status is RPCStatusCode.NOT_FOUND:
        return f"{str(error).rstrip('.')}. Create it, or check TEMPORAL_NAMESPACE"
    text = f"{status.name.title().replace('_', '') if status else ''} {error} {error.__cause__}"
    if proxied and (why := proxy_failure(text)):
        return why
    known = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, text))
    return next(known, "it does not answer as Temporal would. Check TEMPORAL_ADDRESS, and whether it needs TLS or mTLS")
