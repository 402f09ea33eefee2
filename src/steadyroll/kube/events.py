"""Posts Events on workloads. An Event's name follows from its key, so posting it again changes nothing."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from steadyroll.kube.api import Api
from steadyroll.kube.errors import Denied, Refused
from steadyroll.kube.kinds import EVENTS, SETS, Kind
from steadyroll.kube.parse import parse_set
from steadyroll.model.keys import FIELD_MANAGER
from steadyroll.model.target import Target

LONGEST_MESSAGE = 1024


@dataclass(frozen=True)
class Subject:
    """What an Event is about. `kubectl describe` finds it by the UID."""

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str


async def post_event(api: Api, subject: Subject, key: str, reason: str, message: str, *, warning: bool = False) -> bool:
    """False if the subject already has the Event of this `key`. Raises `KubeError`."""
    digest = hashlib.sha256(f"{subject.uid}/{key}".encode()).hexdigest()[:20]
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    event = {
        "metadata": {"name": f"{subject.name[:200].rstrip('.-')}.{digest}"},
        "involvedObject": {
            "apiVersion": subject.api_version,
            "kind": subject.kind,
            "namespace": subject.namespace,
            "name": subject.name,
            "uid": subject.uid,
        },
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:LONGEST_MESSAGE],
        "source": {"component": FIELD_MANAGER},
        "reportingComponent": FIELD_MANAGER,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await api.request("POST", EVENTS.path(subject.namespace), event)
    except Refused as error:
        if error.status == 409:
            return False
        raise
    return True


_KINDS = {
    "statefulset": (SETS,),
    "workerdeployment": (
        Kind("temporal.io/v1alpha1", "workerdeployments"),
        Kind("temporal.io/v1alpha1", "temporalworkerdeployments"),
    ),
}


async def subjects_of(api: Api, target: Target) -> list[Subject]:
    """The target itself, or each set of a group. None if it is gone."""
    namespace = target.namespace
    if target.kind == "group":
        sets, _ = await api.list(SETS.path(namespace), parse_set)
        members = (sts for sts in sets if sts.group == target.name)
        return [Subject(SETS.api_version, "StatefulSet", namespace, sts.name, sts.uid) for sts in members]
    for kind in _KINDS[target.kind]:
        with suppress(Denied):
            if raw := await api.get(kind.path(namespace, target.name)):
                return [Subject(raw["apiVersion"], raw["kind"], namespace, target.name, raw["metadata"]["uid"])]
    return []
