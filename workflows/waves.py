"""`WaveRollout`: start a `StatefulSetRollout` for each target of a wave, wait for them, soak, go on.

It never talks to Kubernetes. Signals, cancellation and the children's ends only change the state, and
src/steadyroll/waves/planner.py says what follows from that.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import assert_never

from pydantic_core import to_json
from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError, WorkflowAlreadyStartedError

from steadyroll.core.parent import is_parents_note, parents_note
from steadyroll.core.state import PauseRequest
from steadyroll.core.stored import Stored, refusing_later_releases
from steadyroll.model.base import InputError, quoted
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.wave_spec import WaveNote, WaveResume, WaveSpec
from steadyroll.waves.activity_types import WATCH_TARGETS, Seen, Watched, WatchInput
from steadyroll.waves.commands import commands_for
from steadyroll.waves.planner import plan
from steadyroll.waves.progress import explain, progress_of
from steadyroll.waves.state import State
from steadyroll.waves.steps import AskApproval, Cancel, Done, ReportBadSignal, Signal, Start, Wait
from steadyroll.workflows.notification import notify
from steadyroll.workflows.payloads import the_payload
from steadyroll.workflows.signals import not_understood, note_target, refuse_unknown, with_origin
from steadyroll.workflows.wave_children import ChildHandle, start_child, status_at_end

_KEEP_TRYING = RetryPolicy(initial_interval=timedelta(milliseconds=100), maximum_interval=timedelta(seconds=2))
# Temporal's limits.
_HISTORY_EVENTS, _HISTORY_BYTES, _PAYLOAD_BYTES = 50_000, 50 * 2**20, 2**21


class _Times(Stored):
    """What continue-as-new hands on, beside the state."""

    started_at: datetime
    phase: Phase = Phase.ROLLING
    since: datetime


@workflow.defn
class WaveRollout:
    @workflow.init
    def __init__(self, *args: object) -> None:
        self._times = _Times(started_at=workflow.info().workflow_start_time, since=workflow.now())
        self._children: dict[int, ChildHandle] = {}
        # The activity that runs beside the loop, and by row the state from which its question was made.
        self._watch: workflow.ActivityHandle[Seen] | None = None
        self._watched: dict[int, State] = {}
        self._timer: asyncio.Task[None] | None = None
        self._woken = self._closing = False
        self._late_signals = 0
        self._result: Progress | None = None
        if workflow.info().continued_run_id and len(args) == 3 and args[0] == "continued":
            with refusing_later_releases():
                self.state, self._times = State.model_validate(args[1]), _Times.model_validate(args[2])
            return
        try:
            self.state = State.first(WaveSpec.parse(the_payload(args)))
        except InputError as error:
            self._result = Progress(phase=Phase.FAILED, reason=Reason.INVALID_INPUT, message=f"Bad input: {error}")

    @workflow.run
    async def run(self, *args: object) -> Progress:
        if not self._result:
            note_target(target := str(self.state.spec.target))
            rolling = asyncio.create_task(self.roll())
            while not rolling.done():
                try:
                    await asyncio.shield(rolling)
                except asyncio.CancelledError:
                    note = workflow.cancellation_reason() or ""
                    note = note if is_parents_note(note) else parents_note(target, "cancelled", "", note)
                    self.change(self.state.but(cancelled=True, note=note))
            rolling.result()
        result = self.progress()
        if result.phase is Phase.CANCELLED:
            raise asyncio.CancelledError
        if result.phase in (Phase.FAILED, Phase.ROLLED_BACK):
            raise ApplicationError(result.message, result, type=result.reason, non_retryable=True)
        return result

    async def roll(self) -> None:
        while True:
            self.continue_as_new_if_due()
            self.state, step = plan(self.state, workflow.now())
            self.publish()
            if not isinstance(step, Wait):
                self.drop_watch()
            match step:
                case Start():
                    await asyncio.gather(*map(self.start, step.rows))
                case Signal():
                    await asyncio.gather(*(self.signal(row, step.name) for row in step.rows))
                case Cancel():
                    for row in step.rows:
                        self._children[row].cancel(step.reason)
                case AskApproval():
                    await self.notify(f"approval/{step.wave}", progress_of(self.state.but(pause_request=None)))
                case ReportBadSignal():
                    paused = Progress(phase=Phase.PAUSED, reason=Reason.BAD_SIGNAL, message=step.message)
                    await self.notify(f"bad-signal/{self.state.pauses}", paused)
                case Wait():
                    await self.wait(step)
                case Done():
                    return await self.close()
                case _:
                    assert_never(step)

    async def start(self, row: int) -> None:
        try:
            self._children[row] = child = await start_child(self.state, row)
        except WorkflowAlreadyStartedError:
            self.state = self.state.found_busy(row)
            return
        run_id = child.first_execution_run_id
        self.state = self.state.with_children([row], lambda each: each.but(run_id=run_id))
        child.add_done_callback(partial(self.ended, row))

    def ended(self, row: int, child: ChildHandle) -> None:
        del self._children[row]
        self.change(self.state.with_children([row], lambda each: each.closing(status_at_end(child))))

    async def signal(self, row: int, name: str) -> None:
        # One that has just closed takes no signal, and needs none.
        with suppress(FailureError):
            if child := self._children.get(row):
                await child.signal(name, {"reason": self.state.note})

    async def wait(self, step: Wait) -> None:
        """A watch that covers these rows goes on, so that a child's end does not cost another."""
        if not (step.rows and all(map(self.is_watched, step.rows))):
            self.drop_watch()
        if step.rows and not self._watch:
            request = WatchInput(targets=Watched.of(self.state, step.rows), quiet=_quiet())
            self._watched = dict.fromkeys(step.rows, self.state)
            self._watch = workflow.start_activity(
                WATCH_TARGETS,
                request,
                result_type=Seen,
                start_to_close_timeout=timedelta(days=365),
                heartbeat_timeout=request.heartbeat_timeout,
                retry_policy=_KEEP_TRYING,
            )
        if step.until and (not self._timer or self._timer.done()):
            self._timer = asyncio.create_task(self.soak(step.until))
        self._woken = False
        await workflow.wait_condition(lambda: self._woken or bool(self._watch and self._watch.done()))
        if self._watch and self._watch.done():
            statuses = self._watch.result().statuses
            # A signal may have changed the question meanwhile.
            self.state = self.state.seeing({row: status for row, status in statuses.items() if self.is_watched(row)})
            self.drop_watch()

    def is_watched(self, row: int) -> bool:
        return row in self._watched and Watched.is_same(self._watched[row], self.state, row)

    async def soak(self, until: datetime) -> None:
        """It is never cancelled: cancelling a timer just as it fires can break the replay."""
        await workflow.sleep(until - workflow.now() + timedelta(milliseconds=1), summary="soak")
        self._woken = True

    def drop_watch(self) -> None:
        if self._watch:
            # A cancellation reaches the activity only with its next heartbeat, so it is not awaited.
            self._watch.add_done_callback(lambda dropped: dropped.cancelled() or dropped.exception())
            self._watch.cancel()
        self._watch, self._watched = None, {}

    def continue_as_new_if_due(self) -> None:
        """It would cancel an open child, and a new run would not know of a cancellation."""
        due = workflow.info().is_continue_as_new_suggested() and workflow.cancellation_reason() is None
        if due and not self._children and len(to_json(state := self.state.stored())) < 0.9 * _PAYLOAD_BYTES:
            workflow.continue_as_new(args=["continued", state, self._times])

    def publish(self) -> None:
        reason, message = explain(self.state)
        if reason.phase is not self._times.phase:
            self._times = self._times.but(phase=reason.phase, since=workflow.now())
        # Indented, the message is a code block, so that users' text in it is never read as Markdown.
        workflow.set_current_details(f"{reason.phase} ({reason})\n\n    {' '.join(message.split())}")

    async def notify(self, key: str, progress: Progress) -> None:
        commands = commands_for(self.state, progress)
        # The commands take the place of the advice to send a signal.
        message = progress.message.partition(" Send the signal resume")[0]
        await notify(key, str(self.state.spec.target), progress.but(message=message), *commands)

    async def close(self) -> None:
        """The closed phase is published last, so that whoever sees it can start the next rollout at once."""
        self._closing, result = True, progress_of(self.state, done=True)
        await self.notify("end", result)
        self._result, self._times = result, self._times.but(since=workflow.now())

    def change(self, state: State) -> None:
        self.state, self._woken = state, True

    def handle_signal(self, signal: str, args: Sequence[object], apply: Callable[[object], State]) -> None:
        """One that makes no sense may have meant to protect a pod, so it pauses every cluster."""
        if self._closing or self._result:
            self._late_signals += 1
            return
        try:
            self.change(apply(the_payload(args)))
        except ValueError as error:
            problem = not_understood(signal, error)
            note = parents_note(str(self.state.spec.target), "paused", "", "it got a signal that made no sense")
            self.change(self.state.warned(problem).paused(PauseRequest.by(problem, Reason.BAD_SIGNAL), note))

    @workflow.signal(description="Remove no more pods, in any cluster. Payload: none, or a reason.")
    def pause(self, *args: object) -> None:
        def paused(payload: object) -> State:
            asked = WaveNote.of(payload)
            reason = asked.reason.rstrip(".")
            request = PauseRequest.by(f"Paused: {reason}." if reason else "Paused by signal.")
            return self.state.paused(request, parents_note(str(self.state.spec.target), "paused", asked.by, reason))

        self.handle_signal("pause", args, paused)

    @workflow.signal(description='Lift a pause. Payload: none, or a reason. With {"wave": 2} it approves that wave.')
    def resume(self, *args: object) -> None:
        def resumed(payload: object) -> State:
            if (asked := WaveResume.of(payload)).wave:
                return self.state.approving(asked.wave)
            return self.state.resumed(parents_note(str(self.state.spec.target), "resumed", asked.by, asked.reason))

        self.handle_signal("resume", args, resumed)

    @workflow.signal(dynamic=True)
    def unknown_signal(self, name: str, args: Sequence[RawValue]) -> None:
        self.handle_signal(quoted(name), (), lambda _: refuse_unknown(name, ("pause", "resume")))

    @workflow.query(description="The phase, why it waits, and each target.")
    def progress(self) -> Progress:
        return with_origin(self._result or progress_of(self.state)).but(
            since=self._times.since,
            pending_signals=0 if self._result else self._late_signals,
            started_at=self._times.started_at,
        )


def _quiet() -> float:
    """A child may flap for weeks, and no run can continue as new meanwhile. So a full history hears of it rarely."""
    info = workflow.info()
    used = max(info.get_current_history_length() / _HISTORY_EVENTS, info.get_current_history_size() / _HISTORY_BYTES)
    return float(0.1 * (2 ** (20 * used) - 1))
