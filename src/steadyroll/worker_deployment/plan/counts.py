"""Chooses which pod counts to publish. Each publication costs history, and an autoscaler changes them all day."""

from datetime import timedelta

from steadyroll.model.progress import RestartState
from steadyroll.worker_deployment.plan.restarts import restart_state
from steadyroll.worker_deployment.plan.view import Version, VersionsView
from steadyroll.worker_deployment.state import Counts, VersionsLedger

# Outside restarts, counts are renewed once in this time, on average. Counts that have settled may go early.
PERIOD = timedelta(minutes=5)
_CREDIT = 3 * PERIOD


def present_counts(view: VersionsView, version: Version) -> Counts:
    deployment, total = version.deployment, version.deployment.replicas
    # Surge pods would make it more than all, and a status from before the restart would say that all are updated.
    unseen = not deployment.observed and any(each.begun and each.uid == version.uid for each in view.ledger.restarts)
    return Counts(
        total=total,
        updated=0 if unseen else min(deployment.updated, total),
        available=min(deployment.available, total),
        moving=restart_state(view, version) is RestartState.RESTARTING and not deployment.paused,
    )


def recount(view: VersionsView, *, anyway: bool) -> VersionsLedger:
    """`anyway` is for a decision that is published whatever the counts."""
    ledger, now = view.ledger, view.now
    present = {each.uid: present_counts(view, each) for each in view.versions}
    shown = {uid: each.counts for uid, each in ledger.versions.items()}
    changed = [each for uid, each in present.items() if each != shown[uid]]
    if not changed:
        return ledger
    if not anyway and all(each and not each.moving for each in (*present.values(), *shown.values())):
        settled = all(each.available == each.updated == each.total for each in changed)
        until = max(ledger.counted_until or now, now)
        if until > (now + _CREDIT if settled else now):
            return ledger
        ledger = ledger.but(counted_until=until + PERIOD)
    return ledger.but(versions={uid: each.but(counts=present[uid]) for uid, each in ledger.versions.items()})
