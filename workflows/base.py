"""What every kind of rollout shares: pause, resume, cancellation, progress, and the wait for the next decision.

Signals, cancellation and timers only change the state. Whatever follows from that is the planner's decision.
"""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import ClassVar, Generic, TypeVar

from pydantic import Field
from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from steadyroll.core.activity_types import RELEASE_LEASE, BaseDecision, PublishedStatus, ReleaseLeaseInput
from steadyroll.core.ledger import Refusal, restamped
from steadyroll.core.parent import is_parents_note, is_parents_pause
from steadyroll.core.rest import HEARTBEAT_TIMEOUT, HEARTBEAT_TIMEOUT_BUSY, QUIET_AFTER, heartbeat_timeout_when_quiet
from steadyroll.core.state import BaseState, PauseRequest
from steadyroll.core.status import RolloutStatus
from steadyroll.core.steps import Done, Hold, Sleep
from steadyroll.core.stored import Stored, refusing_later_releases
from steadyroll.model.base import Frozen, InputError, quoted
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.signals import Note
from steadyroll.workflows.payloads import as_recorded, the_payload
from steadyroll.workflows.signals import not_understood, note_target, refuse_unknown, with_origin
from steadyroll.workflows.telemetry import Telemetry, headline, in_flight

S = TypeVar("S", bound=BaseState)
D = TypeVar("D", bound=BaseDecision)
R = TypeVar("R", bound=Frozen)

_STARTING = Progress(phase=Phase.ROLLING, reason=Reason.STARTING, message="Reading the cluster.")
_KEEP_TRYING = RetryPolicy(initial_interval=timedelta(milliseconds=100), maximum_interval=timedelta(seconds=2))
_WRITE_TIMEOUT = timedelta(seconds=30)


class CarriedOver(Stored):
    """What continue-as-new hands on, beside the state."""

    progress: Progress
    published: PublishedStatus = Field(alias="shown")
    unplanned: int = 0
    telemetry: Telemetry = Field(Telemetry(), alias="story")


class BaseRollout(Generic[S]):
    """A subclass gives `state_type`, `signals`, `begin` and `roll`."""

    state_type: type[S]
    signals: ClassVar[tuple[str, ...]]

    def __init__(self, args: Sequence[object]) -> None:
        self._progress, self._published = _STARTING.but(since=workflow.now()), PublishedStatus.of(_STARTING)
        # The timer that counts, if any.
        self._timer: asyncio.Task[None] | None = None
        self._writing = self._closing = False
        self._telemetry = Telemetry(recorded_at=workflow.now())
        # Counts changes of the state, so that a decision made before one is dropped.
        self._changes = 0
        self._unplanned = 0
        self._quiet_since, self._timeout_when_quiet = workflow.now(), HEARTBEAT_TIMEOUT
        self._started_at: datetime | None = workflow.info().workflow_start_time
        former_run = workflow.info().continued_run_id
        # A retry or a cron run has a former run too, but the user's own input.
        if former_run and len(args) == 3 and args[0] == "continued":
            with refusing_later_releases():
                self.state = self.state_type.model_validate(args[1]).but(former_run=former_run)
                carried = CarriedOver.model_validate(args[2])
            self._progress, self._published, self._unplanned = carried.progress, carried.published, carried.unplanned
            self._telemetry = carried.telemetry
            # 0.1.0 did not hand on the start.
            self._started_at = carried.progress.started_at or carried.telemetry.began
            return
        try:
            if (payload := the_payload(args)) is None:
                raise InputError('there is none; give a JSON object such as {"name": "cache"}')
            with as_recorded():
                self.state = self.begin(payload)
        except InputError as error:
            message = f"Bad input: {error}"
            self._progress = self._progress.but(phase=Phase.FAILED, reason=Reason.INVALID_INPUT, message=message)

    def begin(self, payload: object) -> S:
        """The first state, or `InputError`."""
        raise NotImplementedError

    async def roll(self) -> None:
        """The loop. It ends with `close`."""
        raise NotImplementedError

    @property
    def restarted_at(self) -> datetime | None:
        return None

    @property
    def may_continue_as_new(self) -> bool:
        """False while a child workflow or an activity runs beside the loop: a new run would not hear its result."""
        return True

    async def execute(self) -> Progress:
        if not self._progress.phase.closed:
            note_target(self.state.target.workflow_id(workflow.info().task_queue))
            self._set_timer(self._published.timer_at)
            rolling = asyncio.create_task(self.roll())
            while not rolling.done():
                try:
                    await asyncio.shield(rolling)
                except asyncio.CancelledError:
                    self.change(self.state.cancelling(workflow.now()))
            rolling.result()
        result = self.progress()
        if result.phase is Phase.CANCELLED:
            raise asyncio.CancelledError
        if result.phase in (Phase.FAILED, Phase.ROLLED_BACK):
            raise ApplicationError(result.message, result, type=result.reason, non_retryable=True)
        return result

    async def decide(self, activity: str, request: Callable[[PublishedStatus], Frozen], result_type: type[D]) -> D:
        """Waits for a decision that was made from the present state, and publishes it."""
        while True:
            # A new run would not know of a cancellation.
            suggested = workflow.info().is_continue_as_new_suggested()
            if suggested and workflow.cancellation_reason() is None and self.may_continue_as_new:
                carried = CarriedOver(
                    progress=self._progress.but(started_at=self._started_at),
                    published=self._published,
                    unplanned=self._unplanned,
                    telemetry=self._telemetry,
                )
                workflow.continue_as_new(args=["continued", self.state, carried])
            changes, is_quiet = self._changes, workflow.now() - self._quiet_since >= QUIET_AFTER
            wait: workflow.ActivityHandle[D] = workflow.start_activity(
                activity,
                request(self._published),
                result_type=result_type,
                start_to_close_timeout=timedelta(days=7),
                heartbeat_timeout=self._timeout_when_quiet if is_quiet else self._published.heartbeat_timeout,
                retry_policy=_KEEP_TRYING,
                summary=headline(self._progress),
            )
            await workflow.wait_condition(lambda: wait.done() or self._changes != changes)  # noqa: B023
            if self._changes == changes:
                self._accept(wait.result())
                return wait.result()
            self._quiet_since = workflow.now()
            # A cancellation reaches the activity only with its next heartbeat, so it is not awaited.
            wait.add_done_callback(lambda dropped: dropped.cancelled() or dropped.exception())
            wait.cancel()

    async def attempt(
        self, activity: str, request: Frozen, result_type: type[R], subject: str, context: str = ""
    ) -> R | None:
        """One try of a write. None if the worker died or hung in it, so that its outcome is not known."""
        self._writing = True
        try:
            result: R = await workflow.execute_activity(
                activity,
                request,
                result_type=result_type,
                schedule_to_close_timeout=_WRITE_TIMEOUT,
                heartbeat_timeout=HEARTBEAT_TIMEOUT_BUSY,
                retry_policy=RetryPolicy(maximum_attempts=1),
                summary=subject[:150] + in_flight(self._progress),
            )
            return result
        except ActivityError as error:
            message = f"the worker did not report back ({error.cause})"[:500]
            refusal = Refusal(cause="unknown", subject=subject, message=message, at=workflow.now(), context=context)
            self.state = self.state.but(ledger=self.state.ledger.refused(refusal))
            return None
        finally:
            self._writing = False

    async def close(self, step: Done, progress: Progress, cluster_was_read: bool) -> None:
        """The closed phase is published last, so that whoever sees it can start the next rollout at once."""
        self._closing = True
        ending = asyncio.create_task(self._telemetry.end(self.state.target, progress))
        if step.release:
            release = ReleaseLeaseInput(namespace=self.state.target.namespace, change=step.release)
            await self.attempt(RELEASE_LEASE, release, Frozen, f"release Lease {step.release.name}")
        await ending
        self._publish(progress, cluster_was_read)

    def status(self) -> RolloutStatus:
        """For the header of each activity."""
        return self._telemetry.status(self.state.target, self._progress, waiting=not self._writing)

    def _accept(self, decision: BaseDecision) -> None:
        step, now = decision.step, max(workflow.now(), decision.now)
        ledger = restamped(decision.ledger, decision.now, now)
        self.state = self.state.but(ledger=ledger)
        if not isinstance(step, Hold | Sleep) or decision.progress.reason != self._progress.reason:
            self._quiet_since = workflow.now()
        self._timeout_when_quiet = heartbeat_timeout_when_quiet(decision)
        # Writing the Lease is not published, or it would make a long wait flicker at each continue-as-new.
        if isinstance(step, Done) or step.writes_lease:
            return
        timer_at = step.until if isinstance(step, Sleep) else None
        if not decision.keeps_timer:
            if timer_at and ledger != decision.ledger:
                timer_at += now - decision.now
            self._set_timer(timer_at)
        self._published = PublishedStatus.of(decision.progress, timer_at)
        self._publish(decision.progress.but(next_at=timer_at or decision.progress.next_at), decision.cluster_was_read)

    def _publish(self, progress: Progress, cluster_was_read: bool) -> None:
        last = self._progress
        if not cluster_was_read:
            progress = last.but(**{field: getattr(progress, field) for field in _KNOWN_WHILE_UNREACHABLE})
            progress = progress.but(stall=None) if progress.phase.closed else progress
        self._progress = progress.but(since=last.since if progress.phase is last.phase else workflow.now())
        self._unplanned = 0
        self._telemetry = self._telemetry.record(self.state.target, last, self._progress, cluster_was_read)

    def _set_timer(self, timer_at: datetime | None) -> None:
        """An earlier timer is left to fire unheeded. Cancelling one just as it fires can break the replay."""

        async def sleep(until: datetime) -> None:
            await workflow.sleep(max(until - workflow.now(), timedelta(0)) + timedelta(milliseconds=1), summary="delay")
            if asyncio.current_task() is self._timer:
                self._published = self._published.but(timer_at=None)
                self._changes += 1

        self._timer = asyncio.create_task(sleep(timer_at)) if timer_at else None

    def plan_again(self, state: S) -> None:
        """The next plan is made from this state, and is published even if it says the same."""
        self.state = state
        self._changes += 1
        self._published = self._published.but(reason="")

    def change(self, state: S) -> None:
        """For a signal or a cancellation, which counts in `pendingSignals` until then."""
        self.plan_again(state)
        self._unplanned += 1

    def handle_signal(self, signal: str, args: Sequence[object], apply: Callable[[object], S]) -> None:
        """Temporal has acknowledged the signal already. One that makes no sense may have meant to protect a pod."""
        if self._closing or self._progress.phase.closed:
            # It stays pending until the close is published, so that nobody takes it to have had an effect.
            self._unplanned += 1
            return
        try:
            with as_recorded():
                self.change(apply(the_payload(args)))
        except ValueError as error:
            problem = not_understood(signal, error)
            self.change(self.state.warned(problem).but(pause_request=PauseRequest.by(problem, Reason.BAD_SIGNAL)))

    @workflow.signal(description="Remove no more pods. Payload: none, or a reason.")
    def pause(self, *args: object) -> None:
        def paused(payload: object) -> S:
            reason = Note.of(payload).reason.rstrip(".")
            if _is_from_parent(reason) and self._has_own_pause():
                return self.state
            return self.state.but(
                pause_request=PauseRequest.by(f"Paused: {reason}." if reason else "Paused by signal.")
            )

        self.handle_signal("pause", args, paused)

    @workflow.signal(description="Go on. Payload: none, or a reason.")
    def resume(self, *args: object) -> None:
        def resumed(payload: object) -> S:
            if _is_from_parent(Note.of(payload).reason):
                return self.state if self._has_own_pause() else self.state.but(pause_request=None)
            return self.state.but(pause_request=None, resumed=True)

        self.handle_signal("resume", args, resumed)

    def _has_own_pause(self) -> bool:
        """A checkpoint, or a person's pause. A `WaveRollout` neither replaces nor lifts it."""
        return self.state.pause_request is not None and not is_parents_pause(self.state.pause_request.message)

    @workflow.signal(dynamic=True)
    def unknown_signal(self, name: str, args: Sequence[RawValue]) -> None:
        self.handle_signal(quoted(name), (), lambda _: refuse_unknown(name, self.signals))

    @workflow.query(description="The phase, why it waits, and the counts.")
    def progress(self) -> Progress:
        progress = with_origin(self._progress).but(started_at=self._started_at)
        if not hasattr(self, "state"):
            return progress
        progress = progress.but(warnings=(*self.state.warnings, *progress.warnings), restarted_at=self.restarted_at)
        if progress.phase.closed or not self._unplanned:
            return progress
        # The planner has yet to see the latest signals, but pause and resume need no cluster to take effect.
        progress, pause_request = progress.but(pending_signals=self._unplanned), self.state.pause_request
        # Until it has the Lease, it does not know of a former rollout's removals that may still land.
        adopted = self.state.ledger.is_held_by(workflow.info().run_id)
        if not adopted:
            # After a reset, what was published dates from before those removals.
            progress = progress.but(skipped=())
            if pause_request and progress.phase is Phase.PAUSED:
                return _anticipated(progress, _STARTING.phase, _STARTING.reason, _STARTING.message)
        if pause_request and adopted and not self._writing and not self.state.ledger.attempt_may_land(workflow.now()):
            if progress.phase is Phase.STALLED:
                progress = progress.but(warnings=(progress.message, *progress.warnings))
            return _anticipated(progress, Phase.PAUSED, pause_request.reason, pause_request.message).but(
                next_at=None, eta=None
            )
        if not pause_request and self.state.resumed and progress.reason in _LIFTED_BY_RESUME:
            return _anticipated(progress, Phase.ROLLING, Reason.RESUMING, "Resuming.")
        return progress


def _is_from_parent(reason: str) -> bool:
    return workflow.info().parent is not None and is_parents_note(reason)


def _anticipated(progress: Progress, phase: Phase, reason: str, message: str) -> Progress:
    """What the planner is about to say."""
    since = progress.since if phase is progress.phase else workflow.now()
    return progress.but(phase=phase, reason=reason, message=message, since=since)


_KNOWN_WHILE_UNREACHABLE = ("phase", "reason", "message", "warnings", "next_at", "eta")
_LIFTED_BY_RESUME = (Reason.PAUSED, Reason.CHECKPOINT, Reason.BAD_SIGNAL)
