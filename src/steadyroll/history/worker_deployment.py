"""Reads what a `WorkerDeploymentRollout` did to its versions. Kubernetes replaces their pods, so none is named."""

from datetime import datetime

from pydantic import JsonValue
from temporalio.api.common.v1 import Payloads

from steadyroll.history.payloads import in_words, recorded
from steadyroll.history.reader import Activity, Reader
from steadyroll.model.base import Frozen
from steadyroll.model.progress import RestartState


class _Version(Frozen):
    name: str
    uid: str
    limits: JsonValue


class _Step(Frozen):
    versions: tuple[_Version, ...] = ()
    version: _Version | None = None


class _Request(Frozen):
    step: _Step


class _Refusal(Frozen):
    cause: str


class _Outcome(Frozen):
    refusal: _Refusal | None = None
    limited: tuple[str, ...] = ()


class WorkerDeploymentReader(Reader):
    decides = "watch_versions"

    def __init__(self, workflow_id: str) -> None:
        super().__init__(workflow_id)
        self._restarting: dict[str, datetime] = {}

    def decided(self, decision: Payloads) -> None:
        for version in self.progress.versions:
            if version.restart == RestartState.RESTARTED and (since := self._restarting.pop(version.name, None)):
                self.add("restarted", f"{version.name} is restarted", seconds=(self.now - since).total_seconds())

    def activity_ended(self, activity: Activity, result: Payloads | None) -> None:
        if activity.type != "write_fleet":
            return
        step = recorded(_Request, activity.input).step
        outcome = recorded(_Outcome, result) if result else _Outcome(refusal=_Refusal(cause="unknown"))
        for version in step.versions:
            if version.uid in outcome.limited:
                self.add("patched", f"Patched {version.name}: {in_words(version.limits)}")
        if step.version and not outcome.refusal:
            self.add("patched", f"Began the restart of {step.version.name}")
        elif step.version and outcome.refusal and outcome.refusal.cause == "unknown":
            self.add("unanswered", f"A request to restart {step.version.name} got no reply")
        else:
            return
        self._restarting[step.version.name] = activity.scheduled_at
