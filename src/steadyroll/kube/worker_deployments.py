"""Reads WorkerDeployments, of both kinds, and the Deployments that they control."""

import asyncio
import re
from collections.abc import Container

from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import Denied, KubeError, Refused
from steadyroll.kube.informer import ListWatch
from steadyroll.kube.kinds import DEPLOYMENTS, Kind
from steadyroll.kube.parse import resource_fields, workload_fields
from steadyroll.model.worker_deployment_spec import RoleName
from steadyroll.worker_deployment.snapshot import (
    FORMER_KIND,
    KIND,
    Deployment,
    Listing,
    VersionsSnapshot,
    WorkerDeployment,
)
from steadyroll.worker_deployment.state import VersionsState

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

_BUILD_ID = "temporal.io/build-id"
_REVISION = "deployment.kubernetes.io/revision"


def parse_worker_deployment(raw: Json) -> WorkerDeployment:
    status = raw.get("status") or {}
    versions: list[tuple[RoleName, Json | None]] = [
        ("current", status.get("currentVersion")),
        ("target", status.get("targetVersion")),
    ]
    versions += [("deprecated", each) for each in status.get("deprecatedVersions") or ()]
    listings = tuple(
        Listing(role, each["buildID"], (each.get("deployment") or {}).get("name"))
        for role, each in versions
        if each and each.get("buildID")
    )
    min_ready = (raw.get("spec") or {}).get("minReadySeconds") or 0
    return WorkerDeployment(**workload_fields(raw), kind=raw["kind"], listings=listings, min_ready_seconds=min_ready)


def parse_deployment(raw: Json) -> Deployment | None:
    """None for a Deployment that no WorkerDeployment controls."""
    fields = resource_fields(raw)
    if not fields["owner"] or fields["owner"].kind not in (KIND, FORMER_KIND):
        return None
    meta, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
    rolling, pod = spec["strategy"].get("rollingUpdate", {}), spec["template"]["spec"]
    probed = any("readinessProbe" in each or "startupProbe" in each for each in pod["containers"])
    revision = meta.get("annotations", {}).get(_REVISION, "")
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    return Deployment(
        **fields,
        build_id=fields["labels"].get(_BUILD_ID, ""),
        replicas=spec.get("replicas", 1),
        generation=meta["generation"],
        observed=status.get("observedGeneration", 0) >= meta["generation"],
        revision=int(revision) if re.fullmatch(r"[0-9]{1,18}", revision) else 0,
        restarted_at=spec["template"]["metadata"].get("annotations", {}).get(RESTARTED_AT),
        paused=spec.get("paused", False),
        max_unavailable=rolling.get("maxUnavailable"),
        max_surge=rolling.get("maxSurge"),
        min_ready_seconds=spec.get("minReadySeconds", 0),
        progress_deadline_seconds=spec.get("progressDeadlineSeconds", 600),
        managers=_limit_managers(meta),
        paced=probed or bool(spec.get("minReadySeconds") or pod.get("readinessGates")),
        pods=status.get("replicas", 0),
        updated=status.get("updatedReplicas", 0),
        available=status.get("availableReplicas", 0),
        progressing=conditions.get("Progressing", {}).get("reason"),
        # Without the pod's random name, or each try would change the progress.
        failure=re.sub(r'^pods "[^"]*" is ', "", conditions.get("ReplicaFailure", {}).get("message", "")) or None,
    )


def _limit_managers(meta: Json) -> dict[str, str]:
    managers = {}
    for entry in sorted(meta.get("managedFields", ()), key=lambda entry: entry.get("time", "")):
        spec = entry.get("fieldsV1", {}).get("f:spec", {})
        for field in (*spec.get("f:strategy", {}).get("f:rollingUpdate", ()), *spec.keys() & {"f:minReadySeconds"}):
            managers[field.removeprefix("f:")] = entry.get("manager", "")
    return managers


RESOURCE_WATCHES = {
    KIND: ListWatch(Kind("temporal.io/v1alpha1", "workerdeployments"), parse_worker_deployment),
    FORMER_KIND: ListWatch(Kind("temporal.io/v1alpha1", "temporalworkerdeployments"), parse_worker_deployment),
}
DEPLOYMENT_WATCH = ListWatch(DEPLOYMENTS, parse_deployment)


def is_not_installed(error: KubeError | None) -> bool:
    """Of a list or a watch. Most clusters have only one of the two kinds."""
    return isinstance(error, Refused) and error.status == 404


async def read_worker_deployments(
    api: Api, namespace: str, name: str, known: Container[str] = ()
) -> tuple[WorkerDeployment, ...] | None:
    """The resources of this name, or None if neither kind is installed.

    Permission to read one kind is enough, unless the resource is `known` to have the other: it would seem deleted.
    """

    async def read(kind: str) -> list[WorkerDeployment] | Refused:
        path = RESOURCE_WATCHES[kind].kind.path(namespace)
        try:
            # A get would answer 404 both for a missing resource and for a missing kind.
            return (await api.list(path, parse_worker_deployment, fieldSelector=f"metadata.name={name}"))[0]
        except Refused as error:
            if is_not_installed(error) or (isinstance(error, Denied) and kind not in known):
                return error
            raise

    newer, former = await asyncio.gather(read(KIND), read(FORMER_KIND))
    lists = [each for each in (newer, former) if isinstance(each, list)]
    found = tuple(resource for each in lists for resource in each)
    # What cannot be read must not be reported as missing.
    if isinstance(newer, Denied) and not found:
        raise newer
    if isinstance(former, Denied) and not lists:
        raise former
    return found if lists else None


async def read_deployments(api: Api, namespace: str) -> tuple[Deployment, ...]:
    """No label selects them: ownership alone decides."""
    return tuple((await api.list(DEPLOYMENTS.path(namespace), parse_deployment))[0])


async def read_versions(api: Api, state: VersionsState) -> VersionsSnapshot:
    spec = state.spec
    # In this order, so that no Deployment has an owner which is too new to have been read.
    deployments = await read_deployments(api, spec.namespace)
    resources = await read_worker_deployments(api, spec.namespace, spec.name, known=state.ledger.resources)
    return VersionsSnapshot(
        resources=resources or (), deployments=deployments, installed=resources is not None, fresh=True
    )
