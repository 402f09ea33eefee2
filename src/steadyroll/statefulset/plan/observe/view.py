"""One consistent picture for the stages: the snapshot, the settings and the ledger."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from steadyroll.core.lease import Holder, Lease
from steadyroll.core.lookups import LeaseNamed
from steadyroll.model.names import pod_names, split_pod_name
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.plan.observe.deleted_sets import deleted_sets
from steadyroll.statefulset.plan.observe.scope import Scope
from steadyroll.statefulset.plan.observe.set_view import SetView, Zone, set_view
from steadyroll.statefulset.snapshot import Snapshot
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import Step


@dataclass(frozen=True)
class View:
    state: State
    snapshot: Snapshot
    now: datetime
    me: Holder
    scope: Scope
    ledger: Ledger

    @property
    def spec(self) -> StatefulSetSpec:
        return self.scope.spec

    @property
    def lease(self) -> Lease:
        return self.snapshot.lookup(LeaseNamed(self.scope.lease_name))

    @cached_property
    def sets(self) -> tuple[SetView, ...]:
        return tuple(
            set_view(member, self.spec, self.state, self.ledger, self.snapshot, self.now)
            for member in self.scope.members
        )

    @cached_property
    def targeted(self) -> tuple[SetView, ...]:
        return tuple(each for each in self.sets if each.member.targeted)

    @cached_property
    def rolled(self) -> tuple[SetView, ...]:
        return tuple(each for each in self.sets if each.member.rolled)

    @cached_property
    def zones(self) -> list[Zone]:
        return [zone for owner in self.sets for zone in owner.zones]

    @cached_property
    def last(self) -> dict[str, int]:
        """The pods in `last`, each with its place from 1."""
        return {name: place for place, name in enumerate(pod_names(self.spec.last, self.spec.name), start=1)}

    @property
    def replaced(self) -> int:
        return sum(set_ledger.replaced for set_ledger in self.ledger.sets.values())

    @cached_property
    def rolling_back(self) -> bool:
        """False again once someone else has changed a template: that is a fix to roll, under every guard."""
        return self.ledger.rollback is not None and all(
            each.sts.update_revision in (each.set_ledger.former, each.set_ledger.restore_from)
            if each.set_ledger.restore_from
            else not each.set_ledger.target_moved
            for each in self.rolled
        )

    @cached_property
    def deleted(self) -> list[str]:
        return deleted_sets(self.ledger, self.scope)

    def followers_left(self, among: SetView | Zone) -> bool:
        """Whether it has a pod to replace that is not the leader."""
        return any(replica.name != self.ledger.leader for replica in among.remaining)

    def unknown(self, pods: tuple[str, ...]) -> tuple[str, ...]:
        """Those that no targeted set has, nor had when it was deleted."""
        seen = {name: range(*self.ledger.sets[name].ordinals_seen or (0, 0)) for name in self.deleted}
        absent = (pod for pod in pods if not any(each.member.has(pod) for each in self.targeted))
        return tuple(pod for pod in absent if split_pod_name(pod)[1] not in seen.get(split_pod_name(pod)[0], ()))


@dataclass(frozen=True)
class StepWithLedger:
    """A stage's answer that also changes the ledger."""

    step: Step
    ledger: Ledger


StageResult = Step | StepWithLedger | None
