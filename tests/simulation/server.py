"""The model's API server: the requests that steadyroll makes, with their preconditions."""


class Status(Exception):
    def __init__(self, code, message):
        self.code, self.body = code, {"kind": "Status", "message": message}


def parts_of(path):
    """The plural, the name and the subresource."""
    return (*path.partition("/namespaces/default/")[2].split("/"), "", "")[:3]


def serve(cluster, method, path, params, body):
    """The status code and the body of the reply."""
    try:
        if path.endswith("selfsubjectaccessreviews"):
            return 201, {"status": {"allowed": True}}
        plural, name, subresource = parts_of(path)
        if method == "GET":
            return 200, _get(cluster, plural, name) if name else _list(cluster, plural, params)
        if plural == "leases":
            return 200, _put_lease(cluster, body)
        if plural == "statefulsets":
            return 200, _patch(cluster, cluster.sets[name], body)
        if plural == "pods" and name:
            return 200, _remove(cluster, name, body.get("deleteOptions", body), evict=bool(subresource))
        return 201, _create(cluster, plural, body["metadata"], dry_run="dryRun" in params)
    except Status as status:
        return status.code, status.body


def _items(cluster, plural, selector=""):
    match plural:
        case "pods":
            owner = selector.partition("app=")[2]
            return [cluster.raw_pod(pod) for pod in cluster.pods.values() if owner in ("", pod.owner.name)]
        case "statefulsets":
            return [cluster.raw_set(sts) for sts in cluster.sets.values()]
        case "controllerrevisions":
            return cluster.raw_revisions()
        case "poddisruptionbudgets":
            return list(cluster.budgets.values())
        case "leases":
            return list(cluster.leases.values())
        case "persistentvolumeclaims":
            return [_raw_claim(name, claim) for name, claim in cluster.claims.items()]
    return []


def _raw_claim(name, claim):
    deleted = {} if claim.deleted_at is None else {"deletionTimestamp": ""}
    return {"metadata": {"name": name, "ownerReferences": [{"kind": "Pod"}] if claim.owned_at else [], **deleted}}


def _list(cluster, plural, params):
    items = _items(cluster, plural, params.get("labelSelector", ""))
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


def _patch(cluster, sts, body):
    if body["metadata"]["resourceVersion"] != str(sts.version):
        raise Status(409, "the object has been modified")
    annotations = {**sts.annotations, **body["metadata"].get("annotations", {})}
    sts.annotations = {key: value for key, value in annotations.items() if value is not None}
    if "status" in body:
        sts.current_image = body["status"]["currentRevision"].partition("-")[2]
    spec, changes = body.get("spec", {}), {}
    if "template" in spec:
        changes["image"] = spec["template"]["spec"]["containers"][0]["image"]
    if "updateStrategy" in spec:
        changes["strategy"] = {key: value for key, value in spec["updateStrategy"].items() if value is not None}
    cluster.edit(sts, by_worker=True, **changes)
    return cluster.raw_set(sts)


def _remove(cluster, name, options, *, evict):
    if (pod := cluster.pods.get(name)) is None:
        raise Status(404, f"{name} not found")
    guarded = evict and cluster.setup.disruption_budget and pod.started and pod.state != "terminating"
    if guarded and cluster.spare(pod.owner) < (pod.state == "ready"):
        raise Status(429, "Cannot evict pod as it would violate the pod's disruption budget.")
    actual = {"uid": pod.uid, "resourceVersion": str(pod.version)}
    if not options.get("preconditions", {}).items() <= actual.items():
        raise Status(409, "Precondition failed")
    removed = pod.state != "terminating" and pod.uid
    cluster.delete(pod, outside=False)
    return {"removed": removed}


def _create(cluster, plural, metadata, *, dry_run):
    name = metadata["name"]
    if name in (cluster.pods if plural == "pods" else cluster.claims):
        raise Status(409, f"{name} already exists")
    if plural == "pods" and not dry_run:
        owner, _, image = metadata["labels"]["controller-revision-hash"].partition("-")
        cluster.create(name, cluster.sets[owner], image)
    elif plural == "persistentvolumeclaims" and not dry_run:
        cluster.add_claim(name)
    return {}
