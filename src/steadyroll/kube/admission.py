"""Finds out whether a pod's replacement would be admitted, without creating anything."""

import asyncio
from contextlib import suppress

from steadyroll.core.permissions import CREATE_PODS
from steadyroll.kube import quotas
from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import Denied, Refused, Stale
from steadyroll.kube.kinds import PODS, QUOTAS
from steadyroll.kube.pods import create, create_claims, create_pod, pod_manifest, read_owner
from steadyroll.kube.reads import may
from steadyroll.kube.refusals import is_transient
from steadyroll.kube.statefulsets import read_template
from steadyroll.statefulset.lookups import Admission, CreationRefusal, QuotaLimit, Replacement


async def dry_run(api: Api, namespace: str, replacement: Replacement) -> Admission:
    """Of the pod as the StatefulSet controller would send it. It needs no other permission than to create pods."""
    # Together, since a removal waits for this.
    allowed, found = await asyncio.gather(may(api, namespace, CREATE_PODS), _manifest(api, namespace, replacement))
    if not (allowed and found):
        return Admission(tried=False)
    sts, pod = found
    try:
        with suppress(Denied):
            await create_claims(api, namespace, sts, replacement.pod, dry_run=True)
        await create(api, PODS.path(namespace), pod, dry_run=True)
    except Refused as error:
        if isinstance(error, Denied) or "does not support dry run" in str(error):
            return Admission(tried=False)
        refusal = await _refusal(api, namespace, replacement.pod, error)
        return Admission(refusal=refusal, quota_is_full=refusal is None)
    return Admission()


async def creation_refusal(api: Api, namespace: str, asked: CreationRefusal) -> str | None:
    try:
        await create_pod(api, namespace, asked.pod, asked.set_uid, asked.revision, dry_run=True)
    except Stale as error:
        return str(error)
    except Refused as error:
        return await _refusal(api, namespace, asked.pod, error)
    return None


async def tightest_quota(api: Api, namespace: str, replacement: Replacement) -> QuotaLimit | None:
    """A dry run tries one pod. A batch of pods that each grow can still exceed a quota."""
    try:
        found, _ = await api.list(QUOTAS.path(namespace), lambda raw: raw)
    except Denied:
        return None
    if not found:
        return None
    new, old = await asyncio.gather(
        _manifest(api, namespace, replacement), api.get(PODS.path(namespace, replacement.pod))
    )
    if not (new and old):
        return None
    admitted = await _admitted_spec(api, namespace, new[1])
    return quotas.tightest(found, old["spec"], admitted or quotas.estimate(old["spec"], new[1]["spec"]))


async def _admitted_spec(api: Api, namespace: str, pod: Json) -> Json | None:
    """With what LimitRanges, a RuntimeClass and webhooks add. Only a dry run under an unused name returns it."""
    if not await may(api, namespace, CREATE_PODS):
        return None
    del pod["metadata"]["name"]
    try:
        spec: Json = (await api.request("POST", PODS.path(namespace), pod, params={"dryRun": "All"}))["spec"]
    except Refused as error:
        if is_transient(error):
            raise
        return None
    return spec


async def _manifest(api: Api, namespace: str, replacement: Replacement) -> tuple[Json, Json] | None:
    """The set and the new pod. None if the set has moved on, or the revision cannot be read."""
    try:
        sts = await read_owner(api, namespace, replacement.pod, replacement.set_uid)
        template = sts["spec"]["template"]
        if not replacement.images and replacement.revision != sts.get("status", {}).get("updateRevision"):
            template = await read_template(api, namespace, replacement.set_uid, replacement.revision)
    except (Stale, Refused) as error:
        if is_transient(error):
            raise
        return None
    for container in (*template["spec"]["containers"], *template["spec"].get("initContainers", ())):
        container["image"] = dict(replacement.images).get(container["name"], container.get("image"))
    pod = pod_manifest(sts, template, replacement.pod, replacement.revision)
    # Some clusters ask for one more permission to set this, and no policy depends on it.
    del pod["metadata"]["ownerReferences"][0]["blockOwnerDeletion"]
    return sts, pod


async def _refusal(api: Api, namespace: str, pod: str, error: Refused) -> str | None:
    """None if a quota refuses only because it still counts the pod that is to go."""
    if is_transient(error):
        raise error
    old = await api.get(PODS.path(namespace, pod)) if str(error).startswith("pods ") and error.status == 403 else None
    return None if old and quotas.fits_without(str(error), old["spec"]) else str(error)
