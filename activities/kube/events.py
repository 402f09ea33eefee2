"""Posts Events on workloads. An Event's name follows from its key, so posting it again changes nothing."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime

from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.errors import Refused
from steadyroll.activities.kube.kinds import EVENTS
from steadyroll.model.keys import FIELD_MANAGER

_LONGEST_MESSAGE = 1024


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
        "message": message[:_LONGEST_MESSAGE],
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
