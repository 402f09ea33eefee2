"""What a rollout tells the outside: Temporal's UI, the counters, and its worker. Only the end adds to the history."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Self

from pydantic import Field
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError
from temporalio.worker import (
    Interceptor,
    StartActivityInput,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowOutboundInterceptor,
)

from steadyroll.core.status import HEADER, REPORT_END, RolloutStatus, Stall
from steadyroll.model.base import Frozen
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import REFUSED_AT_START
from steadyroll.model.target import Target
from steadyroll.statefulset.activity_types import RUN_ACTION
from steadyroll.statefulset.state import State


class Telemetry(Frozen):
    """Carried through continue-as-new."""

    began: datetime | None = None
    recorded_at: datetime | None = Field(None, alias="toldAt")
    stall: Stall | None = None

    def record(self, target: Target, last: Progress, progress: Progress, cluster_was_read: bool) -> Self:
        """Shows and counts a change of the progress. The SDK's meter is silent during a replay."""
        now = workflow.now()
        # Indented, the message is a code block, so that users' text in it is never read as Markdown.
        workflow.set_current_details(f"{headline(progress)}\n\n    {' '.join(progress.message.split())}")
        if self.recorded_at:
            # The SDK's counters take whole numbers only.
            waited = (now - self.recorded_at) // timedelta(milliseconds=1)
            _count("waited_milliseconds", "Time that rollouts spent, by phase and reason.", target, waited, last)
        _count("pods_replaced", "Pods removed to be replaced.", target, progress.replaced - last.replaced)
        began = self.began or (now if cluster_was_read else None)
        return self.but(recorded_at=now, began=began, stall=Stall.after(self.stall, progress, now))

    def status(self, target: Target, progress: Progress, *, waiting: bool = False) -> RolloutStatus:
        hides_stall = progress.stall and progress.phase not in (Phase.STALLED, Phase.ROLLING)
        return RolloutStatus(
            target=target,
            rollout=workflow.info().first_execution_run_id,
            phase=progress.phase,
            reason=progress.reason,
            message="" if progress.phase is Phase.ROLLING else progress.message,
            stall=progress.stall,
            stalled_at=self.stall.since if self.stall and not self.stall.ended_at else None,
            can_undo=progress.phase is not Phase.ROLLING and can_undo(getattr(workflow.instance(), "state", None)),
            warnings=progress.warnings[: 3 if progress.phase.closed else 1 if hides_stall else 0],
            since=progress.since or workflow.now(),
            began=self.began,
            total=progress.total,
            updated=progress.updated,
            waiting=waiting,
        )

    async def end(self, target: Target, progress: Progress) -> None:
        _count("rollouts_closed", "Rollouts that have ended.", target, 1, progress)
        # One that was refused at the start touches nothing, and its target may be another cluster's.
        unseen = progress.phase is Phase.FAILED and not self.began
        if unseen and (progress.reason in REFUSED_AT_START or not workflow.patched("report-early-failure")):
            return
        with suppress(ActivityError):
            await workflow.execute_activity(
                REPORT_END,
                self.status(target, progress),
                start_to_close_timeout=timedelta(seconds=5),
                schedule_to_close_timeout=timedelta(seconds=30),
                retry_policy=RetryPolicy(initial_interval=timedelta(milliseconds=100), maximum_attempts=2),
                summary=headline(progress),
            )


def can_undo(state: object) -> bool:
    """After a mere restart, or before any change, an undo would take back an earlier release."""
    if not isinstance(state, State) or state.spec.undo or state.spec.release or state.ledger.rollback:
        return False
    sets = state.ledger.sets.values()
    if any(each.former_is_fixed and each.former != each.target for each in sets):
        return True
    if state.restarted_at or (state.spec.images and not any(each.images_written for each in sets)):
        return False
    return bool(state.ledger.entries) or any(each.replaced for each in sets)


def headline(progress: Progress) -> str:
    """Codes, counts and Kubernetes names only, since the UI reads it as Markdown."""
    return f"{progress.phase} ({progress.reason}): {progress.updated}/{progress.total} updated{in_flight(progress)}"


def in_flight(progress: Progress) -> str:
    pods = progress.in_flight
    return f"; replacing {pods[0][:100]}" + (f" and {len(pods) - 1} more" if pods[1:] else "") if pods else ""


def _count(name: str, description: str, target: Target, amount: int, by: Progress | None = None) -> None:
    labels = {"target_namespace": target.namespace, "kind": target.kind, "name": target.name}
    if by:
        labels |= {"phase": str(by.phase), "reason": str(by.reason)}
    if amount > 0:
        workflow.metric_meter().create_counter(f"steadyroll_{name}_total", description).add(amount, labels)


class StatusHeader(Interceptor):
    """Puts the rollout's `status()` into a header of each activity of its loop."""

    def workflow_interceptor_class(self, input: WorkflowInterceptorClassInput) -> type[WorkflowInboundInterceptor]:
        return _Inbound


class _Inbound(WorkflowInboundInterceptor):
    def init(self, outbound: WorkflowOutboundInterceptor) -> None:
        super().init(_Outbound(outbound))


class _Outbound(WorkflowOutboundInterceptor):
    def start_activity(self, input: StartActivityInput) -> workflow.ActivityHandle[Any]:
        if input.activity not in (REPORT_END, RUN_ACTION) and (status := getattr(workflow.instance(), "status", None)):
            input.headers = {**input.headers, HEADER: workflow.payload_converter().to_payload(status())}
        return super().start_activity(input)
