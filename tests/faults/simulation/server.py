"""The model's API server: the requests that steadyroll makes, with their preconditions."""

import re

from tests.faults.simulation.raw import pod_labels, raw_claim, raw_node, raw_pod, raw_revisions, raw_set


class Status(Exception):
    def __init__(self, code, message):
        self.code, self.body = code, {"kind": "Status", "message": message}


def parts_of(path):
    """The plural, the name and the subresource."""
    return (*path.partition("/namespaces/default/")[2].split("/"), "", "")[:3]


def serve(cluster, attempt, method, path, params, body):
    """The status code and the body of the reply."""
    try:
        if path.endswith("selfsubjectaccessreviews"):
            return 201, {"status": {"allowed": _may(cluster, body["spec"]["resourceAttributes"])}}
        if path.startswith("/api/v1/nodes/"):
            return 200, _node(cluster.scheduler, path.rpartition("/")[2])
        plural, name, subresource = parts_of(path)
        if method == "GET":
            return 200, _get(cluster, plural, name) if name else _list(cluster, plural, params)
        if plural == "leases":
            return 200, _put_lease(cluster, body)
        if plural == "statefulsets":
            return 200, _patch(cluster, attempt.rollout, cluster.sets[name], body)
        if plural == "pods" and name:
            return 200, _remove(cluster, attempt, name, body.get("deleteOptions", body), evict=bool(subresource))
        return 201, _create(cluster, plural, body["metadata"], dry_run="dryRun" in params)
    except Status as status:
        return status.code, status.body


def _node(scheduler, name):
    if not scheduler.may_read_nodes:
        denied = 'cannot get resource "nodes" in API group "" at the cluster scope'
        raise Status(403, f'nodes "{name}" is forbidden: User "worker" {denied}')
    return raw_node(name, scheduler.nodes[name])


def _may(cluster, asked):
    if asked["resource"] == "nodes":
        return cluster.scheduler.may_read_nodes
    creates_pods = (asked["verb"], asked["resource"], asked.get("subresource") or "") == ("create", "pods", "")
    return cluster.may_create or not creates_pods


def _selected(labels, selector):
    terms = re.findall(r"([^,= ]+)(?:=([^,]*)| in \(([^)]*)\))?", selector)
    return all(
        labels.get(key) in (one or many).split(",") if one or many else key in labels for key, one, many in terms
    )


def _event_fields(event):
    about = {f"involvedObject.{key}": value for key, value in event["involvedObject"].items()}
    return {**about, "type": event["type"], "reason": event["reason"], "source": event["source"]["component"]}


def _items(cluster, plural, selector=""):
    match plural:
        case "pods":
            return [raw_pod(cluster, pod) for pod in cluster.pods.values() if _selected(pod_labels(pod), selector)]
        case "statefulsets":
            return [raw_set(cluster, sts) for sts in cluster.existing_sets]
        case "controllerrevisions":
            return [raw for sts in cluster.existing_sets for raw in raw_revisions(sts)]
        case "poddisruptionbudgets":
            return list(cluster.budgets.values())
        case "leases":
            return list(cluster.leases.values())
        case "persistentvolumeclaims":
            return [raw_claim(name, claim) for name, claim in cluster.claims.items()]
        case "events":
            return [event for event in cluster.complaints.values() if _selected(_event_fields(event), selector)]
    return []


def _list(cluster, plural, params):
    items = _items(cluster, plural, params.get("fieldSelector" if plural == "events" else "labelSelector", ""))
    return {"items": items, "metadata": {"resourceVersion": str(cluster.version)}}


def _get(cluster, plural, name):
    for raw in _items(cluster, plural):
        if raw["metadata"]["name"] == name:
            return raw
    raise Status(404, f"{name} not found")


def _put_lease(cluster, body):
    stored = cluster.leases.get(body["metadata"]["name"])
    if body["metadata"]["resourceVersion"] != (stored and stored["metadata"]["resourceVersion"]):
        raise Status(409, "the object has been modified")
    cluster.put_lease({**body, "metadata": dict(body["metadata"])})
    return {}


def _patch(cluster, rollout, sts, body):
    if sts.state == "deleted":
        raise Status(404, f"{sts.name} not found")
    if body["metadata"]["resourceVersion"] != str(sts.version):
        raise Status(409, "the object has been modified")
    annotations = {**sts.annotations, **body["metadata"].get("annotations", {})}
    sts.annotations = {key: value for key, value in annotations.items() if value is not None}
    if "status" in body:
        sts.current_image = body["status"]["currentRevision"].partition("-")[2]
    spec, changes = body.get("spec", {}), {}
    if "template" in spec:
        changes["image"] = spec["template"]["spec"]["containers"][0]["image"]
        # Only a rollback replaces the whole template.
        if "$patch" in spec["template"]:
            cluster.story.note("abandoned", sts.name, sts.image, cluster.loop.now)
            cluster.story.undoable.add(sts.image)
            rollout.rolls_back = min(rollout.rolls_back, cluster.loop.now)
        elif changes["image"] != sts.image:
            rollout.wrote[sts.name] = changes["image"]
    if "updateStrategy" in spec:
        changes["strategy"] = {key: value for key, value in spec["updateStrategy"].items() if value is not None}
    cluster.edit(sts, by=rollout, **changes)
    return raw_set(cluster, sts)


def _remove(cluster, attempt, name, options, *, evict):
    if (pod := cluster.pods.get(name)) is None:
        raise Status(404, f"{name} not found")
    guarded = evict and cluster.setup.disruption_budget and pod.started and pod.state != "terminating"
    if guarded and cluster.spare(pod.owner) < (pod.state == "ready"):
        raise Status(429, "Cannot evict pod as it would violate the pod's disruption budget.")
    actual = {"uid": pod.uid, "resourceVersion": str(pod.version)}
    if not options.get("preconditions", {}).items() <= actual.items():
        raise Status(409, "Precondition failed")
    if "dryRun" in options:
        return {}
    cluster.members.removing(attempt, pod)
    removed = pod.state != "terminating" and pod.uid
    cluster.delete(pod, by=attempt.rollout)
    return {"removed": removed}


def _create(cluster, plural, metadata, *, dry_run):
    name = metadata["name"]
    if plural == "pods":
        owner, _, image = metadata["labels"]["controller-revision-hash"].partition("-")
        if not cluster.may_create:
            denied = 'cannot create resource "pods" in API group "" in the namespace "default"'
            raise Status(403, f'pods is forbidden: User "worker" {denied}')
        # Admission comes before the name is found to be taken.
        if refusal := cluster.refusal(image):
            raise Status(403, f'pods "{name}" is forbidden: {refusal}')
    if name in (cluster.pods if plural == "pods" else cluster.claims):
        raise Status(409, f"{name} already exists")
    if plural == "pods" and not dry_run:
        cluster.create(name, cluster.sets[owner], image, metadata["ownerReferences"][0]["uid"])
    elif plural == "persistentvolumeclaims" and not dry_run:
        cluster.add_claim(name)
    return {}
