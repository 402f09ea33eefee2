"""A small definition of rollout-operator's ZoneAwarePodDisruptionBudget."""

from steadyroll.sandbox.api import ApiError
from tests.support.waiting import until

GROUP, KIND, PLURAL = "rollout-operator.grafana.com", "ZoneAwarePodDisruptionBudget", "zoneawarepoddisruptionbudgets"


async def define_zone_budgets(cluster):
    """Returns their path. Definitions belong to the whole sandbox, so one that exists is kept."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": GROUP, "scope": "Namespaced", "names": {"kind": KIND, "plural": PLURAL}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    path = f"/apis/{GROUP}/v1/namespaces/{cluster.namespace}/{PLURAL}"
    try:
        definition = {"metadata": {"name": f"{PLURAL}.{GROUP}"}, "spec": spec}
        await cluster.api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    except ApiError as error:
        if error.status != 409:
            raise

    async def served():
        try:
            return await cluster.api.get(path)
        except ApiError as error:
            raise AssertionError(error) from None

    await until(served)
    return path
