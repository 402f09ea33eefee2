"""What a progress means for an exit code, and whether it is about what the cluster holds now."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from steadyroll.cli.failure import ExitCode
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import Tuning

BAD_INPUT = (Reason.INVALID_INPUT, Reason.NOT_FOUND)
# Such a failure says that another rollout is the present one.
DISPLACED = (Reason.LEASE_HELD, Reason.LEASE_LOST)


@dataclass(frozen=True)
class ClusterState:
    """What the cluster says of a target, whatever any rollout says."""

    # By set, its target revision: empty until Kubernetes has seen the latest spec. Or by version, its UID.
    revisions: Mapping[str, str] = field(default_factory=dict)
    # Pods. For a WorkerDeployment these stay empty.
    outdated: tuple[str, ...] = ()
    down: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    # Down, but no rollout waits for them.
    excused: tuple[str, ...] = ()

    @property
    def observed(self) -> bool:
        return all(self.revisions.values())

    def is_subject_of(self, progress: Progress) -> bool:
        """False for a progress from before the latest change."""
        if progress.versions:
            return self.revisions.keys() == {each.name for each in progress.versions}
        shown = {each.name: each.revision for each in progress.sets}
        common = shown.keys() & self.revisions.keys()
        return bool(common) and all(shown[name] == self.revisions[name] for name in common)


def exit_code_of(progress: Progress, now: datetime, *, strict: bool, timeout: timedelta) -> ExitCode | None:
    """None while there is cause to keep waiting. An unreachable cluster is waited for until `timeout`."""
    lasted = now - (progress.since or now)
    match progress.phase:
        case Phase.ROLLING | Phase.PAUSED:
            return None
        case Phase.BLOCKED if progress.reason in (Reason.UNREACHABLE, Reason.NO_WORKER) and lasted >= timeout:
            return ExitCode.UNREACHABLE
        case Phase.BLOCKED:
            timeout = min((each.ready_timeout for each in progress.sets), default=Tuning().ready_timeout)
            return ExitCode.FAILED if lasted >= timeout else None
        case Phase.COMPLETED | Phase.ENFORCING:
            return ExitCode.OK
        case Phase.COMPLETED_WITH_SKIPS | Phase.DEFERRED:
            return ExitCode.SKIPS if strict else ExitCode.OK
        case Phase.FAILED if progress.reason in BAD_INPUT:
            return ExitCode.USAGE
        case Phase.FAILED | Phase.STALLED | Phase.ROLLED_BACK | Phase.CANCELLED:
            return ExitCode.FAILED
