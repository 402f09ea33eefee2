"""The two writes to a version's Deployment. Neither touches `replicas`, and both are safe to repeat."""

from collections.abc import Callable

from steadyroll.core.snapshot import Owner
from steadyroll.kube.api import JSON_PATCH, MERGE, Api, Body, Json
from steadyroll.kube.errors import Refused, Stale
from steadyroll.kube.kinds import DEPLOYMENTS
from steadyroll.kube.worker_deployments import RESOURCE_WATCHES, RESTARTED_AT, parse_deployment, parse_worker_deployment
from steadyroll.model import keys
from steadyroll.worker_deployment.snapshot import Deployment
from steadyroll.worker_deployment.steps import RestartVersion, VersionLimits

# The controller's status updates change the version too, which says nothing against the plan.
_CONFLICTS = 5


async def write_limits(api: Api, namespace: str, wanted: VersionLimits, check_deadline: Callable[[], None]) -> None:
    """The precondition is the generation, not the version: in a restart, that changes too fast to ever match."""

    async def is_needed() -> bool:
        deployment, _ = await _read(api, namespace, wanted)
        differs = bool(deployment.differs_from(wanted.limits, wanted.min_ready_seconds))
        if differs and deployment.generation != wanted.generation:
            raise Stale("something changes its spec, such as replicas, faster than a write can follow")
        return differs

    if not await is_needed():
        return
    operations: list[Json] = [
        {"op": "test", "path": "/metadata/uid", "value": wanted.uid},
        {"op": "test", "path": "/metadata/generation", "value": wanted.generation},
        *(
            {"op": "add", "path": f"/spec/strategy/rollingUpdate/{field}", "value": value}
            for field, value in wanted.limits.model_dump().items()
        ),
    ]
    if wanted.min_ready_seconds:
        operations.append({"op": "add", "path": "/spec/minReadySeconds", "value": wanted.min_ready_seconds})
    check_deadline()
    try:
        await _patch(api, namespace, wanted.name, operations, JSON_PATCH)
    except Refused as error:
        # A failed test is a 422 too, and does not say so.
        if error.status != 422 or await is_needed():
            raise


async def write_restart(api: Api, namespace: str, step: RestartVersion, check_deadline: Callable[[], None]) -> None:
    """What `kubectl rollout restart` writes."""
    for _ in range(_CONFLICTS):
        deployment, owner = await _read(api, namespace, step.version)
        if deployment.restarted_at == step.stamp:
            return None
        as_planned = deployment.observed and deployment.revision == step.revision and not deployment.paused
        if not as_planned or deployment.differs_from(step.version.limits):
            raise Stale("its spec has just changed")
        resource = await api.get(RESOURCE_WATCHES[owner.kind].kind.path(namespace, owner.name))
        if resource is None or parse_worker_deployment(resource).paused_by_annotation:
            raise Stale(f"{owner.kind} {owner.name} has just been paused or deleted")
        check_deadline()
        template = {"metadata": {"annotations": {RESTARTED_AT: step.stamp}}}
        body = {"metadata": {"resourceVersion": str(deployment.version)}, "spec": {"template": template}}
        try:
            return await _patch(api, namespace, deployment.name, body, MERGE)
        except Refused as error:
            if error.status != 409:
                raise
    raise Stale("it keeps changing")


async def _read(api: Api, namespace: str, wanted: VersionLimits) -> tuple[Deployment, Owner]:
    raw = await api.get(DEPLOYMENTS.path(namespace, wanted.name))
    deployment = parse_deployment(raw) if raw else None
    if not (
        deployment and deployment.owner and (deployment.uid, deployment.owner.uid) == (wanted.uid, wanted.owner_uid)
    ):
        raise Stale("it has just been deleted, or has another owner")
    if deployment.recreates:
        raise Stale("its strategy has just become Recreate")
    return deployment, deployment.owner


async def _patch(api: Api, namespace: str, name: str, body: Body, kind: str) -> None:
    params = {"fieldManager": keys.FIELD_MANAGER}
    await api.request("PATCH", DEPLOYMENTS.path(namespace, name), body, params=params, content_type=kind)
