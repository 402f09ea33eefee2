"""Which rollout is the present one. That none is open on this task queue does not mean that none removes pods.

The Lease knows, for whoever may read it. Temporal's listing only suggests: another task queue may serve another
cluster, with the same names. Nothing is ever steered on such a guess, nor on another task queue than the one named.
"""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from temporalio.client import Client

from steadyroll.cli.connection import cluster_flags, command_for
from steadyroll.cli.options import ConnectionOptions
from steadyroll.cli.text import print_message
from steadyroll.cli.wording import with_ways
from steadyroll.client import InputError, NotFoundError, NoWorkerError, Rollout, Rollouts, Target, UnreachableError
from steadyroll.core.lease import Lease

_STEAL = "If you are sure that its holder has ended, start a rollout with --steal-lease."


@dataclass(frozen=True)
class Other:
    """A rollout that the task queue and the target, as given, do not lead to."""

    fact: str
    # None if this Temporal does not know it.
    rollout: Rollout | None = None
    # Whether it may be removing the target's pods, and whether that is certain.
    matters: bool = True
    proven: bool = True
    # Its Temporal namespace, if that is not ours.
    temporal_namespace: str | None = None

    def command(self, verb: str, connection: ConnectionOptions, *more: str) -> str:
        assert self.rollout
        setting = f"TEMPORAL_NAMESPACE={shlex.quote(self.temporal_namespace)} " if self.temporal_namespace else ""
        return setting + command_for(
            verb, self.rollout.target, replace(connection, task_queue=self.rollout.task_queue), *more
        )

    def told(self, purpose: str, verb: str, connection: ConnectionOptions, *more: str) -> str:
        return (
            with_ways(self.fact, f"{purpose}: {self.command(verb, connection, *more)}") if self.rollout else self.fact
        )

    def stands_for(self, target: Target, connection: ConnectionOptions) -> bool:
        """Whether it is certainly the target's rollout, or its group's, and on the task queue that was named."""
        if not (self.rollout and self.matters and self.proven) or self.temporal_namespace:
            return False
        whole = self.rollout.target == target or self.rollout.target.kind == "group"
        return whole and self.rollout.task_queue == connection.task_queue

    def only_warns_a_reader(self, connection: ConnectionOptions) -> bool:
        """Whoever names a task queue has several clusters, so a rollout on another one must not fail a read."""
        return not self.matters or (not self.proven and connection.task_queue != ConnectionOptions.task_queue)


async def present(rollouts: Rollouts, target: Target, connection: ConnectionOptions, verb: str, *more: str) -> Rollout:
    """The rollout that `verb` is about. It has ended only if no other is known to be open."""
    last, missing = None, ""
    try:
        if not (last := await rollouts.find(target)).closed_at:
            return last
    except NotFoundError as error:
        missing = str(error)
    reads = verb == "status"
    # A command for a namespace where this Temporal has nothing open fails anyway, and should do so quickly.
    if reads and missing and not (await rollouts.list(target.namespace) or await rollouts.elsewhere(target.namespace)):
        leases = shlex.join(["-n", target.namespace, *cluster_flags(connection)])
        raise NotFoundError(with_ways(missing, f"a rollout on another Temporal shows in: kubectl get leases {leases}"))
    other = await other_than(rollouts, target, connection, last)
    if other and other.rollout and other.stands_for(target, connection) and (reads or other.rollout.target == target):
        if other.rollout.target != target:
            print_message(other.told("this shows", "status", connection))
        return other.rollout
    if last and not other:
        return last
    if last and other and (other.only_warns_a_reader(connection) if reads else not other.matters):
        print_message(other.told("see", "status", connection))
        return last
    if not other:
        raise NotFoundError(missing)
    ended = f"The last rollout of {target} on task queue {connection.task_queue} has ended."
    lead = (missing or ended).removesuffix(" Check the name and the namespace, or start one.")
    if not other.matters:
        raise NotFoundError(f"{lead} {other.told('see', 'status', connection)}")
    if not reads:
        instead = f": name {other.rollout.target} instead" if other.rollout and other.rollout.target != target else ""
        other = replace(other, fact=f"{other.fact} Nothing was sent{instead}.")
    raise InputError(f"{lead} {other.told('run' if other.proven else 'if it is yours, run', verb, connection, *more)}")


async def other_than(
    rollouts: Rollouts, target: Target, connection: ConnectionOptions, last: Rollout | None
) -> Other | None:
    """For a target with no open rollout on this task queue. `last` is the one that has ended there."""
    if group := await _covering(await rollouts.list(target.namespace), target):
        return Other(f"The rollout of {group.target} is open, and covers {target}.", group)
    # Only now, since importing the Kubernetes layer takes longer than all the rest.
    from steadyroll.cli.cluster import kubernetes, lease_over, related_to

    related, lease = [target], None
    with suppress(UnreachableError, InputError, TimeoutError):
        async with asyncio.timeout(rollouts.timeout.total_seconds()), kubernetes(connection, target.namespace) as api:
            related = await related_to(api, target)
            lease = await lease_over(api, related)
    return await judged(rollouts, related, lease, last)


async def judged(
    rollouts: Rollouts, related: Sequence[Target], lease: Lease | None, last: Rollout | None
) -> Other | None:
    """`related` begins with the target. `lease` is None if it cannot be read."""
    holder = await _holder(rollouts, related, lease, last) if lease else None
    if holder and holder.matters:
        return holder
    target = related[0]
    # A group's sets may be rolled one by one, on this task queue too.
    here = [] if lease or target.kind != "group" else await rollouts.list(target.namespace)
    others = [*here, *await rollouts.elsewhere(target.namespace)]
    guess = next((each for each in others if each.target in related), None)
    if not guess and len(related) == 1 and not lease:
        guess = await _covering(others, target)
    if not guess:
        return holder
    caveat = (
        "does not hold the Lease in your cluster" if lease else "may serve another cluster; the Lease cannot be read"
    )
    fact = f"A rollout of {guess.target} is open on task queue {guess.task_queue}, which {caveat}."
    return Other(fact, guess, matters=lease is None, proven=False)


async def _holder(rollouts: Rollouts, related: Sequence[Target], lease: Lease, last: Rollout | None) -> Other | None:
    from steadyroll.backends.lease_holder import holder_status
    from steadyroll.cli.cluster import as_the_caller

    target = related[0]
    if lease.record is None:
        way = "Upgrade steadyroll." if lease.unreadable == "later release" else _STEAL
        unreadable = f"Lease {lease.name} is held, and its record cannot be read. {way}"
        return Other(unreadable) if lease.held else None
    holder, ours = lease.record.holder, rollouts.temporal
    with as_the_caller(target.namespace):
        status = await holder_status(ours, holder, None)
    foreign = holder.temporal_namespace if holder.temporal_namespace != ours.namespace else None
    theirs = Client(ours.service_client, namespace=holder.temporal_namespace, data_converter=ours.data_converter)
    rollout = (
        None
        if status == "unknown"
        else await Rollouts(theirs, rollouts.task_queue, rollouts.timeout).by_id(holder.workflow_id)
    )
    if rollout is None:
        fact = (
            f"Lease {lease.name} is held by workflow {holder.workflow_id} of Temporal namespace "
            f"{holder.temporal_namespace}, which this Temporal cannot find. It may run on another one: set "
            f"TEMPORAL_ADDRESS to that. {_STEAL}"
        )
        return Other(fact) if lease.held else None
    where = f"on task queue {rollout.task_queue}" + (f" of Temporal namespace {foreign}" if foreign else "")
    if status == "open" and lease.held and not rollout.closed_at:
        fact = f"A rollout of {rollout.target} is open {where}, and holds Lease {lease.name}."
        return Other(fact, rollout, matters=rollout.target in related, temporal_namespace=foreign)
    later = rollout.closed_at and not (last and last.closed_at and last.closed_at >= rollout.closed_at)
    if later and rollout.target in related:
        fact = f"The latest rollout that covered it was that of {rollout.target} {where}, and has ended."
        return Other(fact, rollout, matters=False, temporal_namespace=foreign)
    return None


async def _covering(rollouts: Sequence[Rollout], target: Target) -> Rollout | None:
    """The rollout of a group that has this set."""
    for each in rollouts if target.kind == "statefulset" else ():
        # Without a worker nothing is removed, and a closed rollout can still be shown.
        with suppress(NoWorkerError):
            if each.target.kind == "group":
                progress = await each.progress()
                if not progress.phase.closed and any(sts.name == target.name for sts in progress.sets):
                    return each
    return None
