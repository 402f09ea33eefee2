"""The model's objects as the API server shows them."""

from tests.faults.simulation.clock import date
from tests.faults.simulation.objects import is_bad
from tests.faults.simulation.scheduler import LABEL


def _stamp(seconds):
    return date(int(seconds)).isoformat()


def _owned_by(name, uid):
    return [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": uid, "controller": True}]


def _template(sts, image):
    return {"metadata": {"labels": {"app": sts.name}}, "spec": {"containers": [{"name": "app", "image": image}]}}


def pod_labels(pod):
    return {
        "app": pod.owner.name,
        "controller-revision-hash": f"{pod.owner.name}-{pod.image}",
        "statefulset.kubernetes.io/pod-name": pod.name,
        **({"role": "leader"} if pod.leads else {}),
        **({LABEL: pod.zone} if pod.zone else {}),
    }


def raw_pod(cluster, pod):
    ready = {"type": "Ready", "status": str(pod.state == "ready"), "lastTransitionTime": _stamp(pod.transition)}
    state = {"terminated": {"reason": "Error"}} if pod.failed else {"waiting": {"reason": "CrashLoopBackOff"}}
    state = state if is_bad(pod.image) else {"running": {}}
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "No node fits."}
    return {
        "metadata": {
            "name": pod.name,
            "namespace": "default",
            "uid": pod.uid,
            "resourceVersion": str(pod.version),
            "creationTimestamp": _stamp(pod.created),
            "labels": pod_labels(pod),
            "ownerReferences": _owned_by(pod.owner.name, pod.owner_uid) if pod.owner_uid else [],
            **({"deletionTimestamp": _stamp(cluster.loop.now)} if pod.state == "terminating" else {}),
        },
        "spec": {"terminationGracePeriodSeconds": 5, **({"nodeName": pod.node} if pod.node else {})},
        "status": {
            "phase": "Failed" if pod.failed else "Running" if pod.started else "Pending",
            "conditions": [unscheduled] if pod.unschedulable else [ready],
            "containerStatuses": [{"name": "app", "state": state}] if pod.started else [],
        },
    }


def raw_set(cluster, sts):
    setup = cluster.setup
    status = {
        "observedGeneration": sts.observed,
        "updateRevision": f"{sts.name}-{sts.update_image}",
        "currentRevision": f"{sts.name}-{sts.current_image}",
    }
    return {
        "metadata": {
            "name": sts.name,
            "namespace": "default",
            "uid": sts.uid,
            "resourceVersion": str(sts.version),
            "generation": sts.generation,
            "labels": sts.labels,
            "annotations": dict(sts.annotations),
            **({"deletionTimestamp": _stamp(cluster.loop.now)} if sts.state == "orphaning" else {}),
        },
        "spec": {
            "replicas": sts.replicas,
            "selector": {"matchLabels": {"app": sts.name}},
            "template": _template(sts, sts.image),
            "updateStrategy": sts.strategy,
            "podManagementPolicy": "OrderedReady" if setup.ordered else "Parallel",
            "minReadySeconds": setup.min_ready,
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {}}] if setup.claims else [],
            "persistentVolumeClaimRetentionPolicy": {"whenScaled": setup.claims},
        },
        "status": status if sts.observed else {},
    }


def raw_revisions(sts):
    return [
        {
            "metadata": {"name": f"{sts.name}-{image}", "ownerReferences": _owned_by(sts.name, sts.uid)},
            "revision": number,
            "data": {"spec": {"template": _template(sts, image)}},
        }
        for number, image in enumerate(sts.history)
    ]


def raw_node(name, zone):
    return {"metadata": {"name": name, "labels": {LABEL: zone} if zone else {}}}


def raw_claim(name, claim):
    deleted = {} if claim.deleted_at is None else {"deletionTimestamp": ""}
    return {"metadata": {"name": name, "ownerReferences": [{"kind": "Pod"}] if claim.owned_at else [], **deleted}}


def failed_create(cluster, sts, pod, refusal):
    return {
        "metadata": {"name": f"{sts.name}.{pod}", "resourceVersion": str(cluster.version)},
        "involvedObject": {"kind": "StatefulSet", "name": sts.name, "uid": sts.uid},
        "type": "Warning",
        "reason": "FailedCreate",
        "message": f"create Pod {pod} in StatefulSet {sts.name} failed error: {refusal}",
        "source": {"component": "statefulset-controller"},
        "lastTimestamp": _stamp(cluster.loop.now),
    }
