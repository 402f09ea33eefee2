"""One sentence, the right exit code, and no hang. The servers that are away are loopback ports that this test holds."""

import socket
import sys
from dataclasses import replace

import pytest

from steadyroll.sandbox.api import Access
from tests.integration.cli.conftest import STEADYROLL, together
from tests.integration.worker.front import NAME, Front
from tests.support.rollouts import start


@pytest.fixture
def closed_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def silent_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


async def test_bad_usage_and_unknown_targets(cli, cluster):
    await cluster.make_set("cache", 1)
    *_, refused = await together(
        cli.refuses("start", "sts/cache", "--delay", "soon", saying="--delay: 'soon' is not a duration"),
        cli.refuses("start", "sts/cache", "--dealy", "1s", saying="--delay"),
        cli.refuses("start", "sts/cahce", saying="did you mean cache?"),
        cli.refuses(
            "-n", "nowhere", "status", "sts/cache", saying="No rollout of statefulset/cache in namespace nowhere"
        ),
        cli("start", "sts/cache", "--image", "mian=app:v2", "--detach", exits=2),
    )
    assert "did you mean main?" in refused.stdout
    assert (await cluster.audit()).removed == []


async def test_no_temporal_and_no_cluster(lone_cli, cluster, closed_address, silent_address):
    away = replace(Access.read(cluster.kubeconfig), server=f"https://{closed_address}").write(cluster.folder / "away")
    nothing = {"TEMPORAL_ADDRESS": closed_address, "KUBECONFIG": str(away)}
    silent = {"TEMPORAL_ADDRESS": silent_address}
    *_, checks = await together(
        lone_cli.refuses("list", "--request-timeout", "1s", env=silent, exits=5, saying="does not answer"),
        lone_cli.refuses("list", env={"TEMPORAL_NAMESPACE": "nowhere"}, exits=5, saying="nowhere"),
        lone_cli.refuses("start", "sts/cache", "--kubeconfig", away, exits=5, saying="Kubernetes at"),
        lone_cli.json("doctor", env=nothing, exits=5),
    )
    assert [each["result"] for each in checks] == ["FAIL", "skip", "FAIL", "skip"]


async def test_an_outage_while_following_is_reported_without_the_logs_of_the_sdk(cli, cluster):
    await cluster.make_set("cache", 2)
    front = Front(cluster.env["TEMPORAL_ADDRESS"])
    client = front.authority.issue_cert("client")
    env = {
        "TEMPORAL_ADDRESS": front.address,
        "TEMPORAL_TLS_SERVER_NAME": NAME,
        "TEMPORAL_TLS_SERVER_CA_CERT_DATA": front.authority.cert_pem.bytes().decode(),
        "TEMPORAL_TLS_CLIENT_CERT_DATA": client.cert_chain_pems[0].bytes().decode(),
        "TEMPORAL_TLS_CLIENT_KEY_DATA": client.private_key_pem.bytes().decode(),
    }
    await front.open()
    try:
        following = cli.background("restart", "sts/cache", "--delay", "1h", "--request-timeout", "15s", env=env)
        await following.says("(Delay)")
    finally:
        front.close()
    await following.exits(5)
    assert "The rollout is still open" in following.log
    assert "gRPC" not in following.log


async def test_no_worker(lone_cli, cluster, temporal, task_queue, start_worker):
    await cluster.make_set("cache", 1)
    quick = ("--request-timeout", "5s")
    await lone_cli.refuses("restart", "sts/cache", *quick, exits=5, saying="No worker answers")
    usual = f"{task_queue}/{cluster.namespace}/statefulset/cache"
    # This would fail if the command had started one all the same.
    run = await start(cluster, temporal, task_queue, id=usual, restart=True)
    await lone_cli.refuses("pause", "sts/cache", *quick, exits=5, saying="The signal pause is recorded")
    pausing = lone_cli.background("pause", "sts/cache")
    await pausing.says("Waiting until the rollout has stopped")
    await start_worker()
    await pausing.exits(0)
    await run.until(phase="Paused", total=1)
    assert (await cluster.audit()).removed == []


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [(["--help"], {"temporalio", "pydantic", "kubernetes", "rich"}), (["status", "sts/a"], {"kubernetes", "aiohttp"})],
)
async def test_commands_import_only_what_they_need(cluster, args, unwanted):
    done = await cluster.run(sys.executable, "-X", "importtime", STEADYROLL, *args, check=False)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


async def test_version_and_completion(cluster):
    assert (await cluster.run(STEADYROLL, "--version")).stdout.startswith("steadyroll 0.")
    asking = {"_STEADYROLL_COMPLETE": "complete_bash", "COMP_WORDS": "steadyroll pa", "COMP_CWORD": "1"}
    assert (await cluster.run(STEADYROLL, env=asking)).stdout.split() == ["pause"]
