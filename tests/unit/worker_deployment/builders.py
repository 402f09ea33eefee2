"""A WorkerDeployment `orders` in memory, and a rollout that plans against it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from steadyroll.core.lease import Holder, Lease
from steadyroll.core.lookups import CanI, LeaseNamed
from steadyroll.core.snapshot import Owner
from steadyroll.core.steps import PatchLease
from steadyroll.model.worker_deployment_spec import Restart, WorkerDeploymentSpec
from steadyroll.worker_deployment.plan.planner import PATCH_DEPLOYMENTS, plan
from steadyroll.worker_deployment.snapshot import Deployment, Listing, VersionsSnapshot, WorkerDeployment
from steadyroll.worker_deployment.state import VersionsState

ME = Holder(temporal_namespace="default", workflow_id="mine", run_id="run-1")
START = datetime(2026, 1, 1, tzinfo=UTC)

ROLLING = {"revision": 2, "pods": 50, "updated": 12, "available": 38, "progressing": "ReplicaSetUpdated"}
OVERDUE = ROLLING | {"progressing": "ProgressDeadlineExceeded"}
ROLLED = {"pods": 40, "updated": 40, "available": 40, "progressing": "NewReplicaSetAvailable"}
RECREATE = {"max_unavailable": None, "max_surge": None}


def resource(current="v1", target="v1", deprecated=(), **fields):
    roles = [("current", current), ("target", target), *(("deprecated", each) for each in deprecated)]
    listings = tuple(Listing(role, build_id, f"orders-{build_id}") for role, build_id in roles if build_id)
    return WorkerDeployment(**{"name": "orders", "uid": "fleet", "listings": listings} | fields)


def owner(uid="fleet"):
    return Owner("temporal.io/v1alpha1", "WorkerDeployment", "orders", uid)


def version(build_id="v1", replicas=40, **fields):
    """At rest, and with the limit that `Scene` asks for by default."""
    counts = dict.fromkeys(("replicas", "pods", "updated", "available"), replicas)
    known = {"name": f"orders-{build_id}", "uid": build_id, "build_id": build_id, "owner": owner()}
    return Deployment(**known | counts | {"max_unavailable": "5%", "progressing": "NewReplicaSetAvailable"} | fields)


class Scene:
    def __init__(self, *versions, resources=None, **spec):
        self.versions = {each.uid: each for each in versions or [version()]}
        self.resources = (resource(),) if resources is None else resources
        self.may_patch, self.now = True, START
        spec = WorkerDeploymentSpec.parse({"name": "orders", "maxUnavailablePerVersion": "5%"} | spec)
        self.state, self.lease = VersionsState.first(spec, START), Lease(spec.target.lease_name)

    def plan(self, after=0):
        """The next decision but for writes of the Lease, which are carried out. The state passes through JSON."""
        self.now += timedelta(seconds=after)
        while True:
            lookup_results = {LeaseNamed(self.lease.name): self.lease, CanI(PATCH_DEPLOYMENTS): self.may_patch}
            snapshot = VersionsSnapshot(
                resources=self.resources, deployments=tuple(self.versions.values()), lookup_results=lookup_results
            )
            decision = plan(self.state, snapshot, self.now, ME)
            self.state = VersionsState.model_validate_json(self.state.but(ledger=decision.ledger).model_dump_json())
            if not isinstance(decision.step, PatchLease):
                return decision
            self.lease = Lease(self.lease.name, "1", held=True, record=decision.step.change.record)

    def change(self, build_id="v1", **fields):
        self.versions[build_id] = replace(self.versions[build_id], **fields)

    def restart(self, payload=None):
        self.now += timedelta(seconds=1)
        self.state = self.state.restarting(Restart.of(payload), self.now)

    def wrote(self, step):
        """What the workflow notes after an `ApplyLimits`."""
        written = [(each.uid, each.limits) for each in step.versions]
        self.state = self.state.but(ledger=self.state.ledger.limited(written, self.now))


def writes(decision):
    return {each.uid: each.limits.model_dump() for each in decision.step.versions}
