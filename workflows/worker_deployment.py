"""`WorkerDeploymentRollout`: give each version its limits, restart those that are asked for, and keep watching."""

from datetime import datetime
from typing import assert_never

from temporalio import workflow

from steadyroll.core.ledger import ATTEMPT_DEADLINE, LANDING
from steadyroll.core.steps import Done, Hold, PatchLease
from steadyroll.model.base import InputError
from steadyroll.model.progress import Progress
from steadyroll.model.worker_deployment_spec import Restart, WorkerDeploymentSpec, WorkerDeploymentTuning
from steadyroll.worker_deployment.activity_types import (
    WATCH_VERSIONS,
    WRITE_VERSIONS,
    VersionsDecision,
    VersionsOutcome,
    WatchVersionsInput,
    WriteVersionsInput,
)
from steadyroll.worker_deployment.state import VersionsState
from steadyroll.worker_deployment.steps import ApplyLimits, RestartVersion, VersionsWrite
from steadyroll.workflows.base import BaseRollout


@workflow.defn
class WorkerDeploymentRollout(BaseRollout[VersionsState]):
    state_type = VersionsState
    signals = ("pause", "resume", "configure", "restart")

    @workflow.init
    def __init__(self, *args: object) -> None:
        super().__init__(args)

    @workflow.run
    async def run(self, *args: object) -> Progress:
        return await self.execute()

    async def roll(self) -> None:
        while True:
            decision = await self.decide(
                WATCH_VERSIONS,
                lambda published: WatchVersionsInput(state=self.state, published=published),
                VersionsDecision,
            )
            deadline = workflow.now() + ATTEMPT_DEADLINE
            match step := decision.step:
                case ApplyLimits():
                    await self.apply_limits(step, deadline)
                case RestartVersion():
                    await self.restart_version(step, deadline)
                case PatchLease():
                    await self.write(step, deadline)
                case Hold():
                    pass  # Published, and the next wait keeps watching.
                case Done():
                    return await self.close(step, decision.progress, decision.cluster_was_read)
                case _:
                    assert_never(step)

    async def apply_limits(self, step: ApplyLimits, deadline: datetime) -> None:
        outcome = await self.write(step, deadline) or VersionsOutcome(lost=tuple(each.uid for each in step.versions))
        written = [(each.uid, each.limits) for each in step.versions if each.uid in outcome.limited]
        lost = {each.uid: each.generation for each in step.versions if each.uid in outcome.lost}
        self.state = self.state.but(ledger=self.state.ledger.limited(written, workflow.now()).losing(lost, deadline))

    async def restart_version(self, step: RestartVersion, deadline: datetime) -> None:
        """If no answer comes, the Deployment shows whether it landed. Until it cannot any more, `Paused` must wait."""
        outcome, ledger = await self.write(step, deadline), self.state.ledger
        if outcome and not outcome.refusal:
            self.state = self.state.but(ledger=ledger.with_first_restart(begun=True, lands_by=None))
        elif ledger.got_no_reply:
            self.state = self.state.but(ledger=ledger.with_first_restart(lands_by=deadline + LANDING))

    async def write(self, step: VersionsWrite, deadline: datetime) -> VersionsOutcome | None:
        target = self.state.target
        request = WriteVersionsInput(namespace=target.namespace, lease=target.lease_name, step=step, deadline=deadline)
        if outcome := await self.attempt(WRITE_VERSIONS, request, VersionsOutcome, step.subject):
            refusal = outcome.refusal.but(at=workflow.now()) if outcome.refusal else None
            self.state = self.state.but(ledger=self.state.ledger.refused(refusal))
        return outcome

    def begin(self, payload: object) -> VersionsState:
        return VersionsState.first(WorkerDeploymentSpec.parse(payload), workflow.now())

    @workflow.signal(description="Payload: any of maxUnavailablePerVersion, maxSurgePerVersion, roles and buildIds.")
    def configure(self, *args: object) -> None:
        def configured(payload: object) -> VersionsState:
            if not (changes := WorkerDeploymentTuning.parse(payload).given()):
                raise InputError("give any of maxUnavailablePerVersion, maxSurgePerVersion, roles and buildIds")
            spec = self.state.spec.but(**changes)
            spec.check_room()
            return self.state.but(spec=spec, ledger=self.state.ledger.reconfigured())

        self.handle_signal("configure", args, configured)

    @workflow.signal(description='Restart in place. Payload: none for the current version, or {"roles", "buildIds"}.')
    def restart(self, *args: object) -> None:
        self.handle_signal("restart", args, lambda payload: self.state.restarting(Restart.of(payload), workflow.now()))
