"""Takes the Lease, after adopting what its last holder left on it."""

from steadyroll.core.backoff import is_lasting
from steadyroll.core.lease_rules import held_by, other_holder, take, written_by_later_release
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.plan.close import cannot_clean_up
from steadyroll.statefulset.plan.lease_record import adopt, record_of
from steadyroll.statefulset.plan.observe.deleted_sets import find_deleted_sets
from steadyroll.statefulset.plan.observe.view import StageResult, StepWithLedger, View
from steadyroll.statefulset.steps import Patch


def take_lease(view: View) -> StageResult:
    lease, state = view.lease, view.state
    if too_old := written_by_later_release(lease):
        return None if state.cancelled else too_old
    if held_by(lease, view.me.run_id) and lease.record:
        # Tell the watcher of a change that this rollout follows, in case the rollout is terminated before it writes.
        written = {name: set_ledger.change for name, set_ledger in lease.record.sets.items()}
        followed = any(written.get(each.name) != each.set_ledger.change for each in view.targeted)
        gives_up = state.cancelled and cannot_clean_up(view)
        return _take(view, view.ledger) if followed and not gives_up else None
    failure = other_holder(state, view.snapshot, lease, view.me, steal=view.spec.steal_lease)
    # Even a cancelled rollout takes over from a holder that was terminated, which shuts out its last attempt.
    if state.cancelled and view.ledger.lease_id is None and (failure or not lease.held):
        return None
    if failure:
        return failure
    ledger = view.ledger
    if state.former_run is None or ledger.lease_id is None:
        ledger = find_deleted_sets(ledger, view.scope, view.snapshot, lease.record, view.now)
    # After continue-as-new, the ledger is newer than the record.
    if lease.record and lease.record.holder.run_id != state.former_run:
        ledger = adopt(view, ledger, lease.record)
    step, refusal = _take(view, ledger), ledger.refusal
    # A cancelled rollout must end even if it cannot have the Lease.
    if state.cancelled and refusal and refusal.subject == step.subject and is_lasting(refusal):
        return None
    return StepWithLedger(step, ledger)


def _take(view: View, ledger: Ledger) -> Patch:
    return Patch(**vars(take(view.lease, record_of(ledger, view.me))))
