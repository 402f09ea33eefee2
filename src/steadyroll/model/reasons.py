"""Every reason code, with its phase. `docs/runbook.md` says what to do about each."""

from enum import StrEnum
from typing import Self

from steadyroll.model.progress import Phase


class Reason(StrEnum):
    phase: Phase

    def __new__(cls, code: str, phase: Phase = Phase.ROLLING) -> Self:
        reason = str.__new__(cls, code)
        reason._value_ = code
        reason.phase = phase
        return reason

    STARTING = "Starting"
    RESUMING = "Resuming"
    UPDATING_SET = "UpdatingSet"
    WAITING_FOR_CONTROLLER = "WaitingForController"
    WAITING_FOR_POD = "WaitingForPod"
    DELAY = "Delay"
    SET_DELAY = "SetDelay"
    GATE_INTERVAL = "GateInterval"
    WAITING_FOR_DISRUPTION_BUDGET = "WaitingForDisruptionBudget"
    REMOVAL_PENDING = "RemovalPending"
    CREATING_POD = "CreatingPod"
    RETRYING = "Retrying"
    ROLLING_BACK = "RollingBack"
    APPLYING_LIMITS = "ApplyingLimits"
    RESTARTING = "Restarting"

    PAUSED = "Paused", Phase.PAUSED
    PAUSED_BY_ANNOTATION = "PausedByAnnotation", Phase.PAUSED
    CHECKPOINT = "Checkpoint", Phase.PAUSED
    BAD_SIGNAL = "BadSignal", Phase.PAUSED

    POD_UNAVAILABLE = "PodUnavailable", Phase.BLOCKED
    OTHER_SET_UNAVAILABLE = "OtherSetUnavailable", Phase.BLOCKED
    DISRUPTION_BUDGET = "DisruptionBudget", Phase.BLOCKED
    REQUEST_REFUSED = "RequestRefused", Phase.BLOCKED
    CLAIM_AT_RISK = "ClaimAtRisk", Phase.BLOCKED
    WOULD_NOT_BE_RECREATED = "WouldNotBeRecreated", Phase.BLOCKED
    POD_NOT_CREATED = "PodNotCreated", Phase.BLOCKED
    SCALING_BLOCKED = "ScalingBlocked", Phase.BLOCKED
    OTHER_DRIVER = "OtherDriver", Phase.BLOCKED
    UNREADABLE_SETTING = "UnreadableSetting", Phase.BLOCKED
    MISSING_RIGHT = "MissingRight", Phase.BLOCKED
    WORKER_TOO_OLD = "WorkerTooOld", Phase.BLOCKED
    UNREACHABLE = "Unreachable", Phase.BLOCKED
    INTERNAL_ERROR = "InternalError", Phase.BLOCKED
    GATE_FAILING = "GateFailing", Phase.BLOCKED
    NO_PROMETHEUS = "NoPrometheus", Phase.BLOCKED
    LIMIT_CONTESTED = "LimitContested", Phase.BLOCKED
    LIMIT_UNUSABLE = "LimitUnusable", Phase.BLOCKED
    DEPLOYMENT_PAUSED = "DeploymentPaused", Phase.BLOCKED

    READY_TIMEOUT = "ReadyTimeout", Phase.STALLED
    GATE_TIMEOUT = "GateTimeout", Phase.STALLED
    PROGRESS_DEADLINE = "ProgressDeadline", Phase.STALLED

    IN_MAINTENANCE = "InMaintenance", Phase.DEFERRED

    LIMITS_HOLD = "LimitsHold", Phase.ENFORCING

    COMPLETED = "Completed", Phase.COMPLETED
    NOTHING_TO_DO = "NothingToDo", Phase.COMPLETED
    RELEASED = "Released", Phase.COMPLETED
    RESOURCE_DELETED = "ResourceDeleted", Phase.COMPLETED
    VERSIONS_SKIPPED = "VersionsSkipped", Phase.COMPLETED_WITH_SKIPS
    PODS_SKIPPED = "PodsSkipped", Phase.COMPLETED_WITH_SKIPS
    ROLLED_BACK = "RolledBack", Phase.ROLLED_BACK
    CANCELLED = "Cancelled", Phase.CANCELLED

    INVALID_INPUT = "InvalidInput", Phase.FAILED
    NOT_FOUND = "NotFound", Phase.FAILED
    NOT_INSTALLED = "NotInstalled", Phase.FAILED
    UID_MISMATCH = "UidMismatch", Phase.FAILED
    NAMESPACE_NOT_SERVED = "NamespaceNotServed", Phase.FAILED
    LEASE_HELD = "LeaseHeld", Phase.FAILED
    LEASE_LOST = "LeaseLost", Phase.FAILED
    FAILED_ON_STALL = "FailedOnStall", Phase.FAILED
    CHANGE_REVERTED = "ChangeReverted", Phase.FAILED
    RELEASE_REFUSED = "ReleaseRefused", Phase.FAILED
    NO_FORMER_REVISION = "NoFormerRevision", Phase.FAILED


# A rollout that fails like this could not use its input or its target, which may be another cluster's.
REFUSED_AT_START = (
    Reason.INVALID_INPUT,
    Reason.NAMESPACE_NOT_SERVED,
    Reason.NOT_FOUND,
    Reason.NOT_INSTALLED,
    Reason.UID_MISMATCH,
)
