"""What is worth a notification, and when. A key is the same on every worker, and so keeps a message from repeating."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from steadyroll.core.status import RolloutStatus
from steadyroll.model.base import Frozen
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason

QUEUE_NOTIFICATION = "queue_notification"
SEND_NOTIFICATION = "send_notification"
NOTIFICATION_WORKFLOW = "Notification"

BLOCKED_FOR = timedelta(minutes=30)
RETRY_FOR = timedelta(hours=1)


class Topic(StrEnum):
    """The values of `--notify-on`."""

    STALLED = "stalled"
    BLOCKED = "blocked"
    CHECKPOINT = "checkpoint"
    BAD_SIGNAL = "bad-signal"
    FAILED = "failed"
    CANCELLED = "cancelled"
    COMPLETED = "completed"


class Notification(Frozen):
    # Unique among all rollouts.
    key: str
    target: str
    # Empty for a target that is no Kubernetes object.
    namespace: str = ""
    phase: Phase
    reason: str
    message: str
    warnings: tuple[str, ...] = ()
    since: datetime
    # Whole lines, each of which ends with a command.
    commands: tuple[str, ...] = ()


class Delivery(Frozen):
    notification: Notification
    # The place of an address in the worker's file, from 0. The address itself must stay out of the history.
    receiver: int


@dataclass(frozen=True)
class Due:
    key: str
    at: datetime
    status: RolloutStatus


_TOPICS = {
    Phase.STALLED: Topic.STALLED,
    Phase.BLOCKED: Topic.BLOCKED,
    Phase.PAUSED: Topic.CHECKPOINT,
    Phase.FAILED: Topic.FAILED,
    Phase.ROLLED_BACK: Topic.FAILED,
    Phase.CANCELLED: Topic.CANCELLED,
    Phase.COMPLETED: Topic.COMPLETED,
    Phase.COMPLETED_WITH_SKIPS: Topic.COMPLETED,
}


def topic_of(phase: Phase, reason: str, message: str) -> Topic | None:
    """None for what a person asked for, and for a run that changed nothing and needs nobody."""
    if reason in (Reason.PAUSED, Reason.PAUSED_BY_ANNOTATION, Reason.NOTHING_TO_DO):
        return None
    # The rollout that holds the Lease sends its own notifications. One that cannot be found sends none.
    if reason == Reason.LEASE_HELD and "stealLease" not in message:
        return None
    return Topic.BAD_SIGNAL if reason == Reason.BAD_SIGNAL else _TOPICS.get(phase)


def notifications_due(status: RolloutStatus, blocked_for: timedelta) -> list[Due]:
    """Each is due at its time, if the status lasts until then."""
    found = []

    def add(key: str, at: datetime, about: RolloutStatus = status) -> None:
        found.append(Due(f"{status.rollout}/{key}", at, about))

    since, digest = status.since.isoformat(), hashlib.sha256(status.message.encode()).hexdigest()[:16]
    if status.phase.closed:
        add(f"closed/{since}", status.since)
    elif status.phase is Phase.BLOCKED:
        add(f"blocked/{since}", status.since + blocked_for)
    elif status.reason == Reason.CHECKPOINT:
        # The message names the checkpoint. The time would not do, since an outage in between resets it.
        add(f"checkpoint/{digest}", status.since)
    elif status.reason == Reason.BAD_SIGNAL:
        add(f"bad-signal/{since}/{digest}", status.since)
    if status.stalled_at and status.phase is not Phase.ROLLING and not status.phase.closed:
        # A pause hides a stall, and mends nothing.
        stalled = status.but(phase=Phase.STALLED, reason=status.stall or status.reason, since=status.stalled_at)
        if status.phase is not Phase.STALLED and status.warnings:
            stalled = stalled.but(message=status.warnings[0], warnings=(status.message,))
        add(f"stalled/{status.stalled_at.isoformat()}", status.stalled_at, stalled)
    return found
