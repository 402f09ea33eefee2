"""The worker as a process: its flags, its credentials, and its start and end."""

import json
import re
import socket
from dataclasses import replace
from unittest.mock import AsyncMock, Mock

import psutil
import pytest
import trustme
from typer.testing import CliRunner

from steadyroll.cli.app import app
from steadyroll.sandbox.api import Access
from steadyroll.sandbox.process import LOOPBACK
from tests.integration.worker.front import NAME, Front
from tests.support.waiting import until

PROMETHEUS = "--prometheus=http://prometheus.invalid"
SECURE = "--prometheus=https://prometheus.invalid"


@pytest.mark.parametrize(
    ("flags", "flag", "says"),
    [
        (["--prometheus=prometheus:9090"], "--prometheus", "give a URL"),
        (["--prometheus=ftp://me:hunter2@prometheus"], "--prometheus", "give a URL"),
        (["--prometheus=http://prometheus:port"], "--prometheus", "give a URL"),
        ([f"{PROMETHEUS}/api/v1/query"], "--prometheus", "leave out /api/v1"),
        (["--prometheus-header=A=b"], "--prometheus", "give the URL too"),
        ([PROMETHEUS, "--prometheus-header=Authorization: hunter2"], "--prometheus-header", "NAME=VALUE"),
        ([PROMETHEUS, "--prometheus-header=Authorization: hunter2=="], "--prometheus-header", "one word"),
        ([PROMETHEUS, "--prometheus-header=A=hunter2\nB: c"], "--prometheus-header", "one line"),
        ([PROMETHEUS, "--prometheus-token-file=missing"], "--prometheus-token-file", "does not exist"),
        ([PROMETHEUS, f"--prometheus-ca-file={__file__}"], "--prometheus", "give an https URL"),
        ([SECURE, f"--prometheus-ca-file={__file__}"], "--prometheus-ca-file", "not a PEM certificate"),
        ([SECURE, f"--prometheus-cert-file={__file__}"], "--prometheus-key-file", "together"),
        ([SECURE, *(f"--prometheus-{each}-file={__file__}" for each in ("cert", "key"))], "-cert-file", "PEM pair"),
        ([SECURE, "--prometheus-server-name=.a b"], "--prometheus-server-name", "give a host name"),
        (["--namespaces=a,b", "--watch=c"], "--watch", "c is not among --namespaces"),
        (["-n", "a", "--watch=c"], "--watch", "c is not among --namespaces"),
        (["--namespaces="], "--namespaces", "is not a namespace"),
        (["--namespaces=Shop"], "--namespaces", "is not a namespace"),
        (["--listen=9090"], "--listen", "HOST:PORT"),
        (["--listen=127.0.0.1:70000"], "--listen", "HOST:PORT"),
        (["--survey=a"], "--survey", "give --listen too"),
        (["--task-queue="], "--task-queue", "give a name"),
    ],
)
def test_a_bad_flag_is_named_and_no_credential_is_quoted(flags, flag, says, tmp_path):
    # Were the flag to pass, the worker would end at this kubeconfig.
    result = CliRunner().invoke(app, ["worker", f"--kubeconfig={tmp_path}/none", *flags])
    said = " ".join(re.sub(r"\x1b\[[0-9;]*m|│", "", result.output).split())
    assert (result.exit_code, flag in said, says in said) == (2, True, True), said
    assert "hunter2" not in said


def test_headers_come_from_flags_and_from_a_mounted_secret(tmp_path, monkeypatch):
    (tmp_path / "..data").mkdir()
    (tmp_path / "..data/X-Key").write_text("hunter2\n")
    (tmp_path / "X-Key").symlink_to("..data/X-Key")
    serve = AsyncMock()
    monkeypatch.setattr("steadyroll.worker.serve", serve)
    monkeypatch.setattr("steadyroll.telemetry.logs.configure_logs", Mock())
    flags = [PROMETHEUS, "--prometheus-header=X-Scope-OrgID=a=b", f"--prometheus-headers-from={tmp_path}"]
    assert CliRunner().invoke(app, ["worker", *flags]).exit_code == 0
    [settings] = serve.call_args.args
    assert settings.prometheus.headers == {"X-Scope-OrgID": "a=b", "X-Key": "hunter2"}
    assert "hunter2" not in repr(settings)


async def test_it_ends_with_one_line_on_a_bad_kubeconfig_or_a_port_in_use(cluster, start_worker):
    (cluster.folder / "bad").write_text("token: [hunter2")
    with socket.create_server((LOOPBACK, 0)) as taken:
        deaf = await start_worker(f"--listen={LOOPBACK}:{taken.getsockname()[1]}", wait=False)
        lost = await start_worker(kubeconfig=cluster.folder / "bad", wait=False)
        for worker, code, says in ((deaf, 2, "Address already in use"), (lost, 5, "it is no kubeconfig")):
            assert await until(lambda worker=worker: worker.process.exit_code) == code
            [line] = worker.log.splitlines()
            assert says in line
            assert "hunter2" not in line


async def test_it_names_each_fault_once_is_not_ready_and_then_rolls_through_mtls(cluster, roll_own, start_worker, port):
    await cluster.make_set("cache", 1)
    front, folder = Front(cluster.env["TEMPORAL_ADDRESS"]), cluster.folder
    client = front.authority.issue_cert("worker.test")
    client.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    client.private_key_pem.write_to_path(folder / "tls.key")
    env = {
        "TEMPORAL_ADDRESS": front.address,
        "TEMPORAL_API_KEY": "hunter2\n",
        "TEMPORAL_TLS_SERVER_NAME": NAME,
        "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(folder / "ca.crt"),
        "TEMPORAL_TLS_CLIENT_CERT_PATH": str(folder / "tls.crt"),
        "TEMPORAL_TLS_CLIENT_KEY_PATH": str(folder / "tls.key"),
    }
    worker = await start_worker(port.flag, "--log-format=json", env=env, wait=False)

    def trust(authority):
        authority.cert_pem.write_to_path(folder / "new.crt")
        (folder / "new.crt").rename(folder / "ca.crt")

    async def complains(words):
        await until(lambda: words in worker.log, show=lambda: worker.log)
        assert (await port.get("/readyz"))[0] == 503
        assert (await port.get("/livez"))[0] == 200
        assert await port.total("steadyroll_worker_ready") == 0

    faults = ["ca.crt cannot be read", "nothing answers there", "certificate is not trusted", "key may have expired"]
    try:
        await complains(faults[0])
        trust(trustme.CA())
        await complains(faults[1])
        await front.open(key_expired=True)
        await complains(faults[2])
        trust(front.authority)
        await complains(faults[3])
        assert front.refused_keys == {"Bearer hunter2"}
        await front.open()
        await port.until("/readyz", 200)
        assert [worker.log.count(fault) for fault in faults] == [1, 1, 1, 1]
        assert await port.total("steadyroll_worker_ready") == 1
        assert (await (await roll_own(restart=True)).result())["phase"] == "Completed"

        await front.open(key_expired=True)
        await port.until("/readyz", 503)
        assert worker.log.count(faults[3]) == 2
    finally:
        front.close()
    assert await worker.terminate() == 0
    assert "Stopped" in [json.loads(line) for line in worker.log.splitlines()][-1]["message"]
    assert "hunter2" not in worker.log


async def test_it_is_not_ready_while_kubernetes_refuses_its_token(cluster, start_worker, port):
    access, kubeconfig = Access.read(cluster.kubeconfig), cluster.folder / "rotating"
    worker = await start_worker(port.flag, kubeconfig=replace(access, token="hunter2").write(kubeconfig))
    await until(lambda: "may have expired" in worker.log)
    assert await port.get("/readyz") == (503, "No link to Kubernetes. See the log.\n")
    access.write(cluster.folder / "renewed").rename(kubeconfig)
    await port.until("/readyz", 200)
    assert worker.log.count("may have expired") == 1
    assert "hunter2" not in worker.log


async def test_two_workers_are_replaced_midway_and_nothing_is_lost(cluster, roll_own, start_worker):
    await cluster.make_set("cache", 4)
    await cluster.set_image("cache", "app:v2")
    served = f"--namespaces={cluster.namespace}"
    old = [await start_worker(served, wait=False), await start_worker(served)]
    await until(lambda: "Serving task queue" in old[0].log)
    assert not [each for each in psutil.Process(old[0].process.pid).net_connections() if each.status == "LISTEN"]

    # The finalizer keeps the rollout in the middle of a wait, however slowly the new worker starts.
    run = await roll_own(delay="1s", pauseAfter=[1])
    await run.until(reason="Checkpoint")
    await cluster.patch("pods", "cache-2", {"metadata": {"finalizers": ["test/hold"]}})
    await run.signal("add_maintenance", 0)
    await run.signal("resume")
    await cluster.wait_pod("cache-2", "terminating")
    await start_worker(served)
    assert await old[0].terminate() == 0
    await cluster.patch("pods", "cache-2", {"metadata": {"finalizers": None}})
    assert await old[1].terminate() == 0

    result = await run.result()
    assert (result["phase"], result["skipped"]) == ("CompletedWithSkips", ["cache-0"])
    audit = await cluster.audit()
    assert audit.removed == ["cache-3", "cache-2", "cache-1"]
    audit.assert_max_unavailable(1, delay=1)
    for worker in old:
        assert "Stopped" in worker.log.splitlines()[-1]
        assert not re.search("WARNING|ERROR|Traceback", worker.log), worker.log

    elsewhere = await (await roll_own(namespace=f"{cluster.namespace}-other")).result()
    assert (elsewhere["phase"], elsewhere["reason"]) == ("Failed", "NamespaceNotServed")
