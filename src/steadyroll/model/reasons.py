"""Every reason code, with its phase. One that needs a person is in `docs/runbook.md`, and any other has a note here."""

from enum import StrEnum
from typing import Self

from steadyroll.model.progress import Phase


class Reason(StrEnum):
    phase: Phase
    note: str

    def __new__(cls, code: str, phase: Phase = Phase.ROLLING, note: str = "") -> Self:
        reason = str.__new__(cls, code)
        reason._value_ = code
        reason.phase, reason.note = phase, note
        return reason

    STARTING = "Starting", Phase.ROLLING, "It reads the cluster and takes the Lease."
    RESUMING = "Resuming", Phase.ROLLING, "It has been resumed, and has yet to plan."
    UPDATING_SET = "UpdatingSet", Phase.ROLLING, "It writes a takeover, images or the hand-back to a set."
    WAITING_FOR_CONTROLLER = "WaitingForController", Phase.ROLLING, "Kubernetes has yet to observe the latest spec."
    WAITING_FOR_POD = "WaitingForPod", Phase.ROLLING, "A removed pod's replacement is not available yet."
    DELAY = "Delay", Phase.ROLLING, "It waits for `delay` or `minReadySeconds`."
    SET_DELAY = "SetDelay", Phase.ROLLING, "It waits between two sets of a group, or two zones."
    OUTSIDE_WINDOW = "OutsideWindow", Phase.ROLLING, "It waits until one of its `windows` opens, at `nextAt`."
    GATE_INTERVAL = "GateInterval", Phase.ROLLING, "It waits for metrics from after the last replacement."
    WAITING_FOR_CHECK = "WaitingForCheck", Phase.ROLLING, "A check has yet to pass after a replacement or a handover."
    LEADER_FOUND = "LeaderFound", Phase.ROLLING, "It has found the leader, or a new one, and plans again."
    STEPPING_DOWN = "SteppingDown", Phase.ROLLING, "It waits until another pod leads."
    RUNNING_HOOK = "RunningHook", Phase.ROLLING, "It runs `hooks.before` or `hooks.after`."
    FINISHING_HOOKS = (
        "FinishingHooks",
        Phase.ROLLING,
        "It is about to end, and first runs the `hooks.after` that it owes.",
    )
    WAITING_FOR_DISRUPTION_BUDGET = "WaitingForDisruptionBudget", Phase.ROLLING, "A PodDisruptionBudget is used up."
    REMOVAL_PENDING = (
        "RemovalPending",
        Phase.ROLLING,
        "It cannot pause or close until it knows that no earlier request can still take effect.",
    )
    CREATING_POD = "CreatingPod", Phase.ROLLING, "It creates a pod that `OrderedReady` blocks."
    RETRYING = "Retrying", Phase.ROLLING, "A write failed, and it plans again."
    ROLLING_BACK = "RollingBack", Phase.ROLLING, "It restores the former revision."
    APPLYING_LIMITS = (
        "ApplyingLimits",
        Phase.ROLLING,
        "It writes limits to a version's Deployment, which restarts no pod.",
    )
    RESTARTING = "Restarting", Phase.ROLLING, "Kubernetes replaces one version's pods."
    ROLLING_WAVE = "RollingWave", Phase.ROLLING, "It waits for the targets of a wave."
    SOAK = "Soak", Phase.ROLLING, "It waits for a wave's `soak`, until `nextAt`."
    STOPPING_TARGETS = "StoppingTargets", Phase.ROLLING, "Some targets of a wave have yet to pause, or to tidy up."

    PAUSED = "Paused", Phase.PAUSED
    PAUSED_BY_ANNOTATION = "PausedByAnnotation", Phase.PAUSED
    CHECKPOINT = "Checkpoint", Phase.PAUSED
    BAD_SIGNAL = "BadSignal", Phase.PAUSED
    AWAITING_APPROVAL = "AwaitingApproval", Phase.PAUSED

    POD_UNAVAILABLE = "PodUnavailable", Phase.BLOCKED
    OTHER_SET_UNAVAILABLE = "OtherSetUnavailable", Phase.BLOCKED
    NO_ZONES = "NoZones", Phase.BLOCKED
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
    CHECK_FAILING = "CheckFailing", Phase.BLOCKED
    NO_LEADER = "NoLeader", Phase.BLOCKED
    HOOK_FAILING = "HookFailing", Phase.BLOCKED
    NO_PROMETHEUS = "NoPrometheus", Phase.BLOCKED
    LIMIT_CONTESTED = "LimitContested", Phase.BLOCKED
    LIMIT_UNUSABLE = "LimitUnusable", Phase.BLOCKED
    DEPLOYMENT_PAUSED = "DeploymentPaused", Phase.BLOCKED
    NO_WORKER = "NoWorker", Phase.BLOCKED
    TARGET_BUSY = "TargetBusy", Phase.BLOCKED
    TARGET_BLOCKED = "TargetBlocked", Phase.BLOCKED

    READY_TIMEOUT = "ReadyTimeout", Phase.STALLED
    GATE_TIMEOUT = "GateTimeout", Phase.STALLED
    CHECK_TIMEOUT = "CheckTimeout", Phase.STALLED
    STEP_DOWN_TIMEOUT = "StepDownTimeout", Phase.STALLED
    HOOK_TIMEOUT = "HookTimeout", Phase.STALLED
    PROGRESS_DEADLINE = "ProgressDeadline", Phase.STALLED
    TARGET_STALLED = "TargetStalled", Phase.STALLED

    IN_MAINTENANCE = "InMaintenance", Phase.DEFERRED

    LIMITS_HOLD = "LimitsHold", Phase.ENFORCING, "Every version has its limits."

    COMPLETED = "Completed", Phase.COMPLETED, "It has replaced the outdated pods."
    NOTHING_TO_DO = "NothingToDo", Phase.COMPLETED, "No pod was outdated."
    RELEASED = "Released", Phase.COMPLETED, "The set has its own strategy, and no pod is owed."
    RESOURCE_DELETED = "ResourceDeleted", Phase.COMPLETED, "The WorkerDeployment was deleted."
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
    TARGET_NOT_READY = "TargetNotReady", Phase.FAILED
    TARGET_FAILED = "TargetFailed", Phase.FAILED
    ROLLBACK_INCOMPLETE = "RollbackIncomplete", Phase.FAILED


# A rollout that fails like this could not use its input or its target, which may be another cluster's.
REFUSED_AT_START = (
    Reason.INVALID_INPUT,
    Reason.NAMESPACE_NOT_SERVED,
    Reason.NOT_FOUND,
    Reason.NOT_INSTALLED,
    Reason.UID_MISMATCH,
)
