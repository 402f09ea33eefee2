"""Finds the sets that are taken over. It asks the cluster, since their rollouts may be long gone."""

import asyncio
import logging
import time
from collections.abc import Collection

from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import Denied, KubeError
from steadyroll.kube.kinds import SETS
from steadyroll.kube.parse import parse_set
from steadyroll.statefulset.snapshot import StatefulSet

# However often the metrics are read, Kubernetes is asked no more often than this.
_KEPT = 5.0
# Well within Prometheus' own timeout of 10 s.
_TIMEOUT = 4.0

log = logging.getLogger(__name__)


class TakenOverSets:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._due = 0.0
        self._failing: set[str] = set()
        self.taken_over: dict[str, list[StatefulSet]] = {}

    async def refresh(self, namespaces: Collection[str]) -> None:
        """A namespace that cannot be reached keeps its last answer, so that an outage resolves no alert."""
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _KEPT
            await asyncio.gather(*map(self._read, namespaces))

    async def _read(self, namespace: str) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT):
                self.taken_over[namespace], _ = await self._api.list(SETS.path(namespace), _if_taken_over)
            self._failing.discard(namespace)
        except (KubeError, TimeoutError) as error:
            # A deleted namespace takes its Role with it, and its alert must not fire for ever.
            if isinstance(error, Denied):
                self.taken_over.pop(namespace, None)
            if namespace not in self._failing:
                log.warning("Cannot look for sets that are taken over in %s: %s", namespace, str(error) or "too slow")
            self._failing.add(namespace)


def _if_taken_over(raw: Json) -> StatefulSet | None:
    return sts if (sts := parse_set(raw)).taken_over else None
