"""Reads and writes a rollout's Lease. Every write is preconditioned on the version that was read."""

import json
from dataclasses import replace

from pydantic import ValidationError

from steadyroll.core.lease import Lease, LeaseRecord
from steadyroll.core.steps import WriteLease
from steadyroll.core.stored import is_from_later_release
from steadyroll.kube.api import Api
from steadyroll.kube.errors import Stale
from steadyroll.kube.kinds import LEASES
from steadyroll.model import keys


async def read_lease(api: Api, namespace: str, name: str) -> Lease:
    if (raw := await api.get(LEASES.path(namespace, name))) is None:
        return Lease(name)
    annotations, held = raw["metadata"].get("annotations", {}), bool(raw.get("spec", {}).get("holderIdentity"))
    lease = Lease(name, raw["metadata"]["resourceVersion"], held, None, annotations)
    if keys.RECORD not in annotations:
        return lease
    try:
        record = LeaseRecord.model_validate_json(annotations[keys.RECORD])
    except ValidationError as error:
        return replace(lease, unreadable="later release" if is_from_later_release(error) else "damaged")
    del annotations[keys.RECORD]
    return replace(lease, record=record)


async def put_lease(api: Api, namespace: str, lease: Lease, record: LeaseRecord | None, *, held: bool = True) -> None:
    if lease.unreadable == "later release":
        raise Stale("a later release of steadyroll has written it")
    annotations = dict(lease.annotations)
    if record:
        stored = {"format": record.format, **record.model_dump(mode="json", exclude_defaults=True)}
        annotations[keys.RECORD] = json.dumps(stored, separators=(",", ":"))
    body = {
        "metadata": {
            "name": lease.name,
            "resourceVersion": lease.version,
            "labels": {"app.kubernetes.io/managed-by": keys.FIELD_MANAGER},
            "annotations": annotations,
        },
        "spec": {"holderIdentity": record.holder.workflow_id if record and held else None},
    }
    if lease.version is None:
        await api.request("POST", LEASES.path(namespace), body)
    else:
        await api.request("PUT", LEASES.path(namespace, lease.name), body)


async def write_lease(api: Api, namespace: str, change: WriteLease, *, held: bool = True) -> None:
    lease = await read_lease(api, namespace, change.name)
    if lease.version != change.version:
        raise Stale("someone else has just written it")
    await put_lease(api, namespace, lease, change.record, held=held)
