"""Releases the Lease. If that fails nothing is lost: the next rollout takes it from a holder that has closed."""

from contextlib import suppress

from temporalio import activity

from steadyroll.activities.context import BaseActivity
from steadyroll.core.activity_types import RELEASE_LEASE, ReleaseLeaseInput
from steadyroll.kube.errors import KubeError
from steadyroll.kube.leases import write_lease
from steadyroll.model.base import Frozen


@activity.defn(name=RELEASE_LEASE)
class ReleaseLease(BaseActivity):
    async def __call__(self, release: ReleaseLeaseInput) -> Frozen:
        async with self.context(release.namespace, writes=True):
            with suppress(KubeError):
                await write_lease(self.clients.api, release.namespace, release.change, held=False)
        return Frozen()
