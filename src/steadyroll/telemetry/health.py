"""Whether the worker can do its job. Each change is one line in the log, however long it lasts."""

import asyncio
import logging
from typing import Literal

from steadyroll.kube.api import Api
from steadyroll.kube.errors import KubeError

Part = Literal["Temporal", "Kubernetes"]

CHECK_EVERY = 5.0

log = logging.getLogger(__name__)


class Health:
    def __init__(self) -> None:
        self._failing: dict[Part, str | None] = {"Temporal": None, "Kubernetes": None}
        self.stopping = False

    @property
    def problems(self) -> list[str]:
        """Without details, since anyone who reaches the port can read them."""
        if self.stopping:
            return ["The worker is stopping."]
        return [f"No link to {part}. See the log." for part in self._failing]

    def failed(self, part: Part, message: str) -> None:
        if self._failing.get(part) != message:
            log.warning("%s", message)
        self._failing[part] = message

    def works(self, part: Part) -> None:
        if self._failing.pop(part, None):
            log.info("%s answers.", part)


async def check_kubernetes(api: Api, health: Health, *, for_ever: bool) -> None:
    """Discovery needs valid credentials and no permission. Without probes, rollouts themselves report later outages."""
    while True:
        try:
            await api.request("GET", "/api")
        except KubeError as error:
            health.failed("Kubernetes", f"Not ready: {str(error).rstrip('.')}.")
        else:
            health.works("Kubernetes")
            if not for_ever:
                return
        await asyncio.sleep(CHECK_EVERY)
