"""Manifests for the workloads that tests roll."""

from steadyroll.sandbox.behaviour import BOOT_SECONDS, STOP_SECONDS, ZONES


def pod_template(name, *, image="app:v1", boot=None, stop=None, labels=None):
    seconds = {key: str(value) for key, value in {BOOT_SECONDS: boot, STOP_SECONDS: stop}.items() if value is not None}
    return {
        "metadata": {"labels": {"app": name, **(labels or {})}, "annotations": seconds},
        "spec": {"containers": [{"name": "main", "image": image}]},
    }


def statefulset(
    name="cache",
    replicas=3,
    *,
    strategy="OnDelete",
    policy="Parallel",
    labels=None,
    annotations=None,
    pod_labels=None,
    image="app:v1",
    boot=None,
    stop=None,
    min_ready_seconds=0,
    claims=(),
    retention=None,
    partition=None,
    max_unavailable=None,
    start=0,
    zones=None,
):
    """`claims` are names, such as ["data"]; `retention` is like {"whenScaled": "Delete"}."""
    template = pod_template(name, image=image, boot=boot, stop=stop, labels=pod_labels)
    template["spec"]["containers"][0]["volumeMounts"] = [{"name": claim, "mountPath": f"/{claim}"} for claim in claims]
    template["metadata"]["annotations"] |= {ZONES: zones} if zones else {}
    rolling = {k: v for k, v in {"partition": partition, "maxUnavailable": max_unavailable}.items() if v is not None}
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name, "labels": labels or {}, "annotations": annotations or {}},
        "spec": {
            "replicas": replicas,
            "serviceName": name,
            "selector": {"matchLabels": {"app": name}},
            "template": template,
            "podManagementPolicy": policy,
            "updateStrategy": {"type": strategy} | ({"rollingUpdate": rolling} if rolling else {}),
            "minReadySeconds": min_ready_seconds,
            "volumeClaimTemplates": [{"metadata": {"name": claim}, "spec": storage} for claim in claims],
            **({"persistentVolumeClaimRetentionPolicy": retention} if retention else {}),
            **({"ordinals": {"start": start}} if start else {}),
        },
    }
