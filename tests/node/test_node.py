"""The node is real, is cut off from the host, and has what other tests build on."""

import os
import re
from pathlib import Path

from steadyroll.sandbox.api import Access
from steadyroll.sandbox.programs import program
from tests.node.harness import settings
from tests.support.waiting import until


async def test_it_has_no_way_out(node):
    assert os.readlink("/proc/self/ns/net") == os.readlink(f"/proc/{node.machine.pid}/ns/net")
    links = await node.machine.run("list the links", "ip", "-o", "link", "show", "up")
    # Each veth leads to a pod.
    assert set(re.findall(r"(?m)^\d+: (?!veth)([^:]+):.*[<,]UP", links)) - {"pods"} == {"lo"}
    routes = (await node.machine.run("list the routes", "ip", "route")).splitlines()
    assert {route.split()[0] for route in routes} <= {settings.PODS}


async def test_its_root_can_change_nothing_on_the_host(node):
    inside, outside, _ = Path(f"/proc/{node.machine.pid}/uid_map").read_text().split()
    assert (inside, int(outside) > 2**16) == ("0", True)
    # A kubelet sets the first three when it starts. Their owner must be a stranger to the node's root.
    kernel = [f"/proc/sys/{name}" for name in ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops")]
    stranger = Path("/proc/sys/kernel/overflowuid").read_text().strip()
    for path in (*kernel, "/sys/fs/cgroup"):
        owner, mode = (await node.machine.run(f"look at {path}", "stat", "-c", "%u %a", path)).split()
        assert (owner, int(mode, 8) & 0o002) == (stranger, 0), path
    await node.machine.run("find the host's files hidden", "test", "!", "-e", __file__)


async def test_pods_answer_through_exec_the_proxy_and_dns(cluster, app):
    service = {"metadata": {"name": "cache"}, "spec": {"clusterIP": "None", "selector": {"app": "cache"}}}
    await cluster.api.create(cluster.path("services"), service)
    await app.make_set(cluster, "cache", 2)

    proxy = cluster.path("pods", f"cache-1:{app.PORT}/proxy/name")
    async with Access.read(cluster.kubeconfig).session() as session, session.get(proxy) as reply:
        assert (reply.status, await reply.text()) == (200, "cache-1\n")

    async def reaches_its_peer():
        done = await cluster.kubectl("exec", "cache-0", "--", "wget", "-qO-", f"cache-1.cache:{app.PORT}/name")
        return done.stdout == "cache-1\n"

    await until(reaches_its_peer)


async def test_an_image_of_local_programs_keeps_its_data_on_a_volume(cluster, node, app):
    etcd = await program("etcd")
    image = "localhost/etcd:local"
    # etcd is linked statically, and env is not.
    programs = [etcd, etcd.with_name("etcdctl"), "/usr/bin/env"]
    await node.make_image(image, programs=programs, command=["env", "etcd", "--data-dir=/data/etcd"], shell=False)
    await node.make_volumes(cluster, "data", "etcd", 1)
    body = app.statefulset("etcd", 1, image=image, claims=["data"])
    probe = {"exec": {"command": ["etcdctl", "endpoint", "health"]}, "periodSeconds": 1, "timeoutSeconds": 10}
    body["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = probe
    await cluster.api.create(cluster.path("statefulsets"), body)
    await cluster.wait_ready("etcd")

    await cluster.kubectl("exec", "etcd-0", "--", "etcdctl", "put", "colour", "green")
    await cluster.kubectl("delete", "pod", "etcd-0")
    await cluster.wait_ready("etcd")
    assert (await cluster.kubectl("exec", "etcd-0", "--", "etcdctl", "get", "colour")).stdout == "colour\ngreen\n"
    assert (await cluster.audit()).removed == ["etcd-0"]
