"""The commands that run servers of their own."""

import asyncio
import os
import re
import signal
import subprocess
import urllib.request

from steadyroll.sandbox.process import Child, free_port, port_is_free
from tests.integration.cli.conftest import STEADYROLL, Background


async def test_a_local_worker_goes_on_after_a_restart(lone_cli, cluster, tmp_path):
    await cluster.make_set("cache", 2)
    port = free_port()
    cluster.env |= {"TEMPORAL_ADDRESS": f"127.0.0.1:{port}", "XDG_STATE_HOME": str(tmp_path)}
    worker = lone_cli.background("worker", "--local")
    await worker.says("Serving task queue")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(re.search(r"Its UI: (http://127.0.0.1:\d+)", worker.log)[1]).status == 200
    await lone_cli("restart", "sts/cache", "--paused", "--detach")
    worker.child.send(signal.SIGTERM)
    await worker.exits(0)
    assert port_is_free(port)

    await lone_cli.background("worker", "--local").says("Serving task queue")
    await lone_cli("resume", "sts/cache")
    await lone_cli("status", "sts/cache", "--watch")
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]
    assert len(list(tmp_path.glob("steadyroll/*.db"))) == 1


def test_the_demo_runs_without_a_terminal_and_leaves_nothing(tmp_path):
    (tmp_path / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(tmp_path / "tmp"), "KUBECONFIG": str(tmp_path / "mine")}
    done = subprocess.run([STEADYROLL, "demo"], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=420)
    assert done.returncode == 0, done.stdout + done.stderr
    story = ("workflow start", "(Delay)", "--name pause", "Paused", "add_maintenance", "resume", "CompletedWithSkips")
    assert re.search(".*".join(map(re.escape, story)), done.stdout, re.DOTALL), done.stdout
    assert list(dict.fromkeys(re.findall(r"Replacing postgres-(\d)", done.stdout))) == ["1", "0", "2"]
    assert "leader postgres-2" in done.stdout
    assert "left memcached-1 outdated" in done.stdout
    assert "\x1b" not in done.stdout
    assert [each.name for each in tmp_path.rglob("*")] == ["tmp"]


async def test_the_sandbox_prints_what_leads_to_it(tmp_path):
    with Child("The sandbox", [STEADYROLL, "sandbox"], log=tmp_path / "log") as child:
        box = Background(child)
        await box.says("Ctrl-C stops", timeout=300)
        exports = "\n".join(line for line in box.log.splitlines() if line.startswith("export "))
        assert "KUBECONFIG=" in exports
        assert "TEMPORAL_ADDRESS=" in exports
        script = f"{exports}\nkubectl get sts,workerdeployments -o name && {STEADYROLL} list -A && echo $KUBECONFIG"
        done = await asyncio.to_thread(
            subprocess.run, ["sh", "-c", script], capture_output=True, text=True, timeout=120
        )
        *objects, kubeconfig = done.stdout.split()
        assert objects == ["statefulset.apps/memcached", "workerdeployment.temporal.io/orders"], done.stderr
        await box.interrupt(0)
    assert not os.path.exists(kubeconfig)
