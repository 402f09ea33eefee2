"""Reads a `WaveRollout`: its targets' starts and ends, its soaks and approvals. Pods are in each target's history."""

from contextlib import suppress

from temporalio.api.common.v1 import Payloads
from temporalio.api.history.v1 import HistoryEvent

from steadyroll.core.messages import counted
from steadyroll.core.notification import QUEUE_NOTIFICATION, Notification
from steadyroll.core.parent import is_parents_pause
from steadyroll.history.payloads import recorded, sent
from steadyroll.history.reader import Activity, Child, Reader
from steadyroll.model.base import InputError
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.wave_spec import WaveNote, WaveResume, WaveSpec
from steadyroll.waves.activity_types import WATCH_TARGETS, Seen, Watched, WatchInput, digest
from steadyroll.waves.state import Status

_State = tuple[Phase, str, str]
_ROLLING: _State = (Phase.ROLLING, Reason.ROLLING_WAVE, "Its targets roll.")
_PAUSING: _State = (Phase.ROLLING, Reason.STOPPING_TARGETS, "Not every target has paused.")


class WaveReader(Reader):
    def __init__(self, workflow_id: str) -> None:
        super().__init__(workflow_id)
        self._state: _State = (Phase.ROLLING, Reason.STARTING, "It checks the targets.")
        self._paused = False
        # The wave that waits for approval, from 1.
        self._awaiting: int | None = None
        # By workflow ID, whether each open child has said that it is paused.
        self._has_paused: dict[str, bool] = {}
        # The cancelled children whose pods are counted.
        self._counted: set[str] = set()
        self._enter(*self._state)

    def _enter(self, phase: Phase, reason: str, message: str) -> None:
        """A pause hides this state until the resume."""
        self._state = (phase, reason, message)
        if self._paused:
            everywhere = all(self._has_paused.values())
            phase, reason, message = (Phase.PAUSED, Reason.PAUSED, "Paused.") if everywhere else _PAUSING
        self.progress = self.progress.but(phase=phase, reason=reason, message=message)
        if self._start:
            self.wait(phase, reason, message)

    def continued(self, state: Payloads, carried: Payloads) -> None:
        if isinstance(fields := sent(state.payloads)[0], dict):
            self._paused = bool(fields.get("pauseRequest"))
            self._awaiting = int(str(fields.get("wave", 0))) + 1 if fields.get("awaitsApproval") else None
            if self._awaiting and self._state[1] != Reason.AWAITING_APPROVAL:
                self._state = (Phase.PAUSED, Reason.AWAITING_APPROVAL, "A wave waits for approval.")
        self._enter(*self._state)

    def activity_ended(self, activity: Activity, result: Payloads | None) -> None:
        if activity.type == WATCH_TARGETS and result:
            watched = {each.row: each for each in recorded(WatchInput, activity.input).targets}
            for row, status in recorded(Seen, result).statuses.items():
                self._heard(watched[row], status)
                if status and (name := watched[row].workflow_id) in self._has_paused:
                    self._has_paused[name] = status.phase is Phase.PAUSED
            if self._paused:
                self._enter(*self._state)
        elif activity.type == QUEUE_NOTIFICATION:
            told = recorded(Notification, activity.input)
            if told.phase.closed:
                # A cancelled workflow has no result to say this.
                self.progress = self.progress.but(phase=told.phase, reason=told.reason, message=told.message)

    def _heard(self, watched: Watched, status: Status | None) -> None:
        name, goes_on = watched.workflow_id, status and (status.phase.closed or status.at_work)
        if status is None:
            self.add("target held", f"{name}: No worker answers.", reason=Reason.NO_WORKER)
        elif status.phase is Phase.CANCELLED and watched.run_id not in self._counted:
            self._counted.add(watched.run_id)
            self.progress = self.progress.but(replaced=self.progress.replaced + status.replaced)
        elif digest(status) != watched.known and not (goes_on or is_parents_pause(status.message)):
            self.add("target held", f"{name}: {status.phase}: {status.message}", reason=status.reason)

    def child_ended(self, child: Child, outcome: str, result: Payloads | None) -> None:
        progress = recorded(Progress, result) if result else None
        said = f"{progress.phase}: {progress.message}" if progress else f"It {outcome}."
        self.add(
            "target ended",
            f"{child.workflow_id}: {said}",
            reason=progress and progress.reason,
            seconds=(self.now - child.started_at).total_seconds(),
            routine=progress is not None and progress.phase is Phase.COMPLETED,
        )
        if progress:
            self.progress = self.progress.but(replaced=self.progress.replaced + progress.replaced)
        self._has_paused.pop(child.workflow_id, None)
        if self._paused:
            self._enter(*self._state)

    def _on_workflow_execution_started(self, event: HistoryEvent) -> None:
        super()._on_workflow_execution_started(event)
        with suppress(InputError):
            spec = WaveSpec.parse(self._input)
            self.progress = self.progress.but(change=spec.change)
            if self._events[0].kind == "started":
                targets = counted(sum(len(wave.targets) for wave in spec.waves), "target")
                summary = f"Start ({targets} in {counted(len(spec.waves), 'wave')}, onFailure {spec.on_failure})"
                self._events[0] = self._events[0].but(message=summary)

    def _on_start_child_workflow_execution_initiated(self, event: HistoryEvent) -> None:
        super()._on_start_child_workflow_execution_initiated(event)
        child = self._children[event.event_id]
        self._has_paused[child.workflow_id] = False
        undo = isinstance(given := sent(child.input.payloads)[0], dict) and "undoOnly" in given
        self._enter(*((Phase.ROLLING, Reason.ROLLING_BACK, "It undoes what it changed.") if undo else _ROLLING))
        self.add("target started", f"{'Undo' if undo else 'Roll'} {child.workflow_id}", routine=not undo)

    def _on_activity_task_scheduled(self, event: HistoryEvent) -> None:
        super()._on_activity_task_scheduled(event)
        # An approval counts from here on, however long the notification takes.
        if (activity := self._activities.get(event.event_id)) and activity.type == QUEUE_NOTIFICATION:
            told = recorded(Notification, activity.input)
            if told.reason == Reason.AWAITING_APPROVAL:
                self._awaiting = int(told.key.rpartition("/")[2])
                self._enter(told.phase, told.reason, told.message)

    def _on_timer_started(self, _: HistoryEvent) -> None:
        self._enter(Phase.ROLLING, Reason.SOAK, "The wave is done, and soaks.")

    def _on_timer_fired(self, _: HistoryEvent) -> None:
        self._enter(*_ROLLING)

    def _on_workflow_execution_signaled(self, event: HistoryEvent) -> None:
        before, signal = len(self._events), event.workflow_execution_signaled_event_attributes
        super()._on_workflow_execution_signaled(event)
        action = self._take(signal.signal_name, next(iter(sent(signal.input.payloads)), None))
        if action:
            # The payload's `by` only repeats the identity.
            self._events[before:] = [each.but(message=action) for each in self._events[before:]]
        self._enter(*self._state)

    def _take(self, signal: str, payload: object) -> str | None:
        """Does as the workflow did, and says what that was. None for a signal that was not understood."""
        with suppress(InputError):
            if signal == "pause":
                WaveNote.of(payload)
                self._paused = True
                return "Pause"
            if signal == "resume":
                if not (wave := WaveResume.of(payload).wave):
                    self._paused, self._has_paused = False, dict.fromkeys(self._has_paused, False)
                    return "Resume"
                if wave != self._awaiting:
                    return f"Approval of wave {wave} ignored, since that wave was not waiting"
                self._awaiting, self._state = None, _ROLLING
                return f"Approve wave {wave}"
        self._paused = True
        return None

    def _on_workflow_execution_cancel_requested(self, event: HistoryEvent) -> None:
        super()._on_workflow_execution_cancel_requested(event)
        # The client words the reason for the children.
        last, own = self._events[-1], f"{self.workflow_id} is cancelled by {self._events[-1].by}"
        self._events[-1] = last.but(note=(last.note or "").removeprefix(own).removeprefix(": ") or None)
        self._paused = False
        self._enter(Phase.ROLLING, Reason.STOPPING_TARGETS, "Its targets tidy up.")
