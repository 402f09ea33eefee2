"""Takes the Lease, after adopting what its last holder left on it."""

from steadyroll.plan.backoff import is_lasting
from steadyroll.plan.close import cannot_tidy
from steadyroll.plan.deleted_sets import find_deleted_sets
from steadyroll.plan.driver import held_by, rival, take, written_by_later_release
from steadyroll.plan.record import adopt, record_of
from steadyroll.plan.view import Answer, Noted, View


def take_lease(view: View) -> Answer:
    lease, state = view.lease, view.state
    if too_old := written_by_later_release(lease):
        return None if state.cancelled else too_old
    if held_by(lease, view.me.run_id) and lease.record:
        # Tell the watcher of a change that this rollout follows, in case the rollout is terminated before it writes.
        written = {name: book.change for name, book in lease.record.sets.items()}
        followed = any(written.get(each.name) != each.book.change for each in view.targeted)
        gives_up = state.cancelled and cannot_tidy(view)
        return take(lease, record_of(view.ledger, view.me)) if followed and not gives_up else None
    failure = rival(state, view.snapshot, lease, view.me, steal=view.spec.steal_lease)
    # Even a cancelled rollout takes over from a holder that was terminated, which shuts out its last attempt.
    if state.cancelled and view.ledger.held is None and (failure or not lease.held):
        return None
    if failure:
        return failure
    ledger = view.ledger
    if state.former_run is None or ledger.held is None:
        ledger = find_deleted_sets(ledger, view.scope, view.snapshot, lease.record, view.now)
    # After continue-as-new, the ledger is newer than the record.
    if lease.record and lease.record.holder.run_id != state.former_run:
        ledger = adopt(view, ledger, lease.record)
    step, refusal = take(lease, record_of(ledger, view.me)), ledger.refusal
    # A cancelled rollout must end even if it cannot have the Lease.
    if state.cancelled and refusal and refusal.subject == step.subject and is_lasting(refusal):
        return None
    return Noted(step, ledger)
