"""Which zone each pod is in, by `zoneLabel`.

The ledger remembers it, for when a pod is missing or not scheduled. A pod that comes back in another zone belongs to
neither until it has settled there, since both are short of it meanwhile.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from steadyroll.core.lease import ZoneRecord
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.ledger import Ledger, SetLedger
from steadyroll.statefulset.lookups import NodeLabel, ZoneOfNode
from steadyroll.statefulset.plan.observe.scope import Member, Scope
from steadyroll.statefulset.snapshot import Snapshot

# The progress must fit into a Temporal payload.
MAX_ZONES = 1000


def observe_zones(ledger: Ledger, scope: Scope, snapshot: Snapshot) -> Ledger:
    for member in scope.members:
        if member.targeted and (label := scope.spec.zone_label):
            ledger = _observed(ledger, member, label, snapshot)
        elif ledger.sets[member.name].zones:
            ledger = ledger.with_set(member.name, zones=None, moved=())
    return ledger


def known_zones(set_ledger: SetLedger) -> dict[int, str]:
    """By ordinal."""
    zones = _by_ordinal(set_ledger.zones) if set_ledger.zones else {}
    for ordinal in set_ledger.moved:
        del zones[ordinal]
    return zones


def node_labels(member: Member, label: str, snapshot: Snapshot) -> dict[str, NodeLabel]:
    """By node, for the pods that do not have the label themselves."""
    nodes = list({pod.node for pod in member.pods.values() if pod.node and not pod.labels.get(label)})
    return dict(zip(nodes, snapshot.lookup_all(ZoneOfNode(node, label) for node in nodes), strict=True))


def for_lease(ledger: Ledger, set_name: str) -> ZoneRecord | None:
    """The next holder sees the other pods for itself."""
    if (record := ledger.sets[set_name].zones) is None:
        return None
    slots = _slots(ledger, set_name)
    return _with_zones(record, {ordinal: zone for ordinal, zone in _by_ordinal(record).items() if ordinal in slots})


def adopt_zones(ledger: Ledger, set_name: str, theirs: ZoneRecord | None) -> Ledger:
    """For a ledger that has adopted another run's slots."""
    ours = ledger.sets[set_name].zones
    if not (ours and theirs and ours.label == theirs.label):
        return ledger
    slots = _slots(ledger, set_name)
    inherited = {ordinal: zone for ordinal, zone in _by_ordinal(theirs).items() if ordinal in slots}
    return ledger.with_set(set_name, zones=_with_zones(ours.but(last=theirs.last), _by_ordinal(ours) | inherited))


def _observed(ledger: Ledger, member: Member, label: str, snapshot: Snapshot) -> Ledger:
    set_ledger, slots = ledger.sets[member.name], _slots(ledger, member.name)
    record = set_ledger.zones if set_ledger.zones and set_ledger.zones.label == label else ZoneRecord(label=label)
    zones, nodes = _by_ordinal(record), node_labels(member, label, snapshot)
    moved = set(set_ledger.moved) & zones.keys()
    for pod in member.pods.values():
        ordinal = split_pod_name(pod.name)[1]
        if (zone := pod.labels.get(label) or (nodes[pod.node].value if pod.node else None)) is None:
            continue
        if ordinal not in zones or (pod.ready and not pod.terminating and ordinal not in slots):
            zones[ordinal] = zone
            moved.discard(ordinal)
        elif zones[ordinal] != zone:
            moved.add(ordinal)
    zones = {n: zone for n, zone in zones.items() if zone and (n in slots or member.has(f"{member.name}-{n}"))}
    if too_many := len(set(zones.values())) > MAX_ZONES:
        zones = {}

    entries = sorted((each for each in ledger.entries if each.set_name == member.name), key=lambda e: e.removed_at)
    rolled = [zones.get(split_pod_name(each.pod)[1]) for each in entries if each.follows_a_removal]
    begun = [zone for zone in rolled[-1:] if zone and set_ledger.replaced]
    return ledger.with_set(
        member.name,
        zones=_with_zones(record.but(last=rolled[-1]) if rolled else record, zones),
        moved=tuple(sorted(moved & zones.keys())),
        zones_begun=tuple(dict.fromkeys((*set_ledger.zones_begun, *begun))),
        too_many_zones=too_many,
    )


def _slots(ledger: Ledger, set_name: str) -> Collection[int]:
    removals = (*ledger.attempts, *ledger.entries)
    return {split_pod_name(each.pod)[1] for each in removals if each.set_name == set_name}


def _by_ordinal(record: ZoneRecord) -> dict[int, str]:
    return {int(ordinal): zone for zone, ordinals in record.ordinals.items() for ordinal in ordinals.split(",")}


def _with_zones(record: ZoneRecord, zones: Mapping[int, str]) -> ZoneRecord:
    ordinals = defaultdict(list)
    for ordinal in sorted(zones):
        ordinals[zones[ordinal]].append(str(ordinal))
    return record.but(ordinals={zone: ",".join(each) for zone, each in ordinals.items()})
