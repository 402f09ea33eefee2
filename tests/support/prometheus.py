"""A real Prometheus on loopback, which scrapes numbers that the caller sets."""

import json
import threading
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import aiohttp

from steadyroll.sandbox.process import LOOPBACK, Child, free_port, temporary_folder
from steadyroll.sandbox.programs import program
from tests.support.waiting import until


class PrometheusServer:
    """`samples` is what the exporter serves, such as {'health{zone="a"}': 1}."""

    def __init__(self, url, samples):
        self.url = url
        self.samples = samples

    @classmethod
    @asynccontextmanager
    async def start(cls):
        """Once started it needs no event loop, so tests can share it."""
        binary, address, samples = await program("prometheus"), f"{LOOPBACK}:{free_port()}", {}
        with temporary_folder() as folder, _exporter(samples) as target:
            job = {"job_name": "exporter", "static_configs": [{"targets": [target]}]}
            config = folder / "prometheus.yml"
            config.write_text(json.dumps({"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]}))
            flags = [f"--config.file={config}", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
            with Child("Prometheus", [binary, *flags], log=folder / "prometheus.log") as process:
                server = cls(f"http://{address}", samples)
                await process.wait_until(server._scrapes)
                yield server

    async def set(self, series, value):
        """Returns once a query sees it."""
        self.samples[series] = value

        async def seen():
            return list(map(str, await self.values(series))) == [str(float(value))]

        await until(seen)

    async def values(self, query):
        async with aiohttp.request("GET", f"{self.url}/api/v1/query", params={"query": query}) as response:
            return [float(each["value"][1]) for each in (await response.json())["data"]["result"]]

    async def _scrapes(self):
        try:
            return await self.values("up") == [1]
        except aiohttp.ClientError:
            return False


@contextmanager
def _exporter(samples):
    class Metrics(BaseHTTPRequestHandler):
        def do_GET(self):
            # With timestamps of their own, series outlive a scrape that times out on a busy machine.
            now = time.time_ns() // 10**6
            lines = [f"{series} {value} {now}\n" for series, value in samples.copy().items()]
            with suppress(ConnectionError):
                self.send_response(200)
                self.end_headers()
                self.wfile.write("".join(lines).encode())

        def log_message(self, *_):
            pass

    with HTTPServer((LOOPBACK, 0), Metrics) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
