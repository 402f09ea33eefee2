"""`WorkerDeploymentRollout`: give each version its limits, restart those that are asked for, and keep watching."""

from datetime import datetime
from typing import assert_never

from temporalio import workflow

from steadyroll.core.ledger import ATTEMPT_DEADLINE, LANDING
from steadyroll.core.steps import Done, Hold, PatchLease, Sleep
from steadyroll.model.base import InputError
from steadyroll.model.progress import Progress
from steadyroll.model.worker_deployment_spec import Restart, WorkerDeploymentConfigure, WorkerDeploymentSpec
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
from steadyroll.workflows.payloads import settings_in

_SETTINGS = "maxUnavailablePerVersion, maxSurgePerVersion, roles, buildIds and windows"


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
                case Hold() | Sleep():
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
        spec = WorkerDeploymentSpec.parse(payload)
        # 0.1.0 failed on such input, and so must a replay of its run.
        if "windows" in spec.given() and not workflow.patched("zones-only-windows"):
            raise InputError("the worker was too old for windows; start the rollout again")
        return VersionsState.first(spec, workflow.now())

    @workflow.signal(description=f"Payload: any of {_SETTINGS}; a reason.")
    def configure(self, *args: object) -> None:
        def configured(payload: object) -> VersionsState:
            if not (changes := settings_in(WorkerDeploymentConfigure.parse(payload))):
                raise InputError(f"give any of {_SETTINGS}")
            spec = self.state.spec.but(**changes)
            spec.check_room()
            return self.state.but(spec=spec, ledger=self.state.ledger.reconfigured())

        self.handle_signal("configure", args, configured)

    @workflow.signal(description='Restart in place. Payload: none for the current version, or {"roles", "buildIds"}.')
    def restart(self, *args: object) -> None:
        def restarting(payload: object) -> VersionsState:
            return self.state.restarting(Restart.of(settings_in(Restart.of(payload))), workflow.now())

        self.handle_signal("restart", args, restarting)
