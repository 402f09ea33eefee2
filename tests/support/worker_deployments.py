"""Plays Temporal's worker controller and a user, for the WorkerDeployment `orders`."""

from steadyroll.sandbox import samples
from tests.support import rollouts
from tests.support.waiting import until

DEFAULT = {"maxUnavailable": "25%", "maxSurge": "25%"}


class Orders:
    def __init__(self, cluster, resource):
        self.cluster, self.resource = cluster, resource
        self.path = samples.resource_path(cluster.namespace, "orders", resource["kind"])

    @classmethod
    async def create(cls, cluster, versions, *, current="v1", target=None, **options):
        """`versions` gives each build ID's replicas. It returns once their pods are available."""
        options |= {"versions": versions, "current": current, "target": target}
        orders = cls(cluster, await samples.create_sample(cluster.api, cluster.namespace, **options))
        for build_id in versions:
            await orders.rolled_out(build_id)
        return orders

    async def start(self, temporal, task_queue, **spec):
        """With `maxUnavailablePerVersion` 1, unless given."""
        spec = {"name": "orders", "maxUnavailablePerVersion": 1} | spec
        return await rollouts.start(self.cluster, temporal, task_queue, workflow="WorkerDeploymentRollout", **spec)

    async def add_version(self, build_id, replicas=0):
        await samples.add_version(self.cluster.api, self.resource, build_id, replicas)

    async def set_roles(self, **roles):
        await samples.set_roles(self.cluster.api, self.resource, **roles)

    async def annotate(self, annotations):
        await self.cluster.api.patch(self.path, {"metadata": {"annotations": annotations}})

    async def deployment(self, build_id):
        return await self.cluster.get("deployments", f"orders-{build_id}")

    async def patch(self, build_id, spec, manager="someone"):
        path = self.cluster.path("deployments", f"orders-{build_id}")
        await self.cluster.api.patch(path, {"spec": spec}, strategic=True, fieldManager=manager)

    async def drift(self, build_id, manager="someone"):
        await self.patch(build_id, {"strategy": {"rollingUpdate": DEFAULT}}, manager)

    async def limits(self, build_id):
        return (await self.deployment(build_id))["spec"]["strategy"].get("rollingUpdate")

    async def limited(self, build_id, max_unavailable, interval=0.05):
        async def holds():
            limits = await self.limits(build_id)
            assert limits["maxUnavailable"] == max_unavailable, limits
            return limits

        return await until(holds, interval=interval)

    async def restarts(self, build_id):
        """How often its template has changed: Kubernetes makes a ReplicaSet for each."""
        await self._observed(build_id)
        return len(await self.cluster.list("replicasets", labelSelector=f"temporal.io/build-id={build_id}")) - 1

    async def rolled_out(self, build_id):
        async def complete():
            found = await self._observed(build_id)
            counts = {found["status"].get(each, 0) for each in ("replicas", "updatedReplicas", "availableReplicas")}
            assert counts == {found["spec"]["replicas"]}, found["status"]
            return True

        await until(complete, 180, interval=0.1)

    async def audit(self, build_id):
        audit = await self.cluster.audit()
        return audit.only(*{each.owner for each in audit.events if each.owner.startswith(f"orders-{build_id}-")})

    async def _observed(self, build_id):
        return await self.cluster.observed("deployments", f"orders-{build_id}")
