"""Tests on a real node: a quick reference. The fixtures of tests/conftest.py work here too.

`make test-node` runs them in the node's network, which reaches pods by their addresses and has no way out. So a module
that needs a download defines `async def prepare()`, which is called before the node starts. A test makes the same call
again to get the cached result:

    async def prepare():
        await program("valkey-server", VALKEY)        # from conda-forge; debian_tar("patroni") is from Debian

    async def test_it(cluster, node):
        await node.make_image("localhost/valkey:v1", programs=[await program("valkey-server", VALKEY)])

node   make_image(*names, programs, files, command, env, base, shell)   import_image(archive)
       make_volumes(cluster, claim, set_name, replicas)   address   log("kubelet")   machine.run(purpose, *command)
app    imports the images of tests.node.app, and returns that module: `await app.make_set(cluster, "cache", 3)`

`kubectl exec`, `pods/proxy` and headless Services work. There is no kube-proxy, so a Service's cluster IP does not.
The annotations and the `break_pod`, `hold_*` and `drain` of `cluster` are for the simulated kubelet only.
"""

import asyncio
import os

import pytest

from tests.node import app as app_module
from tests.node.harness.node import ATTACH, Node
from tests.node.logs import print_logs


@pytest.fixture(scope="session", autouse=True)
def node():
    if ATTACH not in os.environ:
        pytest.exit("tests/node needs a real node. Run: make test-node", returncode=pytest.ExitCode.USAGE_ERROR)
    return Node.attach()


@pytest.fixture(scope="session")
def app(node):
    asyncio.run(app_module.make_images(node))
    return app_module


@pytest.fixture
async def cluster(cluster):
    yield cluster
    await print_logs(cluster)
