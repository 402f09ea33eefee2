"""A consistent read of a StatefulSet's pods. For a large set it reads in full only those that a watch does not have."""

import asyncio
from collections.abc import Mapping

from steadyroll.kube.api import METADATA_LIST, Api, Json
from steadyroll.kube.kinds import PODS
from steadyroll.kube.parse import parse_pod
from steadyroll.statefulset.snapshot import Pod, StatefulSet

# Below this many pods, the whole list costs less than a second round of requests.
LARGE_SET = 200
# The pods that may be read one by one, as a share of the set. Past that, the whole list costs less.
_ONE_BY_ONE = 0.05


async def read_pods_of(api: Api, namespace: str, sts: StatefulSet, watched: Mapping[str, Pod]) -> dict[str, Pod]:
    """By name, each as it was at the time of the call or later, however far `watched` lags."""
    pods = await _compared_with(watched, api, namespace, sts) if len(watched) >= LARGE_SET else None
    if pods is None:
        pods, _ = await api.list(PODS.path(namespace), parse_pod, labelSelector=sts.selector)
    return {pod.name: pod for pod in pods if pod.owner and pod.owner.uid == sts.uid}


async def _compared_with(watched: Mapping[str, Pod], api: Api, namespace: str, sts: StatefulSet) -> list[Pod] | None:
    """Every change of a pod, of its status too, gives it another version. None if the watch lacks too many."""

    def identity(raw: Json) -> tuple[str, str, int]:
        return raw["metadata"]["name"], raw["metadata"]["uid"], int(raw["metadata"]["resourceVersion"])

    # The watch goes on meanwhile, and may get ahead of the list.
    before = dict(watched)
    listed, _ = await api.list(PODS.path(namespace), identity, METADATA_LIST, labelSelector=sts.selector)
    current, behind = [], []
    for name, uid, version in listed:
        known = (before.get(name), watched.get(name))
        if pod := next((each for each in known if each and (each.uid, each.version) == (uid, version)), None):
            current.append(pod)
        else:
            behind.append(name)
    if len(behind) > _ONE_BY_ONE * len(listed):
        return None
    read = await asyncio.gather(*(api.get(PODS.path(namespace, name)) for name in behind))
    return current + [pod for raw in read if raw and (pod := parse_pod(raw))]
