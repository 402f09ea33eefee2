"""What is known of one ordinal: its pod, its slot, and whether the rollout is to replace it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from steadyroll.core.lease import Attempt, Drain, Entry
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.plan.observe.entries import available_at, is_successor
from steadyroll.statefulset.plan.observe.ledger import is_abandoned, is_outdated
from steadyroll.statefulset.plan.observe.replacements import owes_after
from steadyroll.statefulset.plan.observe.scope import Member
from steadyroll.statefulset.plan.observe.zones import known_zones
from steadyroll.statefulset.snapshot import Pod, Snapshot
from steadyroll.statefulset.state import State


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


def replica_reader(
    member: Member, spec: StatefulSetSpec, state: State, ledger: Ledger, snapshot: Snapshot, now: datetime
) -> Callable[[int], Replica]:
    """Gives the `Replica` of any ordinal of this set."""
    sts, set_ledger = member.sts, ledger.sets[member.name]
    attempts = {attempt.pod: attempt for attempt in ledger.attempts}
    entries = {entry.pod: entry for entry in ledger.entries}
    drains = {drain.pod: drain for drain in ledger.drains}
    # Until the images are written, or the restart has its cutoff, every pod is as good as outdated.
    unwritten = bool(spec.images) and not set_ledger.images_written
    restarting = state.restart_needs_cutoff and not snapshot.fresh
    zones = known_zones(set_ledger)
    # The template of a paused set is not restored, but its pods are no better for that.
    unrestored = set_ledger.restore_from if not (member.rolled or set_ledger.restored) else None

    def replica(ordinal: int) -> Replica:
        name = f"{sts.name}-{ordinal}"
        pod, entry = member.pods.get(name), entries.get(name)
        if pod and entry and not is_successor(pod, entry, snapshot.fresh):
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
            each.updated = not (unwritten or (restarting and each.chosen) or is_outdated(pod, member, ledger))
        if pod.terminating:
            return each
        each.outdated = not each.updated
        if each.outdated and member.below_partition(ordinal) and not is_abandoned(pod, sts, set_ledger, spec):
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

    return replica
