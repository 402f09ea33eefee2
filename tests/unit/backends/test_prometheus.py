"""What servers with Prometheus's API answer. The errors are worded as VictoriaMetrics 1.79.5 words them."""

import asyncio
import ssl
from unittest.mock import AsyncMock, Mock

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from typer.testing import CliRunner

from steadyroll.backends.prometheus import Prometheus
from steadyroll.cli.app import app

ONE = {"status": "success", "data": {"resultType": "scalar", "result": [0, "1"]}}


async def read(body, status=200):
    async def answer(_):
        return web.json_response(body, status=status)

    async with RawTestServer(answer, host="127.0.0.1") as server:
        return await Prometheus(str(server.make_url(""))).read("up")


async def test_thanos_is_asked_for_no_partial_response():
    async def thanos(request):
        if (await request.post()).get("partial_response") == "false":
            return web.json_response({"status": "error", "errorType": "execution", "error": "no store b"}, status=422)
        return web.json_response(ONE)

    async with RawTestServer(thanos, host="127.0.0.1") as server:
        reading = await Prometheus(str(server.make_url(""))).read("up")
    assert (reading.outcome, reading.error) == ("error", "no store b")


@pytest.mark.parametrize(
    ("warnings", "error"),
    [
        (["receive series from store b: EOF"], "the answer may be partial (receive series from store b: EOF)"),
        (["PromQL info: not a counter", "remote_read: 503"], "the answer may be partial (remote_read: 503)"),
        (["PromQL info: not a counter", "PromQL warning: bad bucket", "3 more info annotations omitted"], ""),
        (None, ""),
    ],
)
async def test_a_warning_about_storage_is_no_reading(warnings, error):
    reading = await read(ONE | {"warnings": warnings})
    assert (reading.outcome, reading.error) == ("error" if error else "ok", error)


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        ('argList: unexpected token ""; want ",", ")"; unparsed data: ""', "rejected"),
        ('unparsed data left: "up"', "rejected"),
        ('unknown func "nosuch"', "rejected"),
        ('cannot expand WITH expressions: invalid regexp in a="("', "rejected"),
        ('expecting at least 1 args to "rate"; got 0 args; expr: "rate()"', "rejected"),
        ('cannot evaluate "histogram_quantile(1)": unexpected number of args; got 1; want 2...3', "rejected"),
        ('cannot evaluate "a * on (x) b": duplicate time series on the right side of * on (x)', "error"),
    ],
)
async def test_a_422_rejects_only_a_query_that_can_never_work(error, outcome):
    said = f'error when executing query="up{{a=\\"b\\"}}" for (time=1798520867798, step=300000): {error}'
    reading = await read({"status": "error", "errorType": "422", "error": said}, 422)
    assert (reading.outcome, reading.error) == (outcome, error)


async def test_the_flags_give_a_private_authority_and_mtls_and_renewed_files_are_picked_up(tmp_path, monkeypatch):
    ours, other, tls = trustme.CA(), trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.verify_mode = ssl.CERT_REQUIRED
    ours.configure_trust(tls)
    ours.issue_cert("prometheus.test").configure_cert(tls)

    def write(trusted, issuer):
        trusted.cert_pem.write_to_path(tmp_path / "ca")
        (client := issuer.issue_cert("worker.test")).cert_chain_pems[0].write_to_path(tmp_path / "cert")
        client.private_key_pem.write_to_path(tmp_path / "key")

    async def answer(_):
        return web.json_response(ONE)

    monkeypatch.setattr("steadyroll.worker.serve", serve := AsyncMock())
    monkeypatch.setattr("steadyroll.telemetry.logs.configure_logs", Mock())
    await (server := RawTestServer(answer, host="127.0.0.1")).start_server(ssl=tls)
    async with server:
        write(other, other)
        flags = [f"--prometheus-{each}-file={tmp_path / each}" for each in ("ca", "cert", "key")]
        flags += [f"--prometheus=https://127.0.0.1:{server.port}", "--prometheus-server-name=prometheus.test"]
        assert (await asyncio.to_thread(CliRunner().invoke, app, ["worker", *flags])).exit_code == 0
        prometheus = serve.call_args.args[0].prometheus
        assert "its certificate is not trusted" in (await prometheus.read("1")).error
        write(ours, other)
        assert "cannot be reached" in (await prometheus.read("1")).error
        write(ours, ours)
        assert (await prometheus.read("1")).series == (("", 1.0),)
        (tmp_path / "key").unlink()
        assert f"{tmp_path}/key cannot be read" in (await prometheus.read("1")).error
