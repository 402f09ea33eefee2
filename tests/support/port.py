"""A worker's `--listen` port, as the kubelet and Prometheus see it."""

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from steadyroll.sandbox.process import LOOPBACK, free_port
from tests.support.waiting import until


class Port:
    def __init__(self, address=None):
        self.address = address or f"{LOOPBACK}:{free_port()}"
        self.flag = f"--listen={self.address}"

    async def get(self, path):
        """The status and the text, or no status while nothing listens."""
        try:
            async with aiohttp.request("GET", f"http://{self.address}{path}") as response:
                return response.status, await response.text()
        except aiohttp.ClientError:
            return None, ""

    async def until(self, path, status):
        async def answers():
            assert (await self.get(path))[0] == status
            return True

        await until(answers)

    async def samples(self, metric, **labels):
        status, text = await self.get("/metrics")
        assert status == 200, text
        found = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return [each for each in found if each.name == metric and labels.items() <= each.labels.items()]

    async def total(self, metric, **labels):
        return sum(each.value for each in await self.samples(metric, **labels))


async def until_total(ports, expected, metric, **labels):
    async def reached():
        assert sum([await port.total(metric, **labels) for port in ports]) == expected
        return True

    await until(reached, interval=0.2)
