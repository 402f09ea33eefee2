"""Whether the watcher starts a rollout. It starts at most one for each change, so people outrank it.

- While a rollout of the target is open, it starts none.
- A rollout notes the changes that it follows in the Lease's record. Once it has closed, the watcher moves them to
  `Watched.handled`, where one lasts until the object changes again. So a change back is a new one.
- A start is preceded by a ticket on the Lease, which counts once Temporal shows a workflow with it. So a crash loses no
  change, and a rollout that ends before it has the Lease is not repeated.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from steadyroll.core.lease import Lease, LeaseRecord
from steadyroll.model.names import split_pod_name
from steadyroll.model.progress import Progress
from steadyroll.watcher.state import Handled, Ticket, Watched


@dataclass(frozen=True)
class WatchedObject:
    """An object that the watcher manages, and for which a rollout would have work."""

    name: str
    change: str
    version: int = 0
    outdated: frozenset[int] = frozenset()
    # Those of them that a rollout would skip now.
    excused: frozenset[int] = frozenset()
    # A rollout wrote this template, and ended before it could note the change.
    written_by_rollout: bool = False


@dataclass(frozen=True)
class LatestRun:
    """The latest workflow under the target's usual ID."""

    open: bool
    ticket: str | None = None
    cancelling: bool = False
    # It failed because another rollout had the Lease.
    turned_away: bool = False
    # Why it failed, if it could not use its settings or its target. Such a rollout posts no Event of its own.
    refusal: str | None = None


@dataclass(frozen=True)
class Facts:
    """To be read in this order, so that no rollout is credited with a change that came after it."""

    lease: Lease
    watched: Watched
    candidates: Sequence[WatchedObject]
    # False while a setting cannot be used, or Kubernetes has yet to see a spec.
    startable: bool = True
    # By object, the version at which it came back to an earlier change since the last reconcile.
    returned: Mapping[str, int] = field(default_factory=dict)
    holder: Literal["open", "closed", "unknown"] = "closed"
    # The holder's result, if it ended `CompletedWithSkips`.
    result: Progress | None = None
    latest: LatestRun | None = None
    # False while Kubernetes has yet to see a spec, so that a change may be on its way.
    observed: bool = True


@dataclass(frozen=True)
class WatcherDecision:
    """First write `watched` and `record` to the Lease, where they differ. Then start the ticket's rollout."""

    watched: Watched
    record: LeaseRecord | None
    step: Literal["rest", "wait", "start", "lease is held"]
    # Pods that the rollout must leave alone.
    spared: tuple[str, ...] = ()
    # Why the watcher's last rollout did nothing about the work that is still there.
    refusal: str | None = None


def followed(lease: Lease) -> dict[str, str]:
    """By object, the change that a rollout followed and that the watcher has yet to note as handled."""
    return {name: each.change for name, each in lease.record.sets.items() if each.change} if lease.record else {}


def decide(facts: Facts, new_ticket: str) -> WatcherDecision:
    lease, watched, latest = facts.lease, facts.watched, facts.latest
    if facts.holder == "open" or (latest and latest.open):
        return WatcherDecision(_while_open(facts), lease.record, "wait")
    if lease.held and facts.holder == "unknown":
        return WatcherDecision(watched, lease.record, "lease is held" if facts.candidates else "rest")

    if not facts.observed and followed(lease):
        return WatcherDecision(watched, lease.record, "wait")

    handled, record = _handled(facts), _without_changes(lease.record)
    changed = any(each.name not in handled for each in facts.candidates)
    lifted = any(each.name in handled and set(handled[each.name].skipped) - each.excused for each in facts.candidates)
    if not (facts.startable and (changed or lifted)):
        refusal = latest.refusal if latest and latest.ticket and facts.candidates and facts.startable else None
        return WatcherDecision(Watched(handled=handled), record, "rest", refusal=refusal)

    # Keeping an unused ticket's ID lets Temporal see two workers' starts as one.
    unused = watched.ticket if not _was_started(facts) else None
    ticket = Ticket(id=unused.id if unused else new_ticket, after=_last_run(lease), covers=_covers(facts, unused))
    return WatcherDecision(
        Watched(handled=handled, ticket=ticket), record, "start", () if changed else _spared(facts, handled)
    )


def _last_run(lease: Lease) -> str | None:
    return lease.record.holder.run_id if lease.record else None


def _was_started(facts: Facts) -> bool:
    ticket = facts.watched.ticket
    return bool(ticket and facts.latest and facts.latest.ticket == ticket.id)


def _covers(facts: Facts, ticket: Ticket | None) -> Mapping[str, Handled]:
    changes = {each.name: each.change for each in facts.candidates}
    if ticket and changes == {name: each.change for name, each in ticket.covers.items()}:
        return ticket.covers
    return {each.name: Handled(change=each.change, version=each.version) for each in facts.candidates}


def _while_open(facts: Facts) -> Watched:
    """A rollout that is blocked before it has the Lease cannot note what it follows, so its ticket does."""
    watched, ticket, latest = facts.watched, facts.watched.ticket, facts.latest
    follows = latest and latest.open and not latest.cancelling and _was_started(facts)
    if ticket and follows and not facts.lease.held and ticket.after == _last_run(facts.lease):
        return watched.but(ticket=ticket.but(covers=_covers(facts, ticket)))
    return watched


def _handled(facts: Facts) -> dict[str, Handled]:
    """The handled changes that are still current, once no rollout is open."""
    earlier, ticket = dict(facts.watched.handled), facts.watched.ticket
    if ticket and facts.latest and _was_started(facts) and not facts.latest.turned_away:
        earlier |= ticket.covers
    changes, kept = followed(facts.lease), {}
    for each in facts.candidates:
        handled = earlier.get(each.name)
        if facts.returned.get(each.name, 0) > (handled.version if handled else 0):
            continue
        if change := changes.get(each.name):
            change = each.change if each.written_by_rollout else change
            handled = Handled(change=change, version=each.version, skipped=_skipped(each.name, facts.result))
        if handled and handled.change == each.change:
            kept[each.name] = handled.but(skipped=tuple(n for n in handled.skipped if n in each.outdated))
    return kept


def _skipped(set_name: str, result: Progress | None) -> tuple[int, ...]:
    """The watcher cannot tell when maintenance by input or signal is over, so such a pod stays as it is."""
    if result is None:
        return ()
    by_hand = {pod for each in result.maintenance if each.source == "rollout" for pod in each.pods}
    visible = {pod for each in result.maintenance if each.source != "rollout" for pod in each.pods}
    pods = map(split_pod_name, set(result.skipped) - (by_hand - visible))
    return tuple(sorted(ordinal for name, ordinal in pods if name == set_name))


def _spared(facts: Facts, handled: Mapping[str, Handled]) -> tuple[str, ...]:
    """Lifting one pod's maintenance is no reason to roll those that a person kept back."""
    return tuple(
        f"{each.name}-{ordinal}"
        for each in facts.candidates
        for ordinal in sorted(each.outdated - set(handled[each.name].skipped))
    )


def _without_changes(record: LeaseRecord | None) -> LeaseRecord | None:
    return record and record.but(sets={name: each.but(change=None) for name, each in record.sets.items()})
