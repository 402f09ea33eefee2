"""`StatefulSetRollout`: delete a pod, wait until it is Ready, sleep for the delay, go on.

A pod is in the ledger before any request removes it, so no crash can make the rollout forget a removal.
To follow one removal, read downwards:

1. wait         activities/statefulset/wait_until_ready.py
2. plan         src/steadyroll/statefulset/plan/planner.py, then stages/remove.py, pick.py, guards.py and turn.py
3. record       `delete_pods` below
4. check again  activities/statefulset/delete_pods.py
5. evict        src/steadyroll/kube/pods.py
"""

import asyncio
from datetime import datetime
from typing import assert_never

from temporalio import workflow

from steadyroll.core.ledger import ATTEMPT_DEADLINE, LANDING, restamped
from steadyroll.core.steps import Done, Hold, Pause, Sleep
from steadyroll.model.base import InputError
from steadyroll.model.names import pod_names
from steadyroll.model.progress import Progress
from steadyroll.model.signals import Maintenance, Note
from steadyroll.model.spec import Configure, StatefulSetSpec
from steadyroll.statefulset.activity_types import (
    DELETE_PODS,
    WAIT_UNTIL_READY,
    WRITE,
    Decision,
    DeletePodsInput,
    Outcome,
    WaitInput,
    WriteInput,
)
from steadyroll.statefulset.calls import Call
from steadyroll.statefulset.state import MaintenanceEntry, State
from steadyroll.statefulset.steps import Create, EditSet, Patch, Remove, Run
from steadyroll.workflows.base import BaseRollout
from steadyroll.workflows.calls import make_call
from steadyroll.workflows.payloads import settings_in


@workflow.defn
class StatefulSetRollout(BaseRollout[State]):
    state_type = State
    signals = ("pause", "resume", "add_maintenance", "remove_maintenance", "configure", "restart")

    @workflow.init
    def __init__(self, *args: object) -> None:
        super().__init__(args)
        # By pod. A task leaves when it ends or is cancelled.
        self._calls: dict[str, asyncio.Task[None]] = {}

    @workflow.run
    async def run(self, *args: object) -> Progress:
        return await self.execute()

    async def roll(self) -> None:
        while True:
            decision = await self.wait_until_ready()
            match step := decision.step:
                case Remove():
                    await self.delete_pods(step)
                case Run():
                    await self.start_calls(step)
                case Sleep() | Hold():
                    pass  # The wait has published the step. A Sleep's timer runs beside the next wait.
                case Create() | Patch():
                    await self.write(step)
                case Pause():
                    self.state = self.state.stopped_for(step.reason, step.message, step.checkpoints, step.unknown_pods)
                case Done():
                    return await self.close(step, decision.progress, decision.cluster_was_read)
                case _:
                    assert_never(step)

    async def wait_until_ready(self) -> Decision:
        decision = await self.decide(
            WAIT_UNTIL_READY, lambda published: WaitInput(state=self.state, published=published), Decision
        )
        if decision.checked:
            self.state = self.state.but(unchecked=())
        if decision.cluster_was_read:
            self.state = self.state.but(results=())
            for pod in decision.ledger.unwanted:
                if task := self._calls.pop(pod, None):
                    task.cancel()
        return decision

    async def delete_pods(self, step: Remove) -> None:
        """With no reply the attempt stays in the ledger and holds its slot, until `entries.settle_attempts` ends it."""
        deadline = min(filter(None, [workflow.now() + ATTEMPT_DEADLINE, step.expires_at]))
        request = DeletePodsInput(state=self.state, step=step, deadline=deadline)
        self.state = self.state.but(ledger=self.state.ledger.attempted(step.pods, request.deadline + LANDING))
        self.record_outcome(await self.attempt(DELETE_PODS, request, Outcome, step.subject, step.context))

    async def write(self, step: Create | Patch) -> None:
        deadline = workflow.now() + ATTEMPT_DEADLINE
        request = WriteInput(
            namespace=self.state.spec.namespace, ledger=self.state.ledger, step=step, deadline=deadline
        )
        self.record_outcome(await self.attempt(WRITE, request, Outcome, step.subject))
        if isinstance(step, Patch) and isinstance(edit := step.change, EditSet) and self.state.ledger.got_no_reply:
            self.state = self.state.but(ledger=self.state.ledger.losing({edit.uid: edit.generation}, deadline))

    async def start_calls(self, step: Run) -> None:
        """A drain is on the Lease, and then in the ledger, before its `before` starts."""
        if step.lease:
            drains = (*self.state.ledger.drains, *step.begun_drains)
            change, changes = step.lease.but(record=step.lease.record.but(drains=drains)), self._changes
            await self.write(Patch(reason=step.reason, message=step.message, change=change))
            if self.state.ledger.refusal or self._changes != changes or workflow.now() > step.expires_at:
                return
            self.state = self.state.but(ledger=self.state.ledger.but(drains=drains))
        elif workflow.now() > step.expires_at:
            return
        self.state = self.state.but(calls=(*self.state.calls, *step.calls))
        for call in step.calls:
            self._calls[call.pod] = asyncio.create_task(self.call(call, step.expires_at))

    async def call(self, call: Call, deadline: datetime) -> None:
        answer = await make_call(call, self.state.spec.namespace, self.state.ledger.lease_name or "", deadline)
        self._calls.pop(call.pod, None)
        self.plan_again(self.state.answered(call, answer))

    def record_outcome(self, outcome: Outcome | None) -> None:
        if outcome:
            self.state = self.state.but(ledger=restamped(outcome.ledger, outcome.now, workflow.now()))

    def begin(self, payload: object) -> State:
        spec = StatefulSetSpec.parse(payload)
        # 0.1.0 failed on such input, and so must a replay of its run.
        if spec.uses_actions and not workflow.patched("actions"):
            raise InputError("the worker was too old for leader and hooks; start the rollout again")
        if spec.uses_zones_only_or_windows and not workflow.patched("zones-only-windows"):
            raise InputError("the worker was too old for zoneLabel, only and windows; start the rollout again")
        return State.first(spec, workflow.now())

    @property
    def may_continue_as_new(self) -> bool:
        return not self.state.calls

    @property
    def restarted_at(self) -> datetime | None:
        return self.state.restarted_at

    @workflow.signal(description='Leave pods alone. Payload: 3, [3, 5], "cache-3", or {"pods", "duration", "reason"}.')
    def add_maintenance(self, *args: object) -> None:
        def added(payload: object) -> State:
            asked = Maintenance.of(payload)
            pods, now = pod_names(asked.pods, self.state.spec.name), workflow.now()
            entry = MaintenanceEntry(
                pods=pods, reason=asked.reason, until=now + asked.duration if asked.duration else None
            )
            return self.state.with_maintenance(entry, now).naming(pods)

        self.handle_signal("add_maintenance", args, added)

    @workflow.signal(description="Roll these pods again. Payload: as for add_maintenance.")
    def remove_maintenance(self, *args: object) -> None:
        def removed(payload: object) -> State:
            pods = pod_names(Maintenance.of(payload).pods, self.state.spec.name)
            return self.state.without_maintenance(pods).naming(pods)

        self.handle_signal("remove_maintenance", args, removed)

    @workflow.signal(description="Payload: any of delay, maxUnavailable, readyTimeout, removal and windows; a reason.")
    def configure(self, *args: object) -> None:
        def configured(payload: object) -> State:
            if not (changes := settings_in(Configure.parse(payload))):
                raise InputError("give any of delay, maxUnavailable, readyTimeout, removal and windows")
            return self.state.but(spec=self.state.spec.but(**changes))

        self.handle_signal("configure", args, configured)

    @workflow.signal(description="Replace once more each pod that exists now. Payload: none, or a reason.")
    def restart(self, *args: object) -> None:
        def restarting(payload: object) -> State:
            Note.of(payload)
            return self.state.restarting(workflow.now())

        self.handle_signal("restart", args, restarting)
