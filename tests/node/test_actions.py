"""`http` and `exec` actions against real containers, through the API server's pod proxy and its exec endpoint."""

import asyncio
import json
import sys
from pathlib import Path

import psutil
import pytest

from steadyroll.kube.actions import run_in_pod
from steadyroll.kube.api import Api
from steadyroll.model.actions import Action
from tests.node import app as app_module
from tests.support import rollouts
from tests.support.waiting import until

STEADYROLL = str(Path(sys.executable).with_name("steadyroll"))
V1, V2 = "localhost/member:v1", "localhost/member:v2"
PORT, SECRET = app_module.PORT, "what-the-pod-wrote"
CGI = {
    "echo": 'echo; echo "$REQUEST_METHOD|$QUERY_STRING|$CONTENT_TYPE|$HTTP_AUTHORIZATION|$(head -c "$CONTENT_LENGTH")"',
    "status": f'printf "HTTP/1.0 $QUERY_STRING X\\r\\nLocation: /ready\\r\\n\\r\\n{SECRET}"',
    "hang": "sleep 60",
    "endless": "echo; yes",
}


@pytest.fixture(scope="module", autouse=True)
def images(node):
    files = {f"/tmp/cgi-bin/{name}": f"#!/bin/sh\n{script}\n" for name, script in CGI.items()}
    asyncio.run(node.make_image(V1, V2, files={"/app": app_module.SCRIPT, **files}, command=["/app"]))


async def make_set(cluster, replicas, **spec):
    body = app_module.statefulset("cache", replicas, image=V1, annotations={"steadyroll/spec": json.dumps(spec)})
    pod = body["spec"]["template"]["spec"]
    pod["containers"][0]["ports"] = [{"name": "web", "containerPort": PORT}]
    # Its folder of scripts is root's.
    pod["securityContext"] = {}
    await cluster.api.create(cluster.path("statefulsets"), body)
    await cluster.wait_ready("cache")


def http(path, **fields):
    return {"http": {"port": PORT, "path": path, **fields}}


def sh(script, **fields):
    return {"exec": {"command": ["sh", "-c", script], **fields}}


async def test_each_answer_is_judged_and_explained(cluster):
    await make_set(cluster, 1)
    pod = await cluster.get("pods", "cache-0")
    ip, hostile = pod["status"]["podIP"], "a b; $(id) `id` 'x' \"y\" &=%41+\n"
    posted = {"method": "POST", "body": {"to": "$(CANDIDATE)"}}
    passing = [
        http("/ready", port="web"),
        http("/name", contains="cache-0"),
        http(
            "/cgi-bin/echo?n=$(POD_ORDINAL)&a=b c",
            **posted,
            contains='POST|n=0&a=b%20c|application/json||{"to": "db-1"}',
        ),
        sh("echo $(POD_NAME) $(POD_NAMESPACE) $(POD_IP) $(echo x)", contains=f"cache-0 {cluster.namespace} {ip} x"),
        {"exec": {"command": ["echo", hostile], "contains": hostile}},
        sh("yes | head -c 5000000; printf ne; sleep 0.2; printf edle", contains="needle"),
    ]
    failing = [
        *((http(f"/cgi-bin/status?{status}"), f"HTTP {status}", None) for status in (302, 401, 403, 500)),
        (http("/name", contains="cache-1"), "HTTP 200, but without the text in contains", None),
        (http("/", port=9), "HTTP 503", None),
        (http("/ready", scheme="https"), "HTTP 503", None),
        (http("/", port="metrics"), "the pod has no port named metrics", "missing"),
        (sh(f"echo {SECRET}; exit 3"), "exit code 3", None),
        (sh("echo yes >&2", contains="yes"), "exit code 0, but without the text in contains", None),
        (sh("true", container="db"), "the pod has no container db, only main", "missing"),
        ({"exec": {"command": ["etcdctl"]}}, "container main has no program 'etcdctl' that it may run", "missing"),
        *(
            (action, "no answer within 2s (its timeout)", None)
            for action in (
                http("/cgi-bin/hang", timeout=2),
                http("/cgi-bin/endless", timeout=2, contains="no"),
                sh("sleep 60", timeout=2),
                sh("timeout 5 yes", timeout=2, contains="no"),
            )
        ),
    ]
    async with Api(str(cluster.kubeconfig)) as api:

        async def ask(action, uid=pod["metadata"]["uid"]):
            return await run_in_pod(api, cluster.namespace, "cache-0", uid, Action.parse(action).in_pod, "db-1")

        for action in passing:
            assert (answer := await ask(action)).passed, (action, answer)
        memory = psutil.Process().memory_info().rss
        for action, said, fault in failing:
            answer = await ask(action)
            assert (answer.passed, answer.said, answer.fault) == (False, said, fault), action
        assert psutil.Process().memory_info().rss - memory < 50 * 2**20
        assert (await ask(http("/ready"), uid="another")).said == "the pod is gone"


async def test_a_rollout_needs_its_rights_survives_a_kill_during_a_drain_and_keeps_no_output(
    cluster, temporal, start_worker, task_queue
):
    hooks = {
        "before": sh(f"echo {SECRET}; echo before >>/state/log; until [ -e /state/go ]; do sleep 0.1; done", timeout=8),
        "after": sh("echo after >>/state/log; touch /tmp/undrained"),
    }
    await make_set(cluster, 2, checks=[{**http("/undrained"), "interval": 0.5}], hooks=hooks)
    await cluster.set_image("cache", V2)

    async def in_pod(name, script):
        return (await cluster.kubectl("exec", name, "--", "sh", "-c", script)).stdout.split()

    async def grant(**rights):
        values = [f"--set=rights.{name}={str(value).lower()}" for name, value in rights.items()]
        chart = ("template", "steadyroll", "deploy/helm/steadyroll", "--show-only=templates/rights.yaml")
        await cluster.apply(
            (await cluster.helm(*chart, "--set=image=x,taskQueue=x,temporal.address=x:1", *values)).stdout
        )

    await grant(httpActions=True)
    worker = await start_worker(kubeconfig=await cluster.kubeconfig_for("steadyroll"))
    run = await rollouts.start(cluster, temporal, task_queue)
    await run.until("rights.execActions=true", reason="MissingRight")
    await grant(httpActions=True, execActions=True)
    await run.until(f"cache-0 fails checks.0 (GET '/undrained' on port {PORT}): HTTP 404", reason="CheckFailing")
    await grant(execActions=True)
    await run.until("rights.httpActions=true", reason="MissingRight")

    for pod in ("cache-0", "cache-1"):
        await in_pod(pod, "touch /tmp/undrained /state/log")
    plan = await cluster.run(STEADYROLL, "plan", "sts/cache")
    assert "Run hooks.before (exec 'sh') on cache-1" in plan.stdout
    assert await in_pod("cache-1", "cat /state/log") == []

    await grant(httpActions=True, execActions=True)
    await until(lambda: in_pod("cache-1", "cat /state/log"))
    await worker.restart()

    async def drained_again():
        return (await in_pod("cache-1", "cat /state/log"))[:3] == ["before", "after", "before"]

    await until(drained_again, timeout=90)
    assert (await cluster.audit()).removed == []
    for pod in ("cache-0", "cache-1"):
        await in_pod(pod, "touch /state/go")
    await run.ends("Completed", afterOwed=[])
    assert (await cluster.audit()).removed == ["cache-1", "cache-0"]
    assert await in_pod("cache-1", "cat /state/log") == ["after"]
    assert not any(SECRET.encode() in event.SerializeToString() for event in await run.events())
    assert SECRET not in worker.log
