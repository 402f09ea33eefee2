"""A small real server to roll. Its tags and its annotations of seconds mean what they mean to the simulated kubelet."""

from steadyroll.sandbox.behaviour import BOOT_SECONDS, STOP_SECONDS
from tests.support import manifests
from tests.support.waiting import until

V1, V2, V3, CRASH, HANG, MISSING = (f"localhost/app:{tag}" for tag in ("v1", "v2", "v3", "crash", "hang", "missing"))
PORT = 8080

# /state outlives a restart of the container, but not the pod.
SCRIPT = f"""#!/bin/sh
[ "$FAULT" = crash -o -e /state/crash ] && exit 1
trap 'exit 1' USR1
trap 'sleep "$STOP"; exit 0' TERM
hostname >/tmp/name
httpd -p {PORT} -h /tmp
sleep "$BOOT" & wait $!
[ "$FAULT" = hang ] || touch /tmp/ready
while :; do sleep 3600 & wait $!; done
"""


async def make_images(node):
    for names, fault in (((V1, V2, V3), ""), ((CRASH,), "crash"), ((HANG,), "hang")):
        await node.make_image(*names, files={"/app": SCRIPT}, command=["/app"], env={"FAULT": fault})


def statefulset(name="cache", replicas=3, *, image=V1, boot=0, stop=0, **options):
    """Takes the options of `manifests.statefulset`. The pods meet the `restricted` Pod Security Standard."""
    body = manifests.statefulset(name, replicas, image=image, boot=boot, stop=stop, **options)
    pod = body["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "state", "emptyDir": {}}]
    pod["securityContext"] = {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}
    [container] = pod["containers"]
    container["volumeMounts"].append({"name": "state", "mountPath": "/state"})
    container |= {
        "env": [_from_annotation("BOOT", BOOT_SECONDS), _from_annotation("STOP", STOP_SECONDS)],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": PORT}, "periodSeconds": 1, "timeoutSeconds": 10},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return body


def _from_annotation(variable, key):
    return {"name": variable, "valueFrom": {"fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}}


async def make_set(cluster, name="cache", replicas=3, **options):
    await cluster.api.create(cluster.path("statefulsets"), statefulset(name, replicas, **options))
    return await cluster.wait_ready(name)


async def let_boot(cluster, pod):
    """Wait for a pod that `cluster.set_image(..., hold_boot=True)` keeps unready, and let it turn Ready."""
    await cluster.wait_pod(pod, "unready")
    await until(lambda: cluster.kubectl("exec", pod, "--", "touch", "/tmp/ready"))
    await cluster.wait_pod(pod)


async def break_pod(cluster, pod, how):
    """Make a running pod fail its probe (`unready`), or `crash` from now on. It does not wait for the kubelet."""
    script = {"unready": "rm /tmp/ready", "crash": "touch /state/crash; (sleep 1; kill -USR1 1) >/dev/null 2>&1 &"}[how]
    await cluster.kubectl("exec", pod, "--", "sh", "-c", script)
