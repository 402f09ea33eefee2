"""Gates, read from a real Prometheus."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from steadyroll.backends.prometheus import Prometheus
from steadyroll.sandbox.process import LOOPBACK
from tests.support.prometheus import PrometheusServer
from tests.support.rollouts import start
from tests.support.worker import WorkerProcess
from tests.support.workflows import terminate_open


@pytest.fixture(scope="module")
def prometheus():
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    yield loop.run_until_complete(stack.enter_async_context(PrometheusServer.start()))
    loop.run_until_complete(stack.aclose())
    loop.close()


@pytest.fixture
async def gated(prometheus, shared_workers, sandbox, cluster, temporal):
    """As `roll`, on a shared worker that knows the Prometheus."""
    workers, folder = shared_workers
    if prometheus.url not in workers:
        queue = f"gated-{cluster.namespace}"
        log = folder / f"{queue}.log"
        workers[prometheus.url] = WorkerProcess(queue, "--prometheus", prometheus.url, env=sandbox.child_env, log=log)
        await workers[prometheus.url].start()
    worker = workers[prometheus.url]
    yield partial(start, cluster, temporal, worker.task_queue)
    print(f"Worker log:\n{worker.log}")
    await terminate_open(temporal, worker.task_queue)


@pytest.fixture
def errors(cluster):
    """A series of the test's own."""
    return f'errors{{namespace="{cluster.namespace}"}}'


class Gateway:
    """Stands before Prometheus as Mimir's gateway does. `reply`, if set, answers in its place."""

    def __init__(self, prometheus):
        self.prometheus, self.token, self.reply, self.url = prometheus, "first-token", None, None

    async def handle(self, request):
        if self.reply:
            return await self.reply()
        expected = {"Authorization": f"Bearer {self.token}", "X-Scope-OrgID": "team=a"}
        if any(request.headers.get(name) != value for name, value in expected.items()):
            return web.Response(status=401, text="no org id")
        async with aiohttp.request("POST", f"{self.prometheus.url}/api/v1/query", data=await request.post()) as answer:
            return web.json_response(await answer.json(), status=answer.status)


@pytest.fixture
async def gateway(prometheus):
    gateway, app = Gateway(prometheus), web.Application()
    app.router.add_post("/prometheus/api/v1/query", gateway.handle)
    async with Server(app, host=LOOPBACK) as server:
        gateway.url = str(server.make_url("/prometheus/"))
        yield gateway


def gate(query, **fields):
    return {"prometheus": query, "atMost": 1, "interval": "1s", **fields}


async def outdated_set(cluster, replicas=2):
    await cluster.make_set("cache", replicas)
    await cluster.set_image("cache", "app:v2")


async def bad_canary(cluster, gated, prometheus, errors, *, timeout=None, **spec):
    """cache-1 is replaced and turns Ready, and then errors rise."""
    await outdated_set(cluster)
    await prometheus.set(errors, 0)
    run = await gated(gates=[gate(errors, timeout=timeout)], pauseAfter=[1], **spec)
    await run.until(reason="Checkpoint")
    await prometheus.set(errors, 7)
    await run.signal("resume")
    return run


async def test_errors_after_one_zone_hold_the_next_back(cluster, gated, prometheus, errors):
    for zone in ("zone-a", "zone-b"):
        await cluster.make_set(zone, 1, labels={"steadyroll/group": "zones"})
    await prometheus.set(errors, 0)
    run = await gated(group="zones", images={"main": "app:v2"}, gates=[gate(errors)], pauseAfter=["set"])
    await run.until(reason="Checkpoint")

    await prometheus.set(errors, 7.5)
    await run.signal("resume")
    held = await run.until(phase="Blocked", reason="GateFailing")
    assert "is 7.5" in held["message"]
    assert "at most 1" in held["message"]
    assert (await cluster.audit()).removed == ["zone-a-0"]

    await prometheus.set(errors, 1)
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["zone-a-0", "zone-b-0"]


async def test_a_healthy_sample_counts_only_one_interval_after_a_replacement(cluster, gated, prometheus, errors):
    await outdated_set(cluster)
    await prometheus.set(errors, 0)
    run = await gated(gates=[gate(errors, interval="2s")])
    await run.ends("Completed")
    (await cluster.audit()).assert_delay(2)


async def test_only_numbers_within_bounds_in_every_series_open_a_gate(cluster, gated, prometheus):
    # The label would be cut short or changed if the query were pasted into a URL.
    labels = rf'namespace="{cluster.namespace}",path="/a b?c=1&query=2#d+%41 \"é\" \\"'
    first, second = (f'hits{{{labels},shard="{shard}"}}' for shard in (1, 2))
    await outdated_set(cluster, 1)
    run = await gated(gates=[gate("1"), gate(f"hits{{{labels}}} + 0 # a comment\n", atLeast=0.9)])

    await run.until("no series", phase="Blocked")
    await prometheus.set(second, float("nan"))
    await prometheus.set(first, 0.95)
    await run.until("is NaN", phase="Blocked")
    await prometheus.set(second, 0.5)
    assert 'shard="2"' in (await run.until("at least 0.9", phase="Blocked"))["message"]
    assert (await cluster.audit()).removed == []

    await prometheus.set(second, 0.9)
    await run.ends("Completed")


async def test_a_gateway_gets_the_token_and_headers_and_its_faults_hold(cluster, start_worker, roll_own, gateway):
    async def bad_gateway():
        return web.Response(status=502, text="<html>Bad Gateway</html>")

    async def silence():
        await asyncio.Future()

    token = cluster.folder / "token"
    token.write_text("expired-token\n")
    await outdated_set(cluster, 1)
    flags = ["--prometheus-token-file", str(token), "--prometheus-header", "X-Scope-OrgID=team=a"]
    worker = await start_worker("--prometheus", gateway.url, *flags)
    run = await roll_own(gates=[gate("vector(1)")])

    await run.until("HTTP 401", phase="Blocked")
    gateway.reply = bad_gateway
    token.write_text(f"{gateway.token}\n")
    await run.until("HTTP 502", phase="Blocked")
    gateway.reply = silence
    await run.until("did not answer", phase="Blocked")
    assert (await cluster.audit()).removed == []

    gateway.reply = None
    await run.ends("Completed")
    history = b"".join(event.SerializeToString() for event in await run.events())
    assert b"vector(1)" in history
    for secret in ("expired-token", gateway.token, "team=a"):
        assert secret.encode() not in history + worker.log.encode()


@pytest.mark.parametrize(
    ("status", "body", "says"),
    [
        (200, {"status": "success", "isPartial": True, "data": {}}, "partial"),
        (200, {"status": "success", "data": {"resultType": "vector", "result": [{}]}}, "no result"),
        (200, ["success"], "no result"),
        (302, {}, "HTTP 302"),
        (503, {"status": "error", "errorType": "timeout", "error": "query timed out"}, "timed out"),
    ],
)
async def test_an_odd_reply_is_no_reading(gateway, status, body, says):
    async def reply():
        return web.json_response(body, status=status, headers={"Location": gateway.prometheus.url})

    gateway.reply = reply
    reading = await Prometheus(gateway.url).read("1")
    assert (reading.outcome, reading.series) == ("error", ())
    assert says in reading.error


async def test_a_missing_token_file_or_a_stopped_server_is_no_reading(prometheus, tmp_path):
    assert "token file" in (await Prometheus(prometheus.url, tmp_path / "absent").read("1")).error
    async with Server(web.Application(), host=LOOPBACK) as server:
        stopped = Prometheus(str(server.make_url("")))
    assert "cannot be reached" in (await stopped.read("1")).error


async def test_a_bad_gate_fails_before_anything_is_written(cluster, gated):
    before = await cluster.make_set("cache", 1, strategy="RollingUpdate")
    for bad, says in [
        ({"prometheus": "up"}, "needs a bound"),
        (gate("up", atLeast=2), "never pass"),
        (gate("sum(up"), "parse error"),
        (gate("up[1m]"), "matrix"),
    ]:
        await (await gated(images={"main": "app:v2"}, gates=[bad])).ends("Failed", says, reason="InvalidInput")
    assert (await cluster.get("statefulsets", "cache"))["spec"] == before["spec"]
    assert (await cluster.audit()).removed == []


async def test_a_worker_with_no_address_is_blocked_and_names_the_flag(cluster, roll):
    await outdated_set(cluster, 1)
    run = await roll(gates=[gate("1")])
    await run.until("--prometheus", phase="Blocked", reason="NoPrometheus")
    assert (await cluster.audit()).removed == []


async def test_a_shut_gate_lets_a_repair_through(cluster, gated):
    await outdated_set(cluster)
    await cluster.break_pod("cache-0", "crash")
    run = await gated(gates=[gate("2")])
    await run.until("cache-1 stays", reason="GateFailing")
    assert await cluster.images() == {"cache-0": "app:v2", "cache-1": "app:v1"}


async def test_a_timeout_stalls_and_the_rollout_goes_on_once_the_gate_passes(cluster, gated, prometheus, errors):
    await outdated_set(cluster, 1)
    await prometheus.set(errors, 7)
    run = await gated(gates=[gate(errors, timeout="1s")])
    await run.until("is 7", phase="Stalled", reason="GateTimeout")
    assert (await cluster.audit()).removed == []
    await prometheus.set(errors, 0)
    await run.ends("Completed")


async def test_a_timeout_fails_with_on_stall_fail_even_behind_another_shut_gate(cluster, gated):
    await outdated_set(cluster, 1)
    run = await gated(gates=[gate("2"), gate("7", timeout="1s")], onStall="fail")
    await run.ends("Failed", "is 7", reason="FailedOnStall")
    assert (await cluster.audit()).removed == []


async def test_a_timeout_rolls_back_through_the_shut_gate(cluster, gated, prometheus, errors):
    run = await bad_canary(cluster, gated, prometheus, errors, timeout="1s", onStall="rollback")
    await run.ends("RolledBack", "is 7")
    assert await cluster.template_image() == "app:v1"
    await cluster.wait_ready(image="app:v1")
    assert (await cluster.audit()).removed == ["cache-1", "cache-1"]


async def test_reverting_the_template_by_hand_goes_through_the_shut_gate(cluster, gated, prometheus, errors):
    run = await bad_canary(cluster, gated, prometheus, errors)
    await run.until(reason="GateFailing")
    await cluster.set_image("cache", "app:v1")
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["cache-1", "cache-1"]


async def test_a_timeout_does_not_roll_back_a_fix_that_no_pod_has_run(cluster, gated, prometheus, errors):
    await outdated_set(cluster)
    await prometheus.set(errors, 0)
    run = await gated(gates=[gate(errors, timeout="1s")], pauseAfter=[1], onStall="rollback")
    await run.until(reason="Checkpoint")
    await prometheus.set(errors, 7)
    await cluster.set_image("cache", "app:fix")
    await run.signal("resume")

    await run.until(phase="Stalled", reason="GateTimeout")
    await prometheus.set(errors, 0)
    await run.ends("Completed")
    await cluster.wait_ready(image="app:fix")


async def test_undo_ignores_the_gates_of_the_annotation(cluster, gated):
    await outdated_set(cluster, 1)
    await (await gated()).result()
    await cluster.annotate("cache", {"steadyroll/spec": "gates: [{prometheus: '2', atMost: 1, interval: 1s}]"})
    await (run := await gated(restart=True)).until(reason="GateFailing")
    await run.handle.cancel()
    await run.result()

    await (await gated(undo=True)).ends("Completed")
    assert await cluster.images() == {"cache-0": "app:v1"}
