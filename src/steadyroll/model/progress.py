"""The answer to the query `progress`, and a workflow's result. `docs/contract.md` describes every field."""

from datetime import datetime
from enum import StrEnum

from steadyroll.model.base import Frozen
from steadyroll.model.durations import Duration


class Phase(StrEnum):
    ROLLING = "Rolling"
    PAUSED = "Paused"
    BLOCKED = "Blocked"
    STALLED = "Stalled"
    DEFERRED = "Deferred"
    ENFORCING = "Enforcing"
    COMPLETED = "Completed"
    COMPLETED_WITH_SKIPS = "CompletedWithSkips"
    FAILED = "Failed"
    ROLLED_BACK = "RolledBack"
    CANCELLED = "Cancelled"

    @property
    def closed(self) -> bool:
        return self in (Phase.COMPLETED, Phase.COMPLETED_WITH_SKIPS, Phase.FAILED, Phase.ROLLED_BACK, Phase.CANCELLED)


class PodState(StrEnum):
    """One character for each ordinal."""

    UPDATED = "U"
    OUTDATED = "o"
    REPLACING = "R"
    WARMING = "w"
    DOWN = "x"
    MAINTENANCE = "m"
    SKIPPED = "s"


class SetProgress(Frozen):
    name: str
    revision: str
    generation: int
    total: int
    updated: int
    available: int
    max_unavailable: int
    delay: Duration
    ready_timeout: Duration
    taken_over: bool
    first_ordinal: int
    pods: str
    # What the template was before this rollout wrote its images. None if it has written none.
    revision_before: str | None = None
    # Its template had the images before this rollout could write them, but some of its pods did not.
    had_images: bool = False


class ZoneProgress(Frozen):
    """The pods of one set that share a value of `zoneLabel`."""

    # Empty for the pods whose zone is not known.
    name: str
    set: str
    total: int
    updated: int
    available: int
    max_unavailable: int
    ordinals: tuple[int, ...]


class LimitState(StrEnum):
    HELD = "Held"
    PENDING = "Pending"
    CONTESTED = "Contested"
    UNUSABLE = "Unusable"
    RECREATE = "Recreate"


class RestartState(StrEnum):
    QUEUED = "Queued"
    RESTARTING = "Restarting"
    STALLED = "Stalled"
    RESTARTED = "Restarted"
    LEFT_OUT = "LeftOut"


class VersionProgress(Frozen):
    """One version of a WorkerDeployment. `docs/worker-deployments.md` describes every field."""

    # Of its Deployment.
    name: str
    build_id: str
    # None until the resource's status lists the version.
    role: str | None
    total: int
    updated: int
    available: int
    # In pods, as Kubernetes applies them now. None under `Recreate`.
    max_unavailable: int | None
    max_surge: int | None
    # A `LimitState` and a `RestartState`, as strings for the same cause as `Progress.reason`.
    limits: str
    restart: str | None = None


class MaintenanceProgress(Frozen):
    """Pods that are in maintenance for one reason."""

    pods: tuple[str, ...]
    source: str
    reason: str = ""
    until: datetime | None = None


class TargetProgress(Frozen):
    """One target of a wave. `docs/waves.md` describes every field."""

    task_queue: str
    namespace: str
    target: str
    # None until its rollout has started.
    phase: Phase | None = None
    reason: str = ""
    message: str = ""
    total: int = 0
    updated: int = 0
    # The fields above are about its undo.
    undo: bool = False


class WaveProgress(Frozen):
    approve: bool
    soak: Duration
    targets: tuple[TargetProgress, ...]


class Progress(Frozen):
    phase: Phase
    # A string, not the enum: a client must be able to read the reasons of a later release.
    reason: str
    message: str
    since: datetime | None = None
    total: int = 0
    updated: int = 0
    available: int = 0
    replaced: int = 0
    in_flight: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    maintenance: tuple[MaintenanceProgress, ...] = ()
    next_at: datetime | None = None
    eta: datetime | None = None
    warnings: tuple[str, ...] = ()
    pending_signals: int = 0
    sets: tuple[SetProgress, ...] = ()
    versions: tuple[VersionProgress, ...] = ()
    # The reason of a stall that lasts, also while the phase is Paused.
    stall: str | None = None
    # When the latest restart of a StatefulSet was asked for, by input or by signal.
    restarted_at: datetime | None = None
    # As last read.
    leader: str | None = None
    # The pods on which `hooks.after` has yet to pass: drained ones that are still there, and replacements.
    after_owed: tuple[str, ...] = ()
    zones: tuple[ZoneProgress, ...] = ()
    # Those in force, from whatever source.
    windows: tuple[str, ...] = ()
    # The first run's start, and its memos `by` and `reason`.
    started_at: datetime | None = None
    started_by: str | None = None
    note: str | None = None
    # For people, such as `main: app:v1 -> app:v2` or `restart`.
    change: str | None = None
    # The present wave, from 1.
    wave: int | None = None
    waves: tuple[WaveProgress, ...] = ()
    # None from a worker before 0.2.0.
    worker_version: str | None = None
