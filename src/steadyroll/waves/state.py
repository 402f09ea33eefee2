"""The whole state of a `WaveRollout`, which continue-as-new carries, and what each event does to it."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Self

from pydantic import Field

from steadyroll.core.state import MAX_WARNINGS, PauseRequest
from steadyroll.core.stored import Stored
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import RevisionChange
from steadyroll.model.target import Target
from steadyroll.model.wave_spec import WaveSpec
from steadyroll.model.windows import parse_window

# The result has a message for each of 1,000 targets, and must fit into one payload.
_MESSAGE_BYTES = 500


class Status(Stored):
    """The part of a child's progress that the parent keeps."""

    phase: Phase = Phase.ROLLING
    reason: str = Reason.STARTING
    message: str = ""
    total: int = 0
    updated: int = 0
    replaced: int = 0
    # A worker of 0.1.0 cannot tell the parent's pause from a person's, and does not say what it wrote.
    old_worker: bool = False
    # For an undo: by set, the change that its images made; and the pods that signals put into maintenance.
    changes: Mapping[str, RevisionChange] = Field(default_factory=dict)
    maintenance: tuple[str, ...] = ()
    # The sets that no undo takes back, since something else wrote their images.
    had_images: tuple[str, ...] = ()

    @property
    def at_work(self) -> bool:
        """It goes from pod to pod, and its reason changes too often to follow."""
        return self.phase is Phase.ROLLING and self.reason not in (Reason.REMOVAL_PENDING, Reason.OUTSIDE_WINDOW)

    @classmethod
    def of(cls, progress: Progress) -> Self:
        # Those of an end say what it could not tidy up.
        message = " ".join([progress.message, *progress.warnings[: 2 * progress.phase.closed]]).encode()
        short = message[:_MESSAGE_BYTES].decode(errors="ignore") + "..." * (len(message) > _MESSAGE_BYTES)
        sets, maintenance = (progress.sets, progress.maintenance) if progress.phase.closed else ((), ())
        return cls(
            phase=progress.phase,
            reason=progress.reason,
            message=short,
            total=progress.total,
            updated=progress.updated,
            replaced=progress.replaced,
            old_worker=progress.worker_version is None,
            changes={
                # A child that is cancelled at once may not have seen the new revision. A set that is new has none yet.
                each.name: RevisionChange(before=before, after=None if each.revision in ("", before) else each.revision)
                for each in sets
                if (before := each.revision_before)
            },
            maintenance=tuple(pod for each in maintenance if each.source == "rollout" for pod in each.pods),
            had_images=tuple(each.name for each in sets if each.had_images),
        )


class Child(Stored):
    """A child workflow. Until it starts, `status` says whether its target is free."""

    started: bool = False
    # Of its first run.
    run_id: str = ""
    ended: bool = False
    status: Status = Status()
    # `status` is from before something that the parent did, so it must be read again.
    stale: bool = False
    # No worker answers on its task queue.
    silent: bool = False
    # The number of the parent's pause that it was sent, until it is sent the resume.
    pause: int = 0
    cancelled: bool = False

    @property
    def open(self) -> bool:
        return self.started and not self.ended

    def closing(self, status: Status | None) -> Self:
        """A cancelled workflow has no result, so its last status comes from a query."""
        status = status or self.status
        return self.but(ended=True, status=status, stale=not status.phase.closed, silent=False)

    def seeing(self, status: Status | None) -> Self:
        """None means that no worker answered."""
        if self.status.phase.closed:
            return self
        return self.but(status=status, stale=False, silent=False) if status else self.but(silent=True)


class Row(Stored):
    """One target."""

    # Both count from 0.
    wave: int
    place: int
    task_queue: str
    target: Target
    # How messages name it.
    label: str
    # One for each of its time zones, which only an activity can check.
    windows: tuple[str, ...] = ()
    rollout: Child = Child(stale=True)
    undo: Child | None = None

    @property
    def workflow_id(self) -> str:
        return self.target.workflow_id(self.task_queue)

    @property
    def child(self) -> Child:
        """The latest."""
        return self.undo or self.rollout


class State(Stored):
    spec: WaveSpec
    rows: tuple[Row, ...]
    # Every target has passed the check before the first wave.
    checked: bool = False
    # From 0. Once all are done, it is their number.
    wave: int = 0
    # The present wave waits for its approval, or has it.
    awaits_approval: bool = False
    approved: bool = False
    soak_until: datetime | None = None
    # The row that failed its wave.
    failed: int | None = None
    pause_request: PauseRequest | None = None
    # The number of the latest pause, and of the latest one by a bad signal that was reported.
    pauses: int = 0
    reported: int = 0
    # What the children are told: of the cancellation, or else of the latest pause or resume.
    note: str = ""
    cancelled: bool = False
    warnings: tuple[str, ...] = ()

    @classmethod
    def first(cls, spec: WaveSpec) -> Self:
        found = [(at, n, *each) for at, wave in enumerate(spec.rollouts()) for n, each in enumerate(wave)]
        names = [(queue, each.namespace, str(each.target)) for _, _, queue, each in found]
        # A label has only what tells the targets apart.
        parts = [part for part in range(3) if len({name[part] for name in names}) > 1] or [0]
        rows = (
            Row(
                wave=at,
                place=n,
                task_queue=queue,
                target=each.target,
                label="/".join(name[part] for part in parts),
                windows=tuple({parse_window(text).zone: text for text in each.windows}.values()),
            )
            for (at, n, queue, each), name in zip(found, names, strict=True)
        )
        return cls(spec=spec, rows=tuple(rows))

    def stored(self) -> dict[str, object]:
        """Without the defaults, which are most of a row."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def where(self, test: Callable[[Row], object]) -> tuple[int, ...]:
        return tuple(index for index, row in enumerate(self.rows) if test(row))

    def with_children(self, indexes: Iterable[int], change: Callable[[Child], Child]) -> Self:
        rows = list(self.rows)
        for index in indexes:
            row = rows[index]
            rows[index] = row.but(undo=change(row.undo)) if row.undo else row.but(rollout=change(row.rollout))
        return self.but(rows=tuple(rows))

    def seeing(self, seen: Mapping[int, Status | None]) -> Self:
        # In the order of `seen`, as the rows are changed.
        statuses = iter(seen.values())
        return self.with_children(seen, lambda child: child.seeing(next(statuses)))

    def found_busy(self, index: int) -> Self:
        """Temporal refused the child's start. A wave waits for the other rollout, but an undo gives way to it."""
        message = "Another rollout was open on it."
        status = Status(phase=Phase.BLOCKED, reason=Reason.TARGET_BUSY, message=message)
        undo = Child(started=True, ended=True, status=status.but(phase=Phase.FAILED))
        return self.with_children(
            [index], lambda _: undo if self.rows[index].undo else Child(status=status, stale=True)
        )

    def outdated(self) -> Self:
        """Whatever is known of the open children, and of the targets that start next, must be read again."""
        rows = self.where(lambda row: row.child.open or (row.wave == self.wave and not row.child.started))
        return self.with_children(rows, lambda child: child.but(stale=True))

    def paused(self, request: PauseRequest, note: str) -> Self:
        return self.but(pause_request=request, pauses=self.pauses + 1, note=note).outdated()

    def resumed(self, note: str) -> Self:
        return self.but(pause_request=None, note=note).outdated() if self.pause_request else self

    def approving(self, number: int) -> Self:
        if self.awaits_approval and number == self.wave + 1:
            return self.but(awaits_approval=False, approved=True).outdated()
        waiting = f"wave {self.wave + 1} was" if self.awaits_approval else "no wave was"
        return self.warned(f"An approval of wave {number} approved nothing, since {waiting} waiting for one.")

    def warned(self, warning: str) -> Self:
        return self.but(warnings=(*(each for each in self.warnings if each != warning), warning)[-MAX_WARNINGS:])
