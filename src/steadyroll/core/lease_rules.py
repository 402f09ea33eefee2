"""Only one run at a time holds a Lease. The same for every kind of rollout."""

from steadyroll.core.lease import Holder, Lease, LeaseRecord
from steadyroll.core.lookups import HolderStatus
from steadyroll.core.messages import done, hold
from steadyroll.core.snapshot import BaseSnapshot
from steadyroll.core.state import BaseState
from steadyroll.core.steps import Done, Hold, PatchLease, WriteLease
from steadyroll.model import keys
from steadyroll.model.reasons import Reason


def held_by(lease: Lease, *runs: str | None) -> bool:
    return lease.held and lease.record is not None and lease.record.holder.run_id in runs


def lease_id(lease: Lease, run: str | None) -> str:
    """The value of `BaseLedger.lease_id`."""
    return f"{lease.name}/{run}"


def written_by_later_release(lease: Lease) -> Hold | None:
    if lease.unreadable != "later release":
        return None
    return hold(
        Reason.WORKER_TOO_OLD,
        f"A later release of steadyroll has written {keys.RECORD} of Lease {lease.name}, and this worker cannot read "
        "all of it, so it changes nothing. Upgrade the worker. To stay on this release, make sure that no rollout of "
        "the target is under way, and delete that Lease.",
    )


def other_holder(state: BaseState, snapshot: BaseSnapshot, lease: Lease, me: Holder, *, steal: bool) -> Done | None:
    """The failure, if this run may not have the Lease."""
    holder = lease.record.holder if lease.record else None
    taken = lease.held or lease.unreadable is not None
    if (holder is None and not taken) or (holder and holder.run_id in (me.run_id, state.former_run)):
        return None
    name = f"workflow {holder.workflow_id} (run {holder.run_id})" if holder else "an unknown holder"
    status = "closed" if not taken else snapshot.lookup(HolderStatus(holder)) if holder else "unknown"
    had_it = state.ledger.lease_id == lease_id(lease, me.run_id) or (
        status == "unknown" and state.ledger.lease_id == lease_id(lease, state.former_run)
    )
    if had_it:
        return done(Reason.LEASE_LOST, f"Lease {lease.name} was taken by {name}, so this rollout has stopped.")
    if status == "open":
        return done(
            Reason.LEASE_HELD,
            f"{state.target} is already being rolled by {name}. Steer that rollout, or cancel it and start again.",
        )
    if status == "unknown" and not steal:
        fact = (
            f"Lease {lease.name} is held by {name}, which this Temporal cannot find. It may run on another one."
            if holder
            else f"The annotation {keys.RECORD} of Lease {lease.name} is unreadable, so a rollout may still hold it."
        )
        return done(Reason.LEASE_HELD, f"{fact} If you are sure that it has ended, start again with stealLease.")
    return None


def lease_change(lease: Lease, record: LeaseRecord) -> WriteLease:
    return WriteLease(name=lease.name, version=lease.version, record=record)


def take(lease: Lease, record: LeaseRecord) -> PatchLease:
    return PatchLease(
        reason=Reason.STARTING, message=f"Writing Lease {lease.name}.", change=lease_change(lease, record)
    )
