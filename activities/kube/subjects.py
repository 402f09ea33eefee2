"""The objects that a rollout's Events are about."""

from contextlib import suppress

from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.errors import Denied
from steadyroll.activities.kube.events import Subject
from steadyroll.activities.kube.kinds import SETS, Kind
from steadyroll.activities.kube.parse import parse_set
from steadyroll.model.target import Target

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
