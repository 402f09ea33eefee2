"""What a guard is asked about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView, Zone
from steadyroll.statefulset.plan.observe.view import StageResult, View


@dataclass(frozen=True)
class Candidate:
    """One pod whose removal is being considered."""

    view: View
    owner: SetView
    replica: Replica
    # Already chosen for the same step, from the same zone.
    picked: Sequence[Replica]

    @cached_property
    def zone(self) -> Zone:
        return self.owner.zone_of(self.replica)

    @property
    def other_zones(self) -> list[Zone]:
        return [each for each in self.view.zones if each is not self.zone]

    @property
    def others(self) -> list[Replica]:
        """The zone's other pods that are unsettled, leaving, or picked."""
        unsettled = [each for each in (*self.zone.unsettled, *self.zone.leaving) if each is not self.replica]
        return unsettled + [each for each in self.picked if not each.unsettled]

    @property
    def spending(self) -> list[Replica]:
        """Those of `others` that count against `maxUnavailable`."""
        counts_maintenance = self.view.spec.maintenance_spends_budget
        return [
            each
            for each in self.others
            if each.attempt or not each.in_maintenance or (counts_maintenance and not each.available)
        ]


Guard = Callable[[Candidate], StageResult]


def suspects(zone: Zone) -> list[Replica]:
    """Removals that have yet to show that the target revision works."""

    def suspect(replica: Replica) -> bool:
        if replica.attempt or not replica.in_flight:
            return replica.in_flight
        if replica.pod and not replica.pod.terminating:
            return not replica.outdated
        # A pod that a broken one keeps from being recreated says nothing about the revision.
        return not any(each.remains and not each.serving for each in zone.owner.blockers(replica))

    return [replica for replica in zone.unsettled if suspect(replica)]
