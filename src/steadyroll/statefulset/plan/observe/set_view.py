"""The replicas of one set, and the zones that they form."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from steadyroll.model.amounts import in_pods
from steadyroll.model.names import split_pod_name
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.statefulset.ledger import Ledger, SetLedger
from steadyroll.statefulset.plan.observe.entries import is_successor, scaled_away_until
from steadyroll.statefulset.plan.observe.ledger import is_observed
from steadyroll.statefulset.plan.observe.replica import Replica, replica_reader
from steadyroll.statefulset.plan.observe.scope import Member
from steadyroll.statefulset.snapshot import Snapshot, StatefulSet
from steadyroll.statefulset.state import State


@dataclass(frozen=True)
class SetView:
    member: Member
    set_ledger: SetLedger
    replicas: tuple[Replica, ...]
    # Pods that a scale-down has yet to remove, the highest first.
    surplus: tuple[Replica, ...]
    # Ordinals that were scaled away while they held a slot, and that hold it still.
    scaled_away: tuple[Replica, ...]
    # Kubernetes has lately created a replacement on the target revision.
    recreates: bool

    @property
    def sts(self) -> StatefulSet:
        return self.member.sts

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def observed(self) -> bool:
        return is_observed(self.sts, self.set_ledger)

    @cached_property
    def unsettled(self) -> list[Replica]:
        """Down, holding a slot, or perhaps about to be removed."""
        return [replica for replica in self.replicas if replica.unsettled]

    @cached_property
    def leaving(self) -> list[Replica]:
        """What a scale-down takes out of the set. A surplus pod is down from when Kubernetes is free to delete it."""
        free = not self.sts.ordered or all(replica.available for replica in self.unsettled)
        going = [each for each in self.surplus if free or (each.pod and each.pod.terminating)]
        return going + [each for each in self.scaled_away if all(each.name != other.name for other in going)]

    @cached_property
    def remaining(self) -> list[Replica]:
        return [replica for replica in self.replicas if replica.remains]

    @cached_property
    def skipped(self) -> list[Replica]:
        return [each for each in self.replicas if each.excused and each.chosen and not (each.updated or each.attempt)]

    @cached_property
    def left_out(self) -> list[Replica]:
        """The pods that `only` leaves on an older revision."""
        return [each for each in self.replicas if not each.chosen and each.outdated]

    @cached_property
    def zones(self) -> list["Zone"]:
        """By name. Without `zoneLabel` the set is one zone."""
        if self.set_ledger.zones is None:
            return [Zone(self, None, self.name, self.replicas, tuple(self.leaving))]
        found: dict[str, tuple[list[Replica], list[Replica]]] = defaultdict(lambda: ([], []))
        for replica in self.replicas:
            found[_zone_title(replica)][0].append(replica)
        for replica in self.leaving:
            found[_zone_title(replica)][1].append(replica)
        zones = (Zone(self, (pods + more)[0].zone, title, (*pods,), (*more,)) for title, (pods, more) in found.items())
        return sorted(zones, key=lambda zone: zone.name or "")

    def zone_of(self, replica: Replica) -> "Zone":
        if self.set_ledger.zones is None:
            return self.zones[0]
        title = _zone_title(replica)
        return next((each for each in self.zones if each.title == title), Zone(self, replica.zone, title, (), ()))

    def in_one_zone(self, one: Replica, other: Replica) -> bool:
        return self.set_ledger.zones is None or _zone_title(one) == _zone_title(other)

    @property
    def max_unavailable(self) -> int:
        """Of its largest zone."""
        return max((zone.max_unavailable for zone in self.zones), default=1)

    @cached_property
    def drained(self) -> list[Replica]:
        return [replica for replica in (*self.replicas, *self.surplus) if replica.drain]

    def blockers(self, replica: Replica) -> list[Replica]:
        """Under OrderedReady, the pods that keep Kubernetes from creating this one."""
        if not self.sts.ordered:
            return []
        return [
            each for each in self.unsettled if each.ordinal < replica.ordinal and (not each.available or each.attempt)
        ]

    def blocked_by_maintenance(self, replica: Replica) -> bool:
        blockers = self.blockers(replica)
        return bool(blockers) and all(each.in_maintenance for each in blockers)

    def revision_for(self, replica: Replica) -> str:
        below = self.member.below_partition(replica.ordinal) and not self.set_ledger.restore_from
        return self.sts.current_revision if below else self.sts.update_revision


@dataclass(frozen=True, eq=False)
class Zone:
    """Pods that may be down together: a set, or those of its pods that share a value of `zoneLabel`.

    A pod whose zone is not known is a zone by itself. So it goes alone, and holds every zone back while it is down.
    """

    owner: SetView
    # The value of `zoneLabel`.
    name: str | None
    # For messages, and unique within the set.
    title: str
    replicas: tuple[Replica, ...]
    leaving: tuple[Replica, ...]

    @cached_property
    def unsettled(self) -> list[Replica]:
        return [replica for replica in self.replicas if replica.unsettled]

    @cached_property
    def remaining(self) -> list[Replica]:
        return [replica for replica in self.replicas if replica.remains]

    @property
    def max_unavailable(self) -> int:
        return max(1, in_pods(self.owner.member.max_unavailable, len(self.replicas)))

    @property
    def was_rolled_last(self) -> bool:
        """Of the zones of its set."""
        record = self.owner.set_ledger.zones
        return record is None or (self.name is not None and self.name == record.last)


def _zone_title(replica: Replica) -> str:
    return f"zone {replica.zone}" if replica.zone else replica.name


def set_view(
    member: Member, spec: StatefulSetSpec, state: State, ledger: Ledger, snapshot: Snapshot, now: datetime
) -> SetView:
    sts, set_ledger = member.sts, ledger.sets[member.name]
    replica = replica_reader(member, spec, state, ledger, snapshot, now)
    replicas = tuple(replica(ordinal) for ordinal in sts.ordinals)
    extra = member.pods.keys() - {each.name for each in replicas}
    surplus = sorted((split_pod_name(name)[1] for name in extra), reverse=True)
    scaled_away = (
        replace(replica(split_pod_name(entry.pod)[1]), free_at=until)
        for entry in ledger.entries
        if (until := scaled_away_until(entry, member)) and until > now and entry.set_name == sts.name
    )
    # From the ledger of before this plan, which still has the entries whose delay has just ended.
    recreates = any(
        (pod := member.pods.get(entry.pod))
        and not entry.external
        and is_successor(pod, entry, snapshot.fresh)
        and pod.revision == sts.update_revision
        for entry in (*state.ledger.entries, *ledger.entries)
    )
    return SetView(member, set_ledger, replicas, tuple(map(replica, surplus)), tuple(scaled_away), recreates)
