"""What the outcome of a write does to the ledger."""

from datetime import datetime
from typing import assert_never

from steadyroll.core.lease import Attempt, Entry, Removal
from steadyroll.core.steps import WriteLease
from steadyroll.model.names import split_pod_name
from steadyroll.statefulset.ledger import Ledger
from steadyroll.statefulset.steps import AdvanceRevision, Change, Disown, EditSet, HandBack


def landed(ledger: Ledger, pod: Removal, at: datetime, now: datetime, *, presumed: bool = False) -> Ledger:
    """The pod is gone or going, since `at` at the latest. That is only `presumed` if the pod cannot be seen."""
    set_ledger = ledger.sets[pod.set_name]
    others = tuple(entry for entry in ledger.entries if entry.pod != pod.pod)
    # To a checkpoint, repairing one's own replacement is not one more pod.
    own = any(entry.pod == pod.pod and not (entry.external or entry.adopted) for entry in ledger.entries)
    again = own and not pod.serving and set_ledger.replaced > 0
    counts = not (again or pod.surplus or (isinstance(pod, Attempt) and pod.adopted))
    removal = {name: getattr(pod, name) for name in Removal.model_fields}
    entry = Entry(**removal, removed_at=at, waiting_since=now, presumed=presumed)
    return ledger.with_set(
        pod.set_name,
        removed_at=max(at, set_ledger.removed_at or at) if pod.serving else set_ledger.removed_at,
        replaced=set_ledger.replaced + counts,
        dry_run_refused=False,
    ).but(
        attempts=tuple(attempt for attempt in ledger.attempts if attempt.pod != pod.pod),
        entries=(*others, entry),
        drains=tuple(drain for drain in ledger.drains if drain.pod != pod.pod),
        tries=tuple(each for each in ledger.tries if each.pod != pod.pod and each.hook != "stepDown"),
        leader=None if ledger.leader == pod.pod else ledger.leader,
        gate=None if pod.serving else ledger.gate,
    )


def created(ledger: Ledger, pod: str, now: datetime) -> Ledger:
    """A pod that steadyroll creates is waited for like a replacement."""
    kept = tuple(entry for entry in ledger.entries if not (entry.pod == pod and entry.external))
    if split_pod_name(pod)[0] not in ledger.sets or any(entry.pod == pod for entry in kept):
        return ledger
    return ledger.but(entries=(*kept, Entry.for_new_pod(pod, now)))


def patched(ledger: Ledger, change: Change, generation: int) -> Ledger:
    match change:
        case EditSet():
            set_ledger = ledger.sets[change.name]
            return ledger.with_set(
                change.name,
                generation=generation,
                taken_over=set_ledger.taken_over or change.take_over,
                retaken_at=change.revision if change.take_over and set_ledger.taken_over else set_ledger.retaken_at,
                images_written=set_ledger.images_written or bool(change.images),
                restored=set_ledger.restored or bool(change.restore),
            )
        case HandBack():
            return ledger.with_set(change.name, generation=generation, taken_over=False, handed_back=True)
        case WriteLease() | AdvanceRevision() | Disown():
            return ledger
        case _:
            assert_never(change)
