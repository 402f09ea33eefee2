"""One consistent picture for the stages: the snapshot, the settings and the ledger, joined for each ordinal."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from steadyroll.core.lease import Attempt, Drain, Entry, Holder, Lease
from steadyroll.core.lookups import LeaseNamed
from steadyroll.model.amounts import in_pods
from steadyroll.model.names import pod_names, split_pod_name
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.statefulset.ledger import Ledger, SetLedger
from steadyroll.statefulset.plan.observe.deleted_sets import deleted_sets
from steadyroll.statefulset.plan.observe.entries import available_at, is_successor, scaled_away_until
from steadyroll.statefulset.plan.observe.ledger import is_abandoned, is_observed, is_outdated
from steadyroll.statefulset.plan.observe.replacements import owes_after
from steadyroll.statefulset.plan.observe.scope import Member, Scope
from steadyroll.statefulset.plan.observe.zones import known_zones
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet
from steadyroll.statefulset.state import State
from steadyroll.statefulset.steps import Step


@dataclass(slots=True)
class Replica:
    """An ordinal, with or without a pod."""

    name: str
    ordinal: int
    pod: Pod | None
    attempt: Attempt | None
    entry: Entry | None
    in_maintenance: bool
    # In maintenance, in a paused set, or kept outdated by the partition: neither removed nor waited for.
    excused: bool
    # False if `only` leaves it out. It is not removed then, but counts as any other pod does.
    chosen: bool = True
    # By `zoneLabel`, if that is known.
    zone: str | None = None
    partitioned: bool = False
    outdated: bool = False
    # It has a pod on the target revision, or is about to get one in place of such a pod.
    updated: bool = False
    # Ready, and not terminating. A replacement must also have passed `after` and its checks.
    serving: bool = False
    available: bool = False
    holds_slot: bool = False
    # For a serving pod: when it becomes available, and when it also gives up its slot. None once past.
    available_at: datetime | None = None
    free_at: datetime | None = None
    drain: Drain | None = None
    # The hook `after` has yet to pass on it, or on its replacement.
    owes_after: bool = False

    @property
    def own_entry(self) -> Entry | None:
        """Its entry, if the rollout itself removed or created the pod."""
        return self.entry if self.entry and not self.entry.external else None

    @property
    def in_flight(self) -> bool:
        """The rollout itself took it down, or may have."""
        left_alone = self.excused or (self.outdated and not self.chosen)
        return self.attempt is not None or (self.own_entry is not None and not self.available and not left_alone)

    @property
    def remains(self) -> bool:
        """The rollout has yet to replace it."""
        return self.outdated and self.chosen and not self.excused

    @property
    def unsettled(self) -> bool:
        return not self.available or self.holds_slot or self.attempt is not None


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
        return tuple(self._set_view(member) for member in self.scope.members)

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

    def _set_view(self, member: Member) -> SetView:
        sts, set_ledger, now = member.sts, self.ledger.sets[member.name], self.now
        attempts = {attempt.pod: attempt for attempt in self.ledger.attempts}
        entries = {entry.pod: entry for entry in self.ledger.entries}
        drains = {drain.pod: drain for drain in self.ledger.drains}
        # Until the images are written, or the restart has its cutoff, every pod is as good as outdated.
        unwritten = bool(self.spec.images) and not set_ledger.images_written
        restarting = self.state.restart_needs_cutoff and not self.snapshot.fresh
        zones = known_zones(set_ledger)
        # The template of a paused set is not restored, but its pods are no better for that.
        unrestored = set_ledger.restore_from if not (member.rolled or set_ledger.restored) else None

        def replica(ordinal: int) -> Replica:
            name = f"{sts.name}-{ordinal}"
            pod, entry = member.pods.get(name), entries.get(name)
            if pod and entry and not is_successor(pod, entry, self.snapshot.fresh):
                pod = replace(pod, terminating=True)
            each = Replica(
                name, ordinal, pod, attempts.get(name), entry, name in member.maintenance, member.leaves_alone(name)
            )
            each.holds_slot, each.drain = entry is not None, drains.get(name)
            each.chosen, each.zone = member.chooses(name), zones.get(ordinal)
            if each.drain or entry:
                each.owes_after = (
                    member.has_after(each.drain) if each.drain else bool(entry and owes_after(entry, member, pod))
                )
            if pod is None:
                return each
            if unrestored:
                each.updated = pod.revision != unrestored
            else:
                each.updated = not (unwritten or (restarting and each.chosen) or is_outdated(pod, member, self.ledger))
            if pod.terminating:
                return each
            each.outdated = not each.updated
            if each.outdated and member.below_partition(ordinal) and not is_abandoned(pod, sts, set_ledger, self.spec):
                each.excused = each.partitioned = True
            if each.drain:
                # It is removed as the serving pod that it was, whatever the drain did to it. No other turn begins.
                each.serving = each.available = not each.drain.stays
            elif pod.ready and not (entry and entry.held_back):
                since = entry.ready_at if entry else None
                available = since + sts.min_ready if since else available_at(pod, sts)
                free = since + member.soak if since else available
                each.available_at = available if available and available > now else None
                each.free_at = free if free and free > now else None
                each.serving, each.available = True, each.available_at is None
                each.holds_slot = entry is not None and each.free_at is not None
            return each

        replicas = tuple(replica(ordinal) for ordinal in sts.ordinals)
        extra = member.pods.keys() - {each.name for each in replicas}
        surplus = sorted((split_pod_name(name)[1] for name in extra), reverse=True)
        scaled_away = (
            replace(replica(split_pod_name(entry.pod)[1]), free_at=until)
            for entry in self.ledger.entries
            if (until := scaled_away_until(entry, member)) and until > now and entry.set_name == sts.name
        )
        # From the ledger of before this plan, which still has the entries whose delay has just ended.
        recreates = any(
            (pod := member.pods.get(entry.pod))
            and not entry.external
            and is_successor(pod, entry, self.snapshot.fresh)
            and pod.revision == sts.update_revision
            for entry in (*self.state.ledger.entries, *self.ledger.entries)
        )
        return SetView(member, set_ledger, replicas, tuple(map(replica, surplus)), tuple(scaled_away), recreates)


@dataclass(frozen=True)
class StepWithLedger:
    """A stage's answer that also changes the ledger."""

    step: Step
    ledger: Ledger


StageResult = Step | StepWithLedger | None
